"""Real short-axis cines that are hard to recognise. None of them may be refused."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from semiseg.cardiac.frame import bounding_box
from semiseg.cardiac.labels import LV
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array, Geometry

Form = Callable[[Cine, Cine], Cine]  # from an ACDC patient's images and labels
_SUNNYBROOK_PHASES = 20


def _regridded(pixels: Array, affine: Array) -> Cine:
    return Cine(pixels=pixels, geometry=Geometry.regular(affine, pixels.shape[1]))


def _slices(shares: tuple[float, ...]) -> Form:
    """Slices at these shares of the way from the LV's base to its apex at ES."""

    def form(cine: Cine, labels: Cine) -> Cine:
        held = np.flatnonzero((labels.pixels[1] == LV.value).any((1, 2)))
        kept = held[np.unique(np.rint(np.multiply(shares, len(held) - 1)).astype(int))]
        geometry = replace(cine.geometry, slice_origins_mm=cine.geometry.slice_origins_mm[kept])
        return Cine(pixels=cine.pixels[:, kept], geometry=geometry)

    return form


def _scaled(*factors: float) -> Form:
    return lambda cine, _: _regridded(cine.pixels, cine.geometry.affine * [*factors, 1])


def _cropped(cine: Cine, labels: Cine) -> Cine:
    return _regridded(cine.pixels[(..., *bounding_box(labels.pixels, margin=4))], cine.geometry.affine)


FORMS: dict[str, Form] = {
    "Three slices: basal, mid and apical": _slices((0.1, 0.5, 0.9)),
    "One mid slice": _slices((0.5,)),
    "The ES frame alone": lambda cine, _: cine.with_pixels(cine.pixels[1:]),
    "Cropped to the heart": _cropped,
    "Scaled to a child's size (0.6)": _scaled(0.6, 0.6, 0.6),
    "Flattened to 1.5 : 1": _scaled(0.8, 1.2, 1),
}


def sunnybrook_stacks(folder: Path, split: str) -> Iterator[Cine]:
    """The slices contoured at both ED and ES. The files have no spacing, so the data set's usual one stands in."""
    for patient in json.loads((folder / "splits.json").read_text())[split]:
        slices = defaultdict(list)
        for path in sorted((folder / "images").glob(f"{patient}-IM-*.png")):
            with Image.open(path) as image:
                slices[(int(path.stem[-4:]) - 1) // _SUNNYBROOK_PHASES].append(np.asarray(image))
        pixels = np.stack([pair for pair in slices.values() if len(pair) == 2], axis=1)
        yield _regridded(pixels, np.diag([1.3, 1.3, 10, 1]))
