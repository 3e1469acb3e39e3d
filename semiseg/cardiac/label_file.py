"""Labels on disk: a NIfTI file, and beside it what NIfTI cannot hold."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from semiseg.cardiac.label_check import check_ventricles, checked_labels, mapped_labels
from semiseg.cardiac.measure import Reading
from semiseg.errors import SemiSegError, about
from semiseg.faults import Metrics
from semiseg.files import read_json, write_json
from semiseg.imaging.acdc import is_acdc_folder, read_acdc_labels
from semiseg.imaging.cine import Cine
from semiseg.imaging.files import format_of, read_file, without_suffix
from semiseg.imaging.geometry import POSITION_TOLERANCE_MM, Array, Geometry

LABELS_FILE = "labels.nii.gz"
FORMAT_VERSION = 1


def labels_digest(pixels: Array) -> str:
    return hashlib.sha256(np.ascontiguousarray(pixels, np.uint8).data).hexdigest()[:16]


def _sidecar(path: Path) -> Path:
    return path.with_name(f"{without_suffix(path)}.semiseg.json")


def write_labels(path: Path, labels: Cine, reading: Reading, metrics: Metrics) -> None:
    from semiseg.imaging.nifti import write_nifti

    write_nifti(labels, path)
    write_json(
        _sidecar(path),
        {
            "format_version": FORMAT_VERSION,
            "shape": labels.stored_voxels.shape,
            "geometry": labels.geometry.as_dict(),
            "reading": asdict(reading),
            "labels_digest": labels_digest(labels.pixels),
            "phases_once_edited": {key: metrics[key] for key in ("ed_frame", "es_frame")},
        },
    )


def read_labels(
    path: Path, label_map: Mapping[int, str] | None = None, *, image: Cine | None = None
) -> tuple[Cine, Reading]:
    """A label file, a result's folder or an ACDC patient's folder.

    Slicer's segmentation goes by what its segments are called, unless there is a `label_map`. It may be cropped, so
    it is laid on the grid of the `image` that it was drawn on, if that is given.
    """
    if (path / LABELS_FILE).is_file():
        path = path / LABELS_FILE
    with about(path):
        if path.is_dir() and not is_acdc_folder(path):
            raise SemiSegError(f"the folder holds neither {LABELS_FILE} nor an ACDC patient")
        if not label_map and format_of(path) == "NRRD":
            from semiseg.export.seg_nrrd import names_its_segments, read_segmentation  # Slicer comes without pynrrd

            if names_its_segments(path):
                labels = read_segmentation(path, image)
                check_ventricles(labels.pixels[0])
                return labels, Reading.of(labels)
        labels = read_acdc_labels(path) if path.is_dir() else read_file(path)
        if path.is_file() and _sidecar(path).exists():
            return _with_sidecar(labels, _sidecar(path), label_map)
        if labels.nifti_header is not None:
            from semiseg.imaging.nifti import UNEVEN_MARK

            if labels.nifti_header["descrip"] == UNEVEN_MARK:
                raise SemiSegError(f"its slices are uneven, and {_sidecar(path).name}, which places them, is missing")
        return checked_labels(labels, label_map), Reading.of(labels)


def _with_sidecar(labels: Cine, path: Path, label_map: Mapping[int, str] | None) -> tuple[Cine, Reading]:
    try:
        stored = read_json(path)
        if stored["format_version"] != FORMAT_VERSION:
            raise SemiSegError(
                f"{path.name} has format {stored['format_version']}; this SemiSeg reads {FORMAT_VERSION}"
            )
        geometry, reading = Geometry.from_dict(stored["geometry"]), Reading.from_dict(stored["reading"])
        shape, digest = tuple(stored["shape"]), stored["labels_digest"]
        fixed = replace(reading.phases, **stored["phases_once_edited"])
    except (KeyError, TypeError, ValueError) as error:
        raise SemiSegError(f"{path.name} is damaged ({error!r})") from error
    same_grid = np.allclose(geometry.stored_affine, labels.geometry.stored_affine, atol=POSITION_TOLERANCE_MM / 10)
    if shape != labels.stored_voxels.shape or not same_grid:
        raise SemiSegError(f"{path.name} describes another grid; remove it to measure the labels by their own header")
    labels = replace(labels, pixels=np.moveaxis(labels.stored_voxels, 3 - geometry.slice_axis, 1), geometry=geometry)
    mapped = mapped_labels(labels, label_map)
    if labels_digest(mapped.pixels) == digest:
        return mapped, reading
    # Edited: were the phases free, an unedited neighbour could take over and the correction would vanish.
    # What a person accepted were the gaps of the labels as they had been.
    return checked_labels(labels, label_map), replace(reading, phases=fixed, edited=True, accept_gaps=False)
