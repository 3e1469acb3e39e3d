"""The prepared arrays that training reads: plain .npy files, mapped from disk, with no imaging library."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from semiseg.cardiac.frame import bounding_box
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

    def cine(self, entry: Entry, frames: Sequence[int]) -> Cine:
        geometry = Geometry.regular(np.diag([*entry.spacing_mm[::-1], 1.0]), entry.slices)
        return Cine(
            pixels=np.stack([self.images(entry, frame) for frame in frames]).astype(np.float32), geometry=geometry
        )


def centre_of(labels: Array) -> list[float]:
    """The row and column in the middle of the labels' box, or of the field if there are none."""
    return [float(span.start + span.stop - 1) / 2 for span in bounding_box(labels, margin=0)]


def write_cache(folder: Path, cases: Iterable[Case]) -> None:
    with replacing(folder) as partial:
        partial.mkdir()
        write_json(partial / "index.json", [asdict(_write_case(partial, *item)) for item in enumerate(cases)])


def _write_case(folder: Path, number: int, case: Case) -> Entry:
    pixels, geometry = case.images.pixels, case.images.geometry
    scaled = to_unit_range(pixels, intensity_range(pixels[liveliest_frame(pixels)]))
    np.save(folder / f"{number}-images.npy", np.ascontiguousarray(scaled, np.float16))
    labels = np.zeros((1, 1, *pixels.shape[2:])) if case.labels is None else case.labels
    if labelled := np.flatnonzero(labels.any((1, 2, 3))).tolist():
        np.save(folder / f"{number}-labels.npy", np.ascontiguousarray(labels, np.uint8))
    return Entry(
        number=number,
        side=case.side,
        frames=pixels.shape[0],
        slices=pixels.shape[1],
        labelled_frames=labelled,
        cavity_only=case.cavity_only,
        spacing_mm=[float(np.linalg.norm(geometry.affine[:3, 2])), *geometry.pixel_spacing_mm],
        centre_px=centre_of(labels),
    )
