"""The ways in which a segmentation, a stack or a header goes wrong, done to ACDC's labels (base first; ED, then ES)."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from semiseg.cardiac.labels import LV, MYOCARDIUM, RV
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array, Geometry

ED, ES = 0, 1
Damage = Callable[[Cine], Cine]


def _painted(frame: int, change: Callable[[Array, Array], None]) -> Damage:
    """`change` gets a frame's labels and the slices that hold its LV."""

    def damage(labels: Cine) -> Cine:
        pixels = labels.pixels.copy()
        change(pixels[frame], np.flatnonzero((pixels[frame] == LV.value).any((1, 2))))
        return labels.with_pixels(pixels)

    return damage


def _erased(frame: int, which: slice, *values: int) -> Damage:
    def change(pixels: Array, slices: Array) -> None:
        for index in slices[which]:
            pixels[index][np.isin(pixels[index], values)] = 0

    return _painted(frame, change)


def _kept(which: Callable[[Array], Array]) -> Damage:
    def damage(labels: Cine) -> Cine:
        kept = which(np.arange(labels.pixels.shape[1]))
        geometry = replace(labels.geometry, slice_origins_mm=labels.geometry.slice_origins_mm[kept])
        return replace(labels, pixels=labels.pixels[:, kept], geometry=geometry)

    return damage


def _scaled(pixel: float, distance: float) -> Damage:
    def damage(labels: Cine) -> Cine:
        affine = labels.geometry.affine * [pixel, pixel, distance, 1]
        return replace(labels, geometry=Geometry.regular(affine, labels.pixels.shape[1]))

    return damage


def _offsets(pixels: Array) -> Array:
    """Each pixel of a slice as a complex number, from the centre of the LV."""
    rows, columns = np.indices(pixels.shape) - np.argwhere(pixels == LV.value).mean(0)[:, None, None]
    return np.asarray(columns + 1j * rows)


def _lose_a_sector(pixels: Array, slices: Array) -> None:
    for index in slices:
        pixels[index][(abs(np.angle(_offsets(pixels[index]))) < np.pi / 4) & (pixels[index] == MYOCARDIUM.value)] = 0


def _lose_half_a_slice(pixels: Array, slices: Array) -> None:
    middle = pixels[slices[len(slices) // 2]]
    middle[_offsets(middle).real > 0] = 0


def _label_the_atrium(pixels: Array, slices: Array) -> None:
    pixels[: slices[0]][:, pixels[slices[0]] == LV.value] = LV.value


def _grow_outwards(pixels: Array, slices: Array) -> None:
    for index in slices:
        grown = ndimage.binary_dilation(pixels[index] == MYOCARDIUM.value, iterations=2)
        pixels[index][grown & (pixels[index] == 0)] = MYOCARDIUM.value


def _shrink_the_cavity(pixels: Array, slices: Array) -> None:
    for index in slices:
        cavity = pixels[index] == LV.value
        pixels[index][cavity & ~ndimage.binary_erosion(cavity, iterations=2)] = MYOCARDIUM.value


def _swap_the_ventricles(pixels: Array, slices: Array) -> None:
    pixels[:] = np.array([0, LV.value, MYOCARDIUM.value, RV.value])[pixels]


_ALL = (RV.value, MYOCARDIUM.value, LV.value)
DAMAGES: dict[str, Damage] = {
    "A middle slice is empty at ED": _erased(ED, slice(2, 3), *_ALL),
    "Half of a middle slice is empty at ED": _painted(ED, _lose_half_a_slice),
    "A quarter of the wall is lost at ED": _painted(ED, _lose_a_sector),
    "The top slice is empty at ED": _erased(ED, slice(1), *_ALL),
    "The top two slices are empty at ES": _erased(ES, slice(2), *_ALL),
    "The last three slices are empty at ED": _erased(ED, slice(-3, None), *_ALL),
    "The RV is lost in the top three slices at ED": _erased(ED, slice(3), RV.value),
    "The atrium counts as LV at ES": _painted(ES, _label_the_atrium),
    "The wall reaches 2 pixels too far out at ED": _painted(ED, _grow_outwards),
    "The cavity's border lies 2 pixels too far in at ES": _painted(ES, _shrink_the_cavity),
    "The ventricles are swapped at ES": _painted(ES, _swap_the_ventricles),
    "The stack lacks a middle slice": _kept(lambda slices: np.delete(slices, len(slices) // 2)),
    "The stack lacks its top two slices": _kept(lambda slices: slices[2:]),
    "The stack lacks its last three slices": _kept(lambda slices: slices[:-3]),
    "The header doubles the slice distance": _scaled(1, 2),
    "The header halves the slice distance": _scaled(1, 0.5),
    "The header doubles the pixel size": _scaled(2, 1),
    "The header's pixels are a third too small": _scaled(2 / 3, 1),
}
