"""Volumes over the heartbeat, and the faults that void them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from semiseg.cardiac.frame import MIN_WALL_SHARE, Fault, FrameSummary
from semiseg.cardiac.labels import LV, MYOCARDIUM, RV, STRUCTURES, Structure
from semiseg.imaging.geometry import Array, Geometry

ACCEPTABLE_CODES = ("missing_slice", "structure_gap", "apex_not_covered")  # those that `accept_gaps` lifts
_MISSING_SLICE_RATIO = 1.75  # of the usual gap
_CLOSING_CAVITY_MM2 = 200.0  # a cavity this small may truly close in the next slice
_OPEN_END_SHARE = 0.6  # of the LV's largest area
_LV_LENGTH_MM = (15.0, 200.0)
_FRAMES_FOR_JUMPS = 8


@dataclass(frozen=True, eq=False)
class Curves:
    """In each curve, NaN stands for a frame without the structure."""

    trusted_ml: dict[Structure, Array]  # NaN also where a fault voids the volume
    lv_estimate: Array  # with faults bridged and in any unit: good only for telling the phases
    jumps: dict[Structure, Array]  # for each ventricle and frame, whether the volume is out of line
    warnings: list[str]


def volume_curves(frames: Sequence[FrameSummary], geometry: Geometry, *, accept_gaps: bool = False) -> Curves:
    """`accept_gaps` is a person's word that the labels may be measured although slices are missing or empty."""
    gaps = geometry.slice_gaps_mm
    # Each slice reaches halfway to its neighbours, and as far again where it has none.
    depths = np.convolve(np.pad(gaps, 1, "edge"), [0.5, 0.5], "valid") if len(gaps) else np.ones(1)
    ml_per_px = depths * geometry.pixel_area_mm2 / 1000
    curves = {s: np.array([frame.areas_px[s] @ ml_per_px or np.nan for frame in frames]) for s in STRUCTURES}
    estimate = np.array([_bridged(frame.areas_px[LV]) @ ml_per_px or np.nan for frame in frames])
    jumps = {LV: _jumps(estimate), RV: _jumps(curves[RV])}
    found: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, frame in enumerate(frames):
        faults = [*frame.faults, *_shape_faults(frame, geometry, depths, accept_gaps)]
        for structure in (structure for structure, marks in jumps.items() if marks[index]):
            faults.append(
                Fault("volume_jump", f"The {structure.key.upper()} volume is out of line with the frames around it")
            )
        for fault in faults:
            found[fault.code, fault.text].append(index)
            for structure in fault.voids:
                curves[structure][index] = np.nan
    warnings = [f"{code}: {text}{in_frames(indices, len(frames))}." for (code, text), indices in found.items()]
    return Curves(curves, estimate, jumps, warnings)


def in_frames(indices: list[int], count: int) -> str:
    if len(indices) == count:
        return ""
    return f" (frame{'s' if len(indices) > 1 else ''} {', '.join(map(str, indices))})"


def _bridged(areas: Array) -> Array:
    present = np.flatnonzero(areas)
    return np.asarray(np.interp(np.arange(len(areas)), present, areas[present], 0, 0)) if len(present) else areas


def _shape_faults(frame: FrameSummary, geometry: Geometry, depths_mm: Array, accept_gaps: bool) -> list[Fault]:
    gaps, count = geometry.slice_gaps_mm, len(depths_mm)
    if not any(areas.any() for areas in frame.areas_px.values()):
        return []
    if count == 1:
        return [Fault("single_slice", "One slice gives no volume", STRUCTURES)]
    faults = []
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    for index in np.flatnonzero(gaps >= _MISSING_SLICE_RATIO * usual):
        if touched := tuple(s for s in STRUCTURES if frame.areas_px[s][index : index + 2].any()):
            sizes = f"gap of {gaps[index]:.1f} mm, expected {usual:.1f}"
            text = f"A slice is missing after slice {index + 1} of {count} ({sizes})"
            faults.append(Fault("missing_slice", text, () if accept_gaps else touched))
    for structure, areas in frame.areas_px.items():
        lost = (areas == 0) & (_bridged(areas) * geometry.pixel_area_mm2 > _CLOSING_CAVITY_MM2)
        for index in np.flatnonzero(lost):
            text = f"{structure.name} is absent from slice {index + 1} of {count} but present on both sides"
            faults.append(Fault("structure_gap", text, () if accept_gaps else (structure,)))
    if frame.wall_share is not None and frame.wall_share < MIN_WALL_SHARE:
        faults.append(Fault("open_wall", "The myocardium does not surround the LV", (LV, MYOCARDIUM)))
    if min(frame.areas_px[LV][[0, -1]]) > _OPEN_END_SHARE * frame.areas_px[LV].max():
        text = "The LV is still wide at both ends of the stack, so the slices do not reach its apex"
        faults.append(Fault("apex_not_covered", text, () if accept_gaps else STRUCTURES))
    left = (frame.areas_px[LV] + frame.areas_px[MYOCARDIUM]) > 0
    if left.sum() > 2 and not _LV_LENGTH_MM[0] <= depths_mm[left].sum() <= _LV_LENGTH_MM[1]:
        text = f"Slices {usual:.3g} mm apart give the LV an impossible length; check the header's spacing"
        faults.append(Fault("implausible_spacing", text, STRUCTURES))
    elif left.sum() == 1:
        faults.append(Fault("one_slice_labelled", "The LV is labelled in only one slice", (LV, MYOCARDIUM)))
    return faults


def _jumps(curve: Array) -> Array:
    if np.isfinite(curve).sum() < _FRAMES_FOR_JUMPS:
        return np.zeros(len(curve), bool)
    # A median of five also sees two bad frames in a row, and equals the curve wherever that only rises or falls.
    usual = np.median([np.roll(curve, shift) for shift in range(-2, 3)], axis=0)
    return np.asarray(abs(curve - usual) > max(0.1, 3 / len(curve)) * np.nanpercentile(curve, 80))
