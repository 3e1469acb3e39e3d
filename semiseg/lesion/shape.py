"""The diameters and the asymmetry of one lesion, from its outline and its runs."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from semiseg.imaging.geometry import Array

_SAMPLES = 1500
_COARSE_TURNS, _FINE_TURNS = np.radians(np.arange(0, 90, 5)), np.radians(np.arange(-2.5, 2.6, 0.5))
_GOLDEN = (5**0.5 - 1) / 2


def diameters_px(points: Array) -> tuple[float, float]:
    """The greatest distance across the outline, and its width at right angles to that, as callipers take them."""
    hull = points[ConvexHull(points).vertices]
    distances = cdist(hull, hull)
    first, second = np.unravel_index(distances.argmax(), distances.shape)
    longest = float(distances[first, second])
    down, across = (hull[second] - hull[first]) / longest
    return longest, float(np.ptp(hull @ (across, -down)))


def centroid_px(runs: Array) -> tuple[float, float]:
    """Row and column."""
    rows, firsts, ends = runs.T
    row, column = np.average([rows, (firsts + ends - 1) / 2], 1, ends - firsts)
    return float(row), float(column)


def asymmetry(runs: Array) -> float:
    """The share of the area that its mirror image leaves uncovered, averaged over two perpendicular axes.

    The axes cross at the centroid and are turned to give the least value, as in dermoscopy's ABCD rule. The
    principal axes alone would not do: a square or a disc has none.
    """
    rows, firsts, ends = runs.T
    reached = np.cumsum(ends - firsts)
    count = min(_SAMPLES, reached[-1])
    steps = np.arange(count)
    # One pixel from each equal share of the area, staggered so that the samples do not fall in step with the rows.
    pixels = (steps * reached[-1] // count + steps * _GOLDEN % 1 * (reached[-1] // count)).astype(int)
    run = np.searchsorted(reached, pixels, "right")
    centre = complex(*centroid_px(runs))
    samples = rows[run] + 1j * (ends[run] - reached[run] + pixels) - centre

    width = ends.max() + 1
    bounds = (runs[:, 1:] + rows[:, None] * width).ravel()
    best = np.angle(np.sum(samples**2)) / 2  # the principal axis
    for turns in (_COARSE_TURNS, _FINE_TURNS):
        mirrored = np.exp(2j * (best + turns))[:, None] * np.append(samples, -samples).conj() + centre
        places = np.rint(mirrored.real) * width + np.rint(mirrored.imag).clip(-1, width - 1)
        covered = (np.searchsorted(bounds, places, "right") % 2).mean(1)
        best += turns[covered.argmax()]
    return float(1 - covered.max())
