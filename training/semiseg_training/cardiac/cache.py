"""The prepared arrays that training reads: plain .npy files, mapped from disk, with no imaging library."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from semiseg.cardiac.intensity import intensity_range, liveliest_frame, to_unit_range
from semiseg.files import read_json, replacing, write_json
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array, Geometry

Side = Literal["train", "validation"]


@dataclass(frozen=True, kw_only=True)
class Case:
    """One scan of a dataset. A frame whose labels are all zero is unlabelled."""

    side: Side
    images: Cine
    labels: Array | None
    cavity_only: bool = False  # the labels mark the LV cavity and say nothing about the rest


@dataclass(frozen=True, kw_only=True)
class Entry:
    number: int
    side: Side
    frames: int
    slices: int
    labelled_frames: list[int]
    cavity_only: bool
    spacing_mm: list[float]  # slice, row, column
    centre_px: list[float]  # row, column: of the labels if there are any, else of the field


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.entries = [Entry(**entry) for entry in read_json(folder / "index.json")]

    def images(self, entry: Entry, frame: int, slices: int | slice = slice(None)) -> Array:
        """From 0 to 1."""
        return np.asarray(np.load(self.folder / f"{entry.number}-images.npy", mmap_mode="r")[frame, slices])

    def labels(self, entry: Entry, frame: int) -> Array:
        return np.asarray(np.load(self.folder / f"{entry.number}-labels.npy", mmap_mode="r")[frame])

    def labelled_cine(self, entry: Entry) -> tuple[Cine, Array]:
        """The labelled frames and their labels."""
        geometry = Geometry.regular(np.diag([*entry.spacing_mm[::-1], 1.0]), entry.slices)
        images = np.stack([self.images(entry, frame) for frame in entry.labelled_frames]).astype(np.float32)
        labels = np.stack([self.labels(entry, frame) for frame in entry.labelled_frames])
        return Cine(pixels=images, geometry=geometry), labels


def write_cache(folder: Path, cases: Iterable[Case]) -> None:
    with replacing(folder) as partial:
        partial.mkdir()
        write_json(partial / "index.json", [asdict(_write_case(partial, *item)) for item in enumerate(cases)])


def _write_case(folder: Path, number: int, case: Case) -> Entry:
    pixels, geometry = case.images.pixels, case.images.geometry
    scaled = to_unit_range(pixels, intensity_range(pixels[liveliest_frame(pixels)]))
    np.save(folder / f"{number}-images.npy", np.ascontiguousarray(scaled, np.float16))
    labelled, footprint = [], np.ones(pixels.shape[2:], bool)
    if case.labels is not None and case.labels.any():
        np.save(folder / f"{number}-labels.npy", np.ascontiguousarray(case.labels, np.uint8))
        labelled, footprint = np.flatnonzero(case.labels.any((1, 2, 3))).tolist(), np.any(case.labels, (0, 1))
    return Entry(
        number=number,
        side=case.side,
        frames=pixels.shape[0],
        slices=pixels.shape[1],
        labelled_frames=labelled,
        cavity_only=case.cavity_only,
        spacing_mm=[float(np.linalg.norm(geometry.affine[:3, 2])), *geometry.pixel_spacing_mm],
        centre_px=[float(places.min() + places.max()) / 2 for places in np.nonzero(footprint)],
    )
