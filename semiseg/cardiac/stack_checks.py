"""The faults of the whole cine: its slices, its spacing and its view."""

from collections.abc import Iterator, Sequence

import numpy as np

from semiseg.cardiac.frame import FrameSummary
from semiseg.cardiac.labels import LV, MYOCARDIUM, RV, STRUCTURES
from semiseg.cardiac.stack import Stack
from semiseg.faults import Fault, slice_names

_MISSING_SLICE_RATIO = 1.75  # of the usual gap
_LV_LENGTH_MM = (15.0, 200.0)
_LV_WIDTH_MM = (15.0, 130.0)  # with the wall, from a newborn's to beyond the most dilated
_LENGTH_PER_WIDTH = (0.6, 2.0)  # ACDC's training labels have 0.72 to 1.54
_CAVITY_LENGTH_PER_WIDTH = 3.5  # without the wall, an LV is far narrower
_WHOLE_LV_SLICES = 6
OVAL = 1.5  # the long over the short diameter in a slice; ACDC's training labels reach 1.3
_WIDE_LV_SHARE, _WIDE_RV_SHARE = 0.6, 0.8  # of the largest area
_SHORT_LV, _STUMP = 1.0, 0.75  # length over width


def stack_faults(frames: Sequence[FrameSummary], stack: Stack) -> Iterator[Fault]:
    labelled = tuple(index for index, frame in enumerate(frames) if frame.labels.any())
    if not labelled:
        return
    if len(stack) == 1:
        yield Fault("single_slice", "One slice gives no volume", STRUCTURES, (0,))
        return
    yield from _missing_slices(frames, stack)
    fullest = max(frames, key=lambda frame: frame.left_px @ stack.depths_mm)
    if np.count_nonzero(fullest.left_px) < 2:
        return
    widest = int(fullest.left_px.argmax())
    if ovality(fullest, stack) > OVAL:
        text = f"This may be no short-axis view: the LV is oblong in {slice_names([widest], len(stack))}"
        yield Fault("not_short_axis", text, STRUCTURES, (widest,), labelled)
    if not _plausible_size(fullest, stack):  # also if it is oblong, which a person can accept
        length, width = stack.lv_size_mm(fullest)
        text = (
            f"The LV is {length:.0f} mm long and, in {slice_names([widest], len(stack))}, {width:.0f} mm wide; "
            "check the header's spacing"
        )
        yield Fault("implausible_spacing", text, STRUCTURES, (widest,), labelled)
    elif _open_base(frames, fullest, stack):
        first, (length, width) = stack.from_base[0], stack.lv_size_mm(fullest)
        text = f"The stack may not reach the base: the heart stays wide in {slice_names([first], len(stack))}"
        yield Fault("base_not_covered", text, STRUCTURES if length < _STUMP * width else (), (first,), labelled)


def ovality(frame: FrameSummary, stack: Stack) -> float:
    """The long over the short diameter of the LV with its wall, as a mean of the slices by their areas."""
    steps = stack.geometry.affine[:3, :2]
    # A pixel's own spread keeps a single row of them finite.
    spread = np.linalg.eigvalsh(steps @ (frame.spread_px2 + np.eye(2) / 12) @ steps.T)
    return float(np.average(np.sqrt(spread[:, 2] / spread[:, 1]), weights=frame.left_px))


def _missing_slices(frames: Sequence[FrameSummary], stack: Stack) -> Iterator[Fault]:
    gaps = stack.geometry.slice_gaps_mm
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    for index in np.flatnonzero(gaps >= _MISSING_SLICE_RATIO * usual).tolist():
        if touched := tuple(s for s in STRUCTURES if any(f.areas_px[s][index : index + 2].any() for f in frames)):
            sizes = f"gap of {gaps[index]:.1f} mm, expected {usual:.1f}"
            text = f"A slice is missing after {slice_names([index], len(stack))} ({sizes})"
            yield Fault("missing_slice", text, touched, (index,))


def _plausible_size(frame: FrameSummary, stack: Stack) -> bool:
    (length, width), slices = stack.lv_size_mm(frame), stack.holding(frame.left_px)
    if len(slices) < 3:
        return _LV_WIDTH_MM[0] <= width <= _LV_WIDTH_MM[1]
    # Few slices, or a blunt end, are a part of the LV, which is short whatever the spacing.
    whole = len(slices) >= _WHOLE_LV_SLICES and frame.left_px[slices[-1]] < frame.left_px.max() / 2
    longest = _LENGTH_PER_WIDTH[1] if frame.areas_px[MYOCARDIUM].any() else _CAVITY_LENGTH_PER_WIDTH
    return (
        _LV_LENGTH_MM[0] <= length <= _LV_LENGTH_MM[1]
        and _LV_WIDTH_MM[0] <= width <= _LV_WIDTH_MM[1]
        and _LENGTH_PER_WIDTH[0] * whole <= length / width <= longest
    )


def _open_base(frames: Sequence[FrameSummary], fullest: FrameSummary, stack: Stack) -> bool:
    """The base descends in systole, the RV's most. If it never leaves the first slice, it began above the stack."""
    lv, rv = (
        [areas[stack.from_base[0]] / areas.max() for frame in frames if (areas := frame.areas_px[structure]).any()]
        for structure in (LV, RV)
    )
    if min(lv, default=0) < _WIDE_LV_SHARE:
        return False
    length, width = stack.lv_size_mm(fullest)
    return bool(min(rv) > _WIDE_RV_SHARE) if len(rv) > 1 else length < _SHORT_LV * width
