"""Fixed damage to a picture, for a figure of robustness. It shares no code with training's augmentation.

Each takes (row, column, 3) bytes and the mask, and gives both back. Sizes are shares of the picture's shorter side.
"""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

from semiseg.imaging.geometry import Array

Pair = tuple[Array, Array]


def _bytes(values: Array) -> Array:
    return np.asarray(values.round().clip(0, 255), np.uint8)


def _gains(*gains: float) -> Callable[[Array, Array], Pair]:
    return lambda pixels, mask: (_bytes(pixels * np.array(gains, np.float32)), mask)


def dark_corners(pixels: Array, mask: Array) -> Pair:
    """A round field of view. What it hides is no longer asked for."""
    rows, columns = (np.linspace(-1, 1, count, dtype=np.float32) for count in mask.shape)
    light = ((1.1 - np.hypot(rows[:, None], columns)) / 0.15).clip(0, 1)
    return _bytes(pixels * light[..., None]), mask & (light > 0.25)


def hair(pixels: Array, mask: Array) -> Pair:
    picture, random = Image.fromarray(pixels).copy(), np.random.default_rng(0)
    along = np.linspace(0, 1, 40)[:, None]
    for start, bend, end in random.uniform(-0.2, 1.2, (25, 3, 2)) * picture.size:
        curve = (1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * end
        ImageDraw.Draw(picture).line(curve.ravel().tolist(), (40, 28, 22), max(1, min(mask.shape) // 190))
    return np.asarray(picture), mask


def ruler(pixels: Array, mask: Array) -> Pair:
    marked, (rows, columns) = pixels.copy(), mask.shape
    for tick in range(1, 40):
        left, length = tick * columns // 40, 0.06 if tick % 5 else 0.12
        marked[round((0.9 - length) * rows) : round(0.9 * rows), left : left + max(1, columns // 250)] = 10
    return marked, mask


def blur(pixels: Array, mask: Array) -> Pair:
    return np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(min(mask.shape) / 100))), mask


def compression(pixels: Array, mask: Array) -> Pair:
    saved = io.BytesIO()
    Image.fromarray(pixels).save(saved, "JPEG", quality=15)
    return np.asarray(Image.open(saved)), mask


def close_up(pixels: Array, mask: Array) -> Pair:
    """Cropped to the lesions' box, so that they fill the frame."""
    (box,) = ndimage.find_objects(mask.astype(np.uint8)) or [np.s_[:, :]]
    return np.ascontiguousarray(pixels[box]), mask[box]


CORRUPTIONS: dict[str, Callable[[Array, Array], Pair]] = {
    "warm_cast": _gains(1.1, 0.95, 0.7),
    "cool_cast": _gains(0.75, 0.95, 1.15),
    "dim": _gains(0.45, 0.45, 0.45),
    **{change.__name__: change for change in (dark_corners, hair, ruler, blur, compression, close_up)},
}
