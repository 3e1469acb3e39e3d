"""What measuring needs to know of one frame's labels. An edit recomputes only its own frame's."""

from dataclasses import dataclass

import numpy as np

from semiseg.cardiac.labels import LV, MYOCARDIUM, STRUCTURES, Structure
from semiseg.imaging.geometry import Array

# Of the LV's border. The base is partly open; an RV mistaken for the LV has myocardium along the septum alone.
MIN_WALL_SHARE = 0.6


@dataclass(frozen=True)
class Fault:
    """Something wrong with one frame. The volumes of `voids` cannot be trusted there."""

    code: str
    text: str
    voids: tuple[Structure, ...] = ()


@dataclass(frozen=True, eq=False)
class FrameSummary:
    areas_px: dict[Structure, Array]  # for each slice
    wall_share: float | None  # None without an LV or a myocardium
    faults: tuple[Fault, ...] = ()  # those that the labels themselves cannot show


def summarise_frame(labels: Array, faults: tuple[Fault, ...] = ()) -> FrameSummary:
    """`labels` is (slice, row, column)."""
    rows, columns = bounding_box(labels, margin=1)
    labels = labels[:, rows, columns]
    areas = {structure: (labels == structure.value).sum((1, 2)) for structure in STRUCTURES}
    walled = areas[LV].any() and areas[MYOCARDIUM].any()
    return FrameSummary(areas, wall_share(labels, LV.value, MYOCARDIUM.value) if walled else None, faults)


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
    border = walled = 0
    for view in (labels, labels.swapaxes(-1, -2)):
        for here, there in ((view[..., :-1], view[..., 1:]), (view[..., 1:], view[..., :-1])):
            beside = there[here == cavity]
            border += int(np.count_nonzero(beside != cavity))
            walled += int(np.count_nonzero(beside == wall))
    return walled / border if border else 0.0
