"""A segmented photograph with its metrics, and the files that it becomes."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from semiseg.cardiac.label_file import labels_digest
from semiseg.errors import SemiSegError, about
from semiseg.faults import Metrics
from semiseg.files import read_json, write_json
from semiseg.imaging.geometry import Array
from semiseg.imaging.photo import SUFFIXES, Photo, read_mask, write_mask
from semiseg.lesion.labels import SKIN_LESION
from semiseg.lesion.measure import Reading
from semiseg.results import METRICS_FILE

MASK_FILE = "mask.png"
FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class LesionResult:
    photo: Photo
    mask: Array  # boolean, the size of the photo
    reading: Reading
    metrics: Metrics
    reliability: Array | None = None  # 0 to 1, at the network's size, spanning the whole photo

    def write(self, folder: Path) -> None:
        from semiseg.report.lesion import lesion_report
        from semiseg.report.page import REPORT_FILE

        mask = self.mask.astype(bool, copy=False)
        write_mask(folder / MASK_FILE, mask)
        stored = {"reading": asdict(self.reading), "shape": mask.shape, "mask_digest": labels_digest(mask)}
        write_json(_sidecar(folder / MASK_FILE), {"format_version": FORMAT_VERSION, **stored})
        write_json(folder / METRICS_FILE, self.metrics)
        (folder / REPORT_FILE).write_text(lesion_report(self.photo, mask, self.metrics), encoding="utf-8")


def is_mask(path: Path) -> bool:
    return (path / MASK_FILE).is_file() if path.is_dir() else path.suffix.lower() in set(SUFFIXES) - {".dcm"}


def as_uncertainty(reliability: Array) -> Array:
    """As a scene takes it: one frame of one slice, from 0 to 255."""
    return np.asarray((255 - 255 * reliability[None, None]).round(), np.uint8)


def read_result(path: Path) -> tuple[Array, Reading]:
    """A result's folder or a mask. A mask that no result describes counts as an uncalibrated skin lesion."""
    path = path / MASK_FILE if path.is_dir() else path
    mask, sidecar = read_mask(path), _sidecar(path)
    if not sidecar.exists():
        return mask, Reading(finding=SKIN_LESION.key)
    with about(path):
        try:
            stored = read_json(sidecar)
            if (version := stored["format_version"]) != FORMAT_VERSION:
                raise SemiSegError(f"{sidecar.name} has format {version}; this SemiSeg reads {FORMAT_VERSION}")
            reading, shape, digest = Reading(**stored["reading"]), stored["shape"], stored["mask_digest"]
            resized = sorted(shape) != sorted(mask.shape)
        except (KeyError, TypeError, ValueError) as error:
            raise SemiSegError(f"{sidecar.name} is damaged ({error!r})") from error
        if resized:
            raise SemiSegError(f"{sidecar.name} describes a mask of another size; remove it to measure this one")
    return mask, replace(reading, edited=reading.edited or labels_digest(mask) != digest)


def _sidecar(path: Path) -> Path:
    return path.with_suffix(".semiseg.json")
