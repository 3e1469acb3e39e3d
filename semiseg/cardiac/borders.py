"""Readers move borders: what an edit takes from one side of the LV's inner border goes to the other."""

import numpy as np
from scipy import ndimage

from semiseg.cardiac.labels import LV, MYOCARDIUM
from semiseg.imaging.geometry import Array


def follow_borders(before: Array, after: Array) -> Array:
    """`after`, with the holes that erasing left inside the wall filled. Both are (slice, row, column).

    A patch that opens mainly to the outside stays empty: there the reader has removed part of the heart.
    """
    result = after.copy()
    for index in np.flatnonzero(((before != after) & (after == 0)).any((1, 2))):
        old, new = before[index], result[index]
        lost_cavity, lost_wall = ((old == structure.value) & (new == 0) for structure in (LV, MYOCARDIUM))
        # Erasing both at once moves no border.
        if not (new == MYOCARDIUM.value).any() or (lost_cavity.any() and lost_wall.any()):
            continue
        patches, count = ndimage.label(lost_cavity | lost_wall)
        for patch in (patches == number for number in range(1, count + 1)):
            around = new[ndimage.binary_dilation(patch) & ~patch]
            cavity, wall = (np.count_nonzero(around == structure.value) for structure in (LV, MYOCARDIUM))
            outside = len(around) - cavity - wall
            if lost_cavity.any() and wall >= outside:  # at the base the wall is rarely closed
                new[patch] = MYOCARDIUM.value
            elif lost_wall.any() and cavity and not outside:
                new[patch] = LV.value
    return result
