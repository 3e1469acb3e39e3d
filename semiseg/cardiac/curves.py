"""Volumes over the heartbeat, and the faults that void them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from semiseg.cardiac.frame import FrameSummary
from semiseg.cardiac.frame_checks import frame_faults
from semiseg.cardiac.labels import LV, MYOCARDIUM, RV, STRUCTURES, Structure
from semiseg.cardiac.stack import Stack, bridged
from semiseg.cardiac.stack_checks import stack_faults
from semiseg.cardiac.view_check import view_faults
from semiseg.faults import Fault, merged, slice_names
from semiseg.imaging.geometry import Array, Geometry

# Those that `accept_gaps` lifts.
ACCEPTABLE_CODES = (
    *("missing_slice", "structure_gap", "apex_not_covered", "base_not_covered"),
    *("beyond_apex", "not_short_axis", "no_rv_found"),
)
_FRAMES_FOR_JUMPS = 8


@dataclass(frozen=True, eq=False)
class Curves:
    """In each curve, NaN stands for a frame without the structure."""

    stack: Stack
    trusted_ml: dict[Structure, Array]  # NaN also where a fault voids the volume
    lv_estimate: Array  # with faults bridged and in any unit: good only for telling the phases
    jumps: dict[Structure, Array]  # for each structure and frame, whether the volume is out of line
    faults: list[Fault]


def volume_curves(
    frames: Sequence[FrameSummary], geometry: Geometry, *, accept_gaps: bool = False, unseen: bool = False
) -> Curves:
    """`accept_gaps` is a person's word that the labels may be measured as they are.

    `unseen` labels are a model's, which no person has edited.
    """
    stack = Stack.of(frames, geometry)
    volumes_ml = {s: np.array([frame.areas_px[s] for frame in frames]) * stack.ml_per_px for s in STRUCTURES}
    curves = {structure: _curve(slices) for structure, slices in volumes_ml.items()}
    # An empty slice is told as a gap, and not again as a jump.
    estimates = {s: _curve(np.array([bridged(slices) for slices in volumes_ml[s]])) for s in (LV, RV, MYOCARDIUM)}
    jumps = {structure: _jumps(estimate) for structure, estimate in estimates.items()}
    faults = [*(view_faults(frames, stack) if unseen else ()), *stack_faults(frames, stack)]
    for index, frame in enumerate(frames):
        faults += (replace(fault, frames=(index,)) for fault in frame_faults(frame, stack))
    faults += _jump_faults(volumes_ml, jumps)
    faults = merged(replace(f, voids=()) if accept_gaps and f.code in ACCEPTABLE_CODES else f for f in faults)
    for fault in faults:
        for structure in fault.voids:
            curves[structure][list(fault.frames) or slice(None)] = np.nan
    return Curves(stack, curves, estimates[LV], jumps, faults)


def _curve(volumes_ml: Array) -> Array:
    return np.where(volumes_ml.any(1), volumes_ml.sum(1), np.nan)


def _usual(values: Array) -> Array:
    # A median of five also sees two bad frames in a row, and equals the curve wherever that only rises or falls.
    return np.asarray(np.median([np.roll(values, shift, 0) for shift in range(-2, 3)], axis=0))


def _jumps(curve: Array) -> Array:
    marks = np.zeros(len(curve), bool)
    if np.isfinite(curve).sum() < _FRAMES_FOR_JUMPS:
        return marks
    limit = max(0.1, 3 / len(curve)) * np.nanpercentile(curve, 80)
    # The median alone would cut off the first frame of a prospectively gated cine, whose two ends do not meet.
    kinks = np.pad(abs(np.diff(curve, 2)) > limit, 1)
    suspect, mended = kinks | np.roll(kinks, 1) | np.roll(kinks, -1), curve.copy()
    # The worst first, since bad frames drag the median away from a good neighbour.
    while (off := np.nan_to_num(abs(curve - (usual := _usual(mended))) * suspect * ~marks)).max() > limit:
        worst = off.argmax()
        marks[worst], mended[worst] = True, usual[worst]
    return marks


def _jump_faults(volumes_ml: dict[Structure, Array], jumps: dict[Structure, Array]) -> Iterator[Fault]:
    for structure, marks in jumps.items():
        # What moves a ventricle's border moves the wall's too, and is told once.
        for frame in np.flatnonzero(marks & ~jumps[LV] if structure is MYOCARDIUM else marks).tolist():
            changes = (volumes_ml[structure] - _usual(volumes_ml[structure]))[frame]
            worst = int(np.argmax(changes * np.sign(changes.sum())))
            code, what = (
                ("mass_change", "LV mass")
                if structure is MYOCARDIUM
                else ("volume_jump", f"{structure.key.upper()} volume")
            )
            text = f"The {what} is out of line with the frames around it, most in {slice_names([worst], len(changes))}"
            yield Fault(code, text, (), (worst,), (frame,))
