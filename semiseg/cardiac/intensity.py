"""Bringing any scanner's intensities to one scale."""

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.geometry import Array

_PERCENTILES = (0.2, 99.8)


def liveliest_frame(pixels: Array) -> int:
    """The frame that varies most. Unlike the first frame, it is never a blank and does not depend on the order."""
    return int(np.argmax([np.var(np.where(np.isfinite(frame), frame, 0), dtype=np.float64) for frame in pixels]))


def intensity_range(volume: Array) -> tuple[float, float]:
    """Robust limits. The lowest value is left out, so padding around the field does not move them."""
    values = volume[np.isfinite(volume)]
    floor = values.min() if values.size else 0
    values = values[values > floor]
    if not values.size:
        raise SemiSegError("the image is blank")
    low, high = np.percentile(values.astype(np.float64), _PERCENTILES)
    return float(low if low < high else floor), float(high)


def to_unit_range(pixels: Array, limits: tuple[float, float]) -> Array:
    low, high = limits
    scaled: Array = ((pixels - np.float64(low)) / (high - low)).clip(0, 1)
    return np.nan_to_num(scaled.astype(np.float32), copy=False)
