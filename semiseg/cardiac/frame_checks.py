"""The faults that one frame's labels show. benchmarks/checks.py measures what the limits catch."""

from collections.abc import Iterator

import numpy as np

from semiseg.cardiac.frame import MIN_WALL_SHARE, FrameSummary
from semiseg.cardiac.labels import LV, MYOCARDIUM, STRUCTURES
from semiseg.cardiac.stack import Stack, bridged
from semiseg.faults import Fault, slice_names
from semiseg.imaging.geometry import Array

_CLOSING_CAVITY_MM2 = 200.0  # a cavity this small may truly close in the next slice
_DIP_SHARE = 0.6  # of the smaller neighbour's area
_OPENING_MM = 6.0
_OUTFLOW_MM = 7.5  # this near to the most basal slice, the outflow tract may open the ring
_BASAL_WALL_SHARE = 0.5  # the usual rule for counting a basal slice as ventricle
_WIDE_END_SHARE = 0.5  # of the largest area of the LV with its wall
_OPEN_END_SHARE = 0.6  # of the cavity's largest area
_WIDENING = 1.5  # of the cavity's area in the slice before


def frame_faults(frame: FrameSummary, stack: Stack) -> Iterator[Fault]:
    yield from frame.faults
    if len(stack) == 1:
        return
    yield from _gaps(frame, stack)
    yield from _openings(frame, stack)
    slices = stack.holding(frame.left_px)
    if len(slices) == 1:
        text = f"The LV is labelled only in {slice_names(slices, len(stack))}"
        yield Fault("one_slice_labelled", text, (LV, MYOCARDIUM), tuple(slices))
    elif len(slices):
        yield from _apex(frame, stack, slices)


def _gaps(frame: FrameSummary, stack: Stack) -> Iterator[Fault]:
    least_px = _CLOSING_CAVITY_MM2 / stack.geometry.pixel_area_mm2
    for structure, areas in frame.areas_px.items():
        for index in np.flatnonzero((areas == 0) & (bridged(areas) > least_px)).tolist():
            text = f"{structure.name} is absent from {slice_names([index], len(stack))} but present on both sides"
            yield Fault("structure_gap", text, (structure,), (index,))
        beside = np.minimum(areas[:-2], areas[2:])
        dips = (areas[1:-1] > 0) & (areas[1:-1] < _DIP_SHARE * beside) & (beside > least_px)
        for index in (1 + np.flatnonzero(dips)).tolist():
            text = f"{structure.name} is far smaller in {slice_names([index], len(stack))} than on both sides"
            yield Fault("partial_gap", text, (), (index,))


def _openings(frame: FrameSummary, stack: Stack) -> Iterator[Fault]:
    share = frame.wall_share
    if share is None:
        return
    if share < MIN_WALL_SHARE:
        slices = np.flatnonzero(frame.walled_px < MIN_WALL_SHARE * frame.border_px)
        text = f"The myocardium does not surround the LV in {slice_names(slices, len(stack))}"
        yield Fault("open_wall", text, (LV, MYOCARDIUM), tuple(slices))
        return
    positions = stack.geometry.slice_positions_mm
    below_outflow = abs(positions - positions[stack.holding(frame.areas_px[LV])[0]]) > _OUTFLOW_MM
    open_mm = (frame.border_px - frame.walled_px) * np.sqrt(stack.geometry.pixel_area_mm2)
    for index in np.flatnonzero(~below_outflow & (frame.walled_px < _BASAL_WALL_SHARE * frame.border_px)).tolist():
        text = f"Myocardium lines under half of the LV in {slice_names([index], len(stack))}, which may be the atrium"
        yield Fault("open_base", text, (), (index,))
    for index in np.flatnonzero(below_outflow & (open_mm > _OPENING_MM)).tolist():
        text = f"The myocardial ring is open, or the LV has a hole, in {slice_names([index], len(stack))}"
        yield Fault("open_ring", text, (), (index,))


def _apex(frame: FrameSummary, stack: Stack, slices: Array) -> Iterator[Fault]:
    """`slices` hold the LV or its wall, the most basal first."""
    cavity, last = frame.areas_px[LV], slices[-1]
    where = slice_names([last], len(stack))
    wide = frame.left_px[last] > _WIDE_END_SHARE * frame.left_px.max()
    cut_off = wide and cavity[last] > _OPEN_END_SHARE * cavity.max()
    narrowest = bridged(cavity)[slices[len(slices) // 2 :]].min()  # an empty slice is told as a gap
    if cavity[last] > max(_WIDENING * narrowest, narrowest + _CLOSING_CAVITY_MM2 / stack.geometry.pixel_area_mm2):
        text = f"The LV narrows and then widens again in {where}, which may lie beyond its apex"
        yield Fault("beyond_apex", text, (LV, MYOCARDIUM) if cut_off else (), (last,))
    elif last != stack.from_base[-1]:
        if wide and cavity[last] > _WIDE_END_SHARE * cavity.max():
            text = f"The LV's labels stop at {where}, where it is still wide"
            yield Fault("apex_not_labelled", text, (), (last,))
    elif wide:
        text = f"The stack does not reach the apex: the LV is still wide in {where}"
        yield Fault("apex_not_covered", text, STRUCTURES if cut_off else (), (last,))
