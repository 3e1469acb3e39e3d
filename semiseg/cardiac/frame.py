"""What measuring needs to know of one frame's labels. An edit recomputes only its own frame's."""

from dataclasses import dataclass

import numpy as np

from semiseg.cardiac.labels import LV, MYOCARDIUM, RV, STRUCTURES, Structure
from semiseg.faults import Fault
from semiseg.imaging.geometry import Array

# Of the LV's border. The base is partly open; an RV mistaken for the LV has myocardium along the septum alone.
MIN_WALL_SHARE = 0.6
_RV_SHARE = 0.1  # of the LV with its wall; ACDC's training labels have over 0.18 at ED


@dataclass(frozen=True, eq=False)
class FrameSummary:
    """The arrays have an entry for each slice."""

    labels: Array  # cut to the heart
    areas_px: dict[Structure, Array]
    border_px: Array  # the length of the LV's border, in pixel sides
    walled_px: Array  # how much of that the myocardium lines
    spread_px2: Array  # the covariance of the columns and rows of the LV with its wall
    faults: tuple[Fault, ...] = ()  # those that the labels themselves cannot show

    @property
    def left_px(self) -> Array:
        """The area of the LV with its wall."""
        return np.asarray(self.areas_px[LV] + self.areas_px[MYOCARDIUM])

    @property
    def has_rv(self) -> bool:
        """Whether there is more than a trace of it."""
        return bool(self.areas_px[RV].sum() > _RV_SHARE * self.left_px.sum())

    @property
    def wall_share(self) -> float | None:
        """None without an LV or a myocardium."""
        walled = self.border_px.any() and self.areas_px[MYOCARDIUM].any()
        return float(self.walled_px.sum() / self.border_px.sum()) if walled else None


def summarise_frame(labels: Array, faults: tuple[Fault, ...] = ()) -> FrameSummary:
    """`labels` is (slice, row, column)."""
    rows, columns = bounding_box(labels, margin=1)
    # A copy, so that a summary does not keep the whole field alive.
    labels = (labels[:, rows, columns] if labels.any() else labels[:, :1, :1]).astype(np.uint8)
    areas = {structure: np.count_nonzero(labels == structure.value, axis=(1, 2)) for structure in STRUCTURES}
    left = (labels == LV.value) | (labels == MYOCARDIUM.value)
    return FrameSummary(labels, areas, *_borders(labels, LV.value, MYOCARDIUM.value), _spread(left), faults)


def bounding_box(labels: Array, margin: int) -> tuple[slice, slice]:
    """The rows and columns that hold the labels of any slice; all of them if there are none."""
    mask = np.asarray(labels.any(tuple(range(labels.ndim - 2))))
    if not mask.any():
        return slice(0, mask.shape[0]), slice(0, mask.shape[1])
    rows, columns = (np.flatnonzero(mask.any(axis)) for axis in (1, 0))
    return (
        slice(max(0, rows[0] - margin), min(mask.shape[0], rows[-1] + 1 + margin)),
        slice(max(0, columns[0] - margin), min(mask.shape[1], columns[-1] + 1 + margin)),
    )


def wall_share(labels: Array, cavity: int, wall: int) -> float:
    """The share of the cavity's border, within the slices, along which the wall lies."""
    border, walled = (int(lengths.sum()) for lengths in _borders(labels, cavity, wall))
    return walled / border if border else 0.0


def _borders(labels: Array, cavity: int, wall: int) -> tuple[Array, Array]:
    border, walled = np.zeros((2, len(labels)), int)
    slices, rows, columns = np.nonzero(labels == cavity)
    for row, column in ((rows - 1, columns), (rows + 1, columns), (rows, columns - 1), (rows, columns + 1)):
        beside = labels[slices, row.clip(0, labels.shape[1] - 1), column.clip(0, labels.shape[2] - 1)]
        border += np.bincount(slices[beside != cavity], minlength=len(labels))
        walled += np.bincount(slices[beside == wall], minlength=len(labels))
    return border, walled


def _spread(mask: Array) -> Array:
    rows, columns = (np.vander(np.arange(size, dtype=float), 3, increasing=True) for size in mask.shape[1:])
    sums = rows.T @ mask.astype(float) @ columns  # [slice, i, j] sums row ** i * column ** j
    means = sums / np.maximum(sums[:, :1, :1], 1)
    centre = means[:, [0, 1], [1, 0]]
    return np.asarray(means[:, [[0, 1], [1, 2]], [[2, 1], [1, 0]]] - centre[:, :, None] * centre[:, None, :])
