"""Removing the islands that slice-wise inference leaves."""

import numpy as np
from scipy import ndimage

from semiseg.cardiac.frame import bounding_box, summarise_frame
from semiseg.cardiac.labels import LV, MYOCARDIUM, RV
from semiseg.imaging.geometry import Array

_TRUE_PART_SHARE = 0.15  # of the structure's main part
_RV_REACH_MM = 15.0


def remove_islands(labels: Array, pixel_spacing_mm: tuple[float, float]) -> Array:
    """Clean one frame, (slice, row, column).

    Keeping only the largest component would delete an RV that does not touch the septum, and half a heart
    beyond one bad slice. So each ventricle has a main part, and keeps the large parts in line with it.
    """
    cleaned, box = np.zeros_like(labels), (..., *bounding_box(labels, margin=0))
    labels = labels[box]
    parts, count = ndimage.label((labels == LV.value) | (labels == MYOCARDIUM.value))
    if not count:
        return cleaned
    kept = parts > 0
    if count > 1:
        boxes = enumerate(ndimage.find_objects(parts), start=1)
        scores = [ventricle_score(labels[own] * (parts[own] == part)) for part, own in boxes]
        kept = _in_line_with(parts, 1 + int(np.argmax(scores)))

    parts, count = ndimage.label(labels == RV.value)
    beside = ndimage.distance_transform_edt(~kept.any(0), sampling=pixel_spacing_mm) <= _RV_REACH_MM
    contact = np.bincount(parts[:, beside].ravel())[1:]
    if contact.any():
        kept |= _in_line_with(parts, 1 + int(contact.argmax())) if count > 1 else parts > 0
    cleaned[box] = labels * kept
    return cleaned


def ventricle_score(labels: Array) -> float:
    """How much (slice, row, column) labels look like an LV: each slice adds its width if its wall is closed.

    Size alone would let the liver win over a small heart. The stomach has a closed wall too, but no RV beside it.
    """
    summary = summarise_frame(np.pad(labels, ((0, 0), (1, 1), (1, 1))))
    closed = summary.walled_px / np.maximum(summary.border_px, 1)
    return float(np.sqrt(summary.left_px) @ (0.01 + closed**4)) * (1 + summary.has_rv)


def _in_line_with(parts: Array, main: int) -> Array:
    """The main part, and the large ones that lie mostly above or below it."""
    sizes = np.bincount(parts[parts > 0])
    in_line = np.bincount(parts[:, (parts == main).any(0)].ravel(), minlength=len(sizes))
    kept: Array = ((sizes >= _TRUE_PART_SHARE * sizes[main]) & (in_line >= sizes / 3))[parts]
    return kept
