"""Fixed damage to a cine, for a figure of robustness. It shares no code with training's augmentation.

Each takes (frame, slice, row, column) intensities from 0 to 1 and the pixels' spacing. None moves a border.
"""

from collections.abc import Callable

import numpy as np
from scipy import fft, ndimage

from semiseg.cardiac.intensity import intensity_range, to_unit_range
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array

Spacing = tuple[float, float]


def _places_mm(pixels: Array, spacing_mm: Spacing) -> list[Array]:
    axes = ((np.arange(count) - count / 2) * step for count, step in zip(pixels.shape[2:], spacing_mm, strict=True))
    return list(np.meshgrid(*axes, indexing="ij"))


def noise(pixels: Array, spacing_mm: Spacing) -> Array:
    real, imaginary = np.random.default_rng(0).normal(0, 0.08, (2, *pixels.shape))
    return np.asarray(np.hypot(pixels + real, imaginary))


def surface_coil(pixels: Array, spacing_mm: Spacing) -> Array:
    """The signal halves every 50 mm across the middle of the field."""
    rows, columns = _places_mm(pixels, spacing_mm)
    return np.asarray(pixels * 2 ** ((0.6 * rows + 0.8 * columns).clip(-100, 60) / 50))


def banding(pixels: Array, spacing_mm: Spacing) -> Array:
    """A dark band every 70 mm, as off-resonance gives at 3 T."""
    rows, columns = _places_mm(pixels, spacing_mm)
    phase = np.pi * (0.8 * rows - 0.6 * columns + rows**2 / 900) / 70
    return np.asarray(pixels * (1 - 0.7 * np.cos(phase) ** 40))


def breathing(pixels: Array, spacing_mm: Spacing) -> Array:
    """Each line of k-space sees the chest at another place, which blurs it and leaves ghosts."""
    lines = fft.fftfreq(pixels.shape[2], spacing_mm[0])[:, None]
    shift_mm = 2.5 * np.sin(0.9 * np.arange(len(lines)))[:, None]
    return np.asarray(np.abs(fft.ifft(fft.fft(pixels, axis=2) * np.exp(2j * np.pi * lines * shift_mm), axis=2)))


def low_resolution(pixels: Array, spacing_mm: Spacing) -> Array:
    """Acquired at 3.5 by 2.5 mm and zero-filled, so that edges ring."""
    rows, columns = (np.abs(fft.fftfreq(*axis)) for axis in zip(pixels.shape[2:], spacing_mm, strict=True))
    return np.asarray(np.abs(fft.ifft2(fft.fft2(pixels) * np.outer(rows < 1 / 7, columns < 1 / 5))))


def edge_filter(pixels: Array, spacing_mm: Spacing) -> Array:
    """A console's filter, which flattens texture and sharpens edges."""
    flat = ndimage.median_filter(pixels, 3, axes=(2, 3))
    return np.asarray(2.5 * flat - 1.5 * ndimage.gaussian_filter(flat, 2 / np.array(spacing_mm), axes=(2, 3))).clip(0)


def bright_wall(pixels: Array, spacing_mm: Spacing) -> Array:
    """As after gadolinium."""
    return np.asarray(1 - np.exp(-5 * pixels))


def dark_wall(pixels: Array, spacing_mm: Spacing) -> Array:
    """A narrow window, as in an export for display: the wall sinks towards black and the blood burns out."""
    return np.asarray((pixels - 0.12) / 0.45).clip(0, 1)


CORRUPTIONS: dict[str, Callable[[Array, Spacing], Array]] = {
    change.__name__: change
    for change in (noise, surface_coil, banding, breathing, low_resolution, edge_filter, bright_wall, dark_wall)
}


def corrupt(cine: Cine, kind: str) -> Cine:
    pixels = to_unit_range(cine.pixels, intensity_range(cine.pixels))
    return cine.with_pixels(CORRUPTIONS[kind](pixels, cine.geometry.pixel_spacing_mm).astype(np.float32))
