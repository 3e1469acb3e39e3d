"""A mask as runs and outlines, so that the cost of measuring follows its edge and not its area."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from semiseg.errors import SemiSegError
from semiseg.imaging.geometry import Array

MAX_EDGE_PX = 5_000_000
_SMOOTHING_PASSES = 4  # a Gaussian of 1.4 pixels along the outline: the least that takes the staircase out
_STEPS = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])  # right, down, left, up


@dataclass(frozen=True, eq=False)
class Outlines:
    """Lesions are numbered from 0. Pixels that meet at a corner are one lesion. Pixel centres are whole numbers."""

    runs: Array  # (run, 3): row, first column, and the column after the last; in reading order
    run_lesions: Array
    points: Array  # (point, 2): row and column of the middle of each pixel side between lesion and background
    point_lesions: Array
    following: Array  # each point's successor on its outline

    @property
    def areas_px(self) -> Array:
        return np.bincount(self.run_lesions, self.runs[:, 2] - self.runs[:, 1]).astype(int)

    @property
    def perimeters_px(self) -> Array:
        """Holes count. Smoothing shrinks a speck, so none is given less than a disc of its area."""
        preceding = np.empty_like(self.following)
        preceding[self.following] = np.arange(len(preceding))
        smooth = self.points @ (1, 1j)
        for _ in range(_SMOOTHING_PASSES):
            smooth = (smooth[preceding] + 2 * smooth + smooth[self.following]) / 4
        lengths = np.bincount(self.point_lesions, np.abs(smooth[self.following] - smooth))
        return np.asarray(np.maximum(lengths, 2 * np.sqrt(np.pi * self.areas_px)))


def trace(mask: Array) -> Outlines:
    """`mask` is boolean and not empty."""
    rows = np.flatnonzero(mask.any(1))
    band = mask[rows[0] : rows[-1] + 1]
    columns = np.flatnonzero(band.any(0))
    padded = np.pad(band[:, columns[0] : columns[-1] + 1], 1)
    width, flat = padded.shape[1], padded.ravel()

    # A side is named by the pixel to its right or below it, and so is the corner at that pixel's top left.
    upright, level = _changes(flat, 1), _changes(flat, width)
    entering, top = flat[upright], flat[level]
    headings = np.concatenate([np.where(entering, 3, 1), np.where(top, 0, 2)])  # the lesion lies to the right
    starts = np.concatenate([upright + width * entering, level + ~top])
    ends = starts + (_STEPS @ (width, 1))[headings]
    keys = 4 * starts + headings
    order = np.argsort(keys)
    following = np.empty_like(order)
    for turn in (1, 0, 3):  # where two sides leave a corner, the last of these wins: a left turn joins the pixels
        wanted = 4 * ends + (headings + turn) % 4
        found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
        following = np.where(keys[found] == wanted, found, following)

    # The two ends of a run tie a hole's outline to its lesion's.
    firsts = np.arange(0, len(upright), 2)
    links = np.concatenate([np.arange(len(keys)), firsts]), np.concatenate([following, firsts + 1])
    _, lesions = connected_components(coo_array((np.ones(len(links[0]), bool), links), (len(keys),) * 2), False)
    origin = np.array([rows[0], columns[0]]) - 1
    run_rows, run_columns = np.divmod(upright.reshape(-1, 2), width)
    return Outlines(
        runs=np.column_stack([run_rows[:, 0] + origin[0], run_columns + origin[1]]),
        run_lesions=lesions[firsts],
        points=np.column_stack(np.divmod(starts, width)) + _STEPS[headings] / 2 + origin - 0.5,
        point_lesions=lesions,
        following=following,
    )


def _changes(flat: Array, step: int) -> Array:
    differs = flat[step:] != flat[:-step]
    if np.count_nonzero(differs) > MAX_EDGE_PX // 2:
        raise SemiSegError(f"the mask is noise: its edge is over the limit of {MAX_EDGE_PX:,} pixels")
    return np.flatnonzero(differs) + step
