"""Readers move borders: what an edit takes from one side of the LV's inner border goes to the other."""

import numpy as np
from scipy import ndimage

from semiseg.cardiac.labels import LV, MYOCARDIUM
from semiseg.imaging.geometry import Array


def follow_borders(before: Array, after: Array) -> Array:
    """`after`, with the holes that erasing left inside the wall filled. Both are (slice, row, column).

    An erased patch that opens to the outside stays empty: there the reader has removed part of the heart.
    """
    result = after.copy()
    left = (LV.value, MYOCARDIUM.value)
    for index in np.flatnonzero(((before != after) & (after == 0)).any((1, 2))):
        old, new = before[index], result[index]
        if not (new == MYOCARDIUM.value).any():
            continue
        holes = ndimage.binary_fill_holes(np.isin(new, left)) & (new == 0)
        from_wall = holes & (old == MYOCARDIUM.value)
        beside_cavity = ndimage.binary_dilation(new == LV.value) & from_wall
        if not (holes & (old == LV.value)).any():  # erasing both at once moves no border
            new[ndimage.binary_propagation(beside_cavity, mask=from_wall)] = LV.value
        elif not from_wall.any():
            new[holes & (old == LV.value)] = MYOCARDIUM.value
    return result
