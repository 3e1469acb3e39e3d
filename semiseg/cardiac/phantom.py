"""A synthetic short-axis cine of a beating heart whose volumes are known from its shapes.

The LV's two borders are half ellipsoids, and the myocardium keeps its volume. The RV is a third, less the LV.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from semiseg.cardiac.labels import LV, MYOCARDIUM, RV
from semiseg.imaging.cine import Cine, Subject
from semiseg.imaging.geometry import Array, Geometry

_FIELD_MM = 320.0
_BEAT_MS = 900.0
_SYSTOLE = 0.4  # of the beat
_LV_CENTRE_MM = (-15.0, 25.0)  # row and column, from the middle of the field
_CAVITY_LENGTH_MM, _OUTER_LENGTH_MM, _RV_LENGTH_MM = 80.0, 81.0, 72.0
_WALL_ML = 112.0
_RV_OFFSET_MM, _RV_FLATNESS = 24.0, 0.92
_RV_BASE_MM = 25.0  # this much of the RV empties further in systole, as it does when the tricuspid valve descends


@dataclass(frozen=True, eq=False)
class Phantom:
    cine: Cine
    labels: Cine
    volumes_ml: dict[str, Array]  # of the shapes themselves, for each structure's key and each frame


def make_phantom(*, frames: int = 20, slices: int = 10, size_px: int = 208, seed: int = 0) -> Phantom:
    """The stack is 100 mm deep and starts at the base."""
    pixel_mm, distance_mm = _FIELD_MM / size_px, 100.0 / slices
    y, x = (np.indices((size_px, size_px), np.float32) - (size_px - 1) / 2) * pixel_mm
    random = np.random.default_rng(seed)
    beat = np.arange(frames) / frames
    contraction = (1 - np.cos(np.pi * np.interp(beat, (0, _SYSTOLE, 1), (0, 1, 2)))) / 2
    pixels, labels = (np.zeros((frames, slices, size_px, size_px), kind) for kind in (np.int16, np.uint8))
    heart_y, heart_x = y - _LV_CENTRE_MM[0], x - _LV_CENTRE_MM[1]
    shading = 1 - y / 600
    for index in range(slices):
        depth_mm = (index + 0.5) * distance_mm
        chest, texture = _chest(y, x, depth_mm), 1 + 0.5 * ndimage.gaussian_filter(random.standard_normal(y.shape), 2)
        for frame, squeeze in enumerate(contraction):
            image, labels[frame, index] = _with_heart(chest, heart_y, heart_x, _radii_mm(squeeze, depth_mm))
            noise = random.standard_normal((2, size_px, size_px), np.float32) * 0.015
            pixels[frame, index] = 600 * np.hypot(image * texture * shading + noise[0], noise[1])
    cine = Cine(
        pixels=pixels,
        geometry=Geometry.regular(np.diag([pixel_mm, pixel_mm, distance_mm, 1.0]), slices),
        frame_times_ms=tuple((beat * _BEAT_MS).tolist()),
        subject=Subject(heart_rate_bpm=round(60_000 / _BEAT_MS, 1)),
        synthetic=True,
    )
    volumes = np.array([_volumes_ml(squeeze) for squeeze in contraction]).T
    return Phantom(cine, cine.with_pixels(labels), dict(zip((LV.key, MYOCARDIUM.key, RV.key), volumes, strict=True)))


def _radii_mm(squeeze: float, depth_mm: float) -> tuple[float, float, float]:
    """Of the cavity, the LV's outer border and the RV, at a depth below the base."""
    cavity = 28.0 - 9.5 * squeeze
    outer = np.sqrt((_WALL_ML * 1500 / np.pi + cavity**2 * _CAVITY_LENGTH_MM) / _OUTER_LENGTH_MM)
    right = 43.0 - squeeze * (12.0 + 9.0 * max(0, 1 - depth_mm / _RV_BASE_MM))
    shapes = ((cavity, _CAVITY_LENGTH_MM), (outer, _OUTER_LENGTH_MM), (right, _RV_LENGTH_MM))
    first, second, third = (float(radius * np.sqrt(max(0, 1 - (depth_mm / length) ** 2))) for radius, length in shapes)
    return first, second, third


def _volumes_ml(squeeze: float) -> tuple[float, float, float]:
    """Integrated in steps of 0.25 mm, on no image grid."""
    step = 0.25
    cavity, outer, right = np.array([_radii_mm(squeeze, depth) for depth in np.arange(step / 2, 100, step)]).T[
        ..., None
    ]
    y = np.arange(-60 + step / 2, 60, step)
    lv_half, rv_half = (
        np.sqrt(np.maximum(square, 0)) for square in (outer**2 - y**2, right**2 - (y / _RV_FLATNESS) ** 2)
    )
    shared = np.maximum(np.minimum(lv_half, rv_half - _RV_OFFSET_MM) + np.minimum(lv_half, rv_half + _RV_OFFSET_MM), 0)
    lv_ml, whole_ml = (float(np.pi * (radius**2).sum() * step / 1000) for radius in (cavity, outer))
    return lv_ml, whole_ml - lv_ml, float((2 * rv_half - shared).sum() * step**2 / 1000)


def _paint(image: Array, outside_mm: Array, value: float) -> Array:
    """Fill a shape, given as the distance beyond its border, with a soft edge."""
    return np.asarray(image + np.clip(0.5 - outside_mm / 2.2, 0, 1) * (value - image))


def _ellipse(y: Array, x: Array, half_height: float, half_width: float) -> Array:
    return np.asarray((np.hypot(y / half_height, x / half_width) - 1) * min(half_height, half_width))


def _chest(y: Array, x: Array, depth_mm: float) -> Array:
    body = _ellipse(y, x, 112, 150)
    image = _paint(np.zeros_like(y), body, 0.8)  # fat
    image = _paint(image, body + 9, 0.18)  # muscle
    image = _paint(image, body + 24, 0.04)  # lung
    image = _paint(image, np.maximum(_ellipse(y - 70, x + 25, 50 + depth_mm / 6, 105), body + 22), 0.3)  # liver
    return _paint(image, _ellipse(y - 55, x - 78, 17, 21), 0.6)  # stomach


def _with_heart(chest: Array, y: Array, x: Array, radii_mm: tuple[float, float, float]) -> tuple[Array, Array]:
    from_lv, from_rv = np.hypot(y, x), np.hypot(y / _RV_FLATNESS, x + _RV_OFFSET_MM)
    cavity, outer, right = (
        distance - (radius or -100) for distance, radius in zip((from_lv, from_lv, from_rv), radii_mm, strict=True)
    )
    image = _paint(chest, np.minimum(outer - 2, right - 6), 0.55)  # epicardial fat
    image = _paint(_paint(image, right - 3, 0.2), right, 0.82)
    image = _paint(_paint(image, outer, 0.2), cavity, 0.88)
    if radii_mm[0] > 14:
        for side in (-1, 1):  # papillary muscles, which count as cavity
            image = _paint(
                image, np.hypot(y - side * 0.45 * radii_mm[0], x - 0.5 * radii_mm[0]) - 0.13 * radii_mm[0], 0.3
            )
    return image, np.select([cavity < 0, outer < 0, right < 0], [LV.value, MYOCARDIUM.value, RV.value])
