"""Removing the islands that slice-wise inference leaves."""

import numpy as np
from scipy import ndimage

from semiseg.cardiac.frame import wall_share
from semiseg.cardiac.labels import LV, MYOCARDIUM, RV
from semiseg.imaging.geometry import Array

_TRUE_PART_SHARE = 0.15  # of the structure's largest part
_RV_REACH_MM = 20.0


def remove_islands(labels: Array, pixel_spacing_mm: tuple[float, float]) -> Array:
    """Clean one frame, (slice, row, column).

    Keeping only the largest component would delete an RV that does not touch the septum, and half a heart
    beyond one bad slice. So a part also stays if it is large and lies where its structure must be.
    """
    left = (labels == LV.value) | (labels == MYOCARDIUM.value)
    parts, sizes = _parts(left)
    if not sizes.any():
        return np.zeros_like(labels)
    boxes = ndimage.find_objects(parts)
    main = max(
        range(1, len(sizes)), key=lambda part: _ventricle_score(labels, parts, part, boxes[part - 1], sizes[part])
    )
    left = _large_parts_within(parts, sizes, (parts == main).any(0))
    beside = ndimage.distance_transform_edt(~left.any(0), sampling=pixel_spacing_mm) <= _RV_REACH_MM
    right = _large_parts_within(*_parts(labels == RV.value), beside)
    cleaned: Array = labels * (left | right)
    return cleaned


def _ventricle_score(labels: Array, parts: Array, part: int, box: tuple[slice, ...], size: int) -> float:
    """Size alone would let a large mistake, such as the liver, win over a small heart with a closed wall."""
    own = np.pad(labels[box] * (parts[box] == part), 1)
    return float(np.sqrt(size) * (0.01 + wall_share(own, LV.value, MYOCARDIUM.value) ** 4))


def _parts(mask: Array) -> tuple[Array, Array]:
    parts, count = ndimage.label(mask)
    return parts, np.bincount(parts[mask], minlength=count + 1)


def _large_parts_within(parts: Array, sizes: Array, footprint: Array) -> Array:
    reaches = np.zeros(len(sizes), bool)
    reaches[parts[:, footprint]] = True
    sizes = sizes * reaches
    kept: Array = ((sizes > 0) & (sizes >= _TRUE_PART_SHARE * sizes.max()))[parts]
    return kept
