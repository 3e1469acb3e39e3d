"""The faults that show only once the phases are known. None of them voids a value."""

from collections.abc import Iterator, Sequence

import numpy as np

from semiseg.cardiac.curves import Curves
from semiseg.cardiac.frame import FrameSummary
from semiseg.cardiac.labels import LV, MYOCARDIUM, RV, Structure
from semiseg.cardiac.phases import Phases, misplaced_phases
from semiseg.faults import Fault, slice_names

Pair = tuple[int | None, int | None]  # ED and ES

_MASS_RATIO = (0.85, 1.35)  # to that at ED; ACDC's training labels have a median of 1.13 at ES
_STROKE_SHARE, _STROKE_SHARE_OF_EDV = 0.5, 0.15  # of the larger stroke volume, and of the LV's EDV
_DESCENT_MM = (-7.5, 25.0)  # of the LV's most basal slice from ED to ES


def absences(frames: Sequence[FrameSummary], phases: dict[Structure, tuple[int | None, ...]]) -> Iterator[Fault]:
    for structure, indices in phases.items():
        if not any(frame.areas_px[structure].any() for frame in frames):
            yield Fault("absent_structure", f"{structure.name} is in no frame")
            continue
        for index in indices:
            if index is not None and not frames[index].areas_px[structure].any():
                yield Fault("absent_structure", f"{structure.name} is absent", frames=(index,))


def phase_faults(curves: Curves, phases: Phases) -> Iterator[Fault]:
    if phases.ed_frame is not None and phases.es_frame is None:
        text = "Only one LV volume is known, so there is no EF; it is taken as ED"
        yield Fault("one_phase", text, frames=(phases.ed_frame,))
        return
    for name, size, frame, better in misplaced_phases(curves, phases):
        text = f"The LV is clearly {size} in frame {better} than where {name} is fixed"
        yield Fault("phase_off_extreme", text, frames=(frame,))


def cycle_faults(frames: Sequence[FrameSummary], curves: Curves, ed: int | None, es: int | None) -> Iterator[Fault]:
    if ed is not None:
        yield from _mass(frames, curves, ed)
        if es is not None:
            yield from _descent(frames, curves, ed, es)


def _mass(frames: Sequence[FrameSummary], curves: Curves, ed: int) -> Iterator[Fault]:
    wall = curves.trusted_ml[MYOCARDIUM]
    told = curves.jumps[MYOCARDIUM] | curves.jumps[LV]
    ratios = np.where(told, np.nan, wall / wall[ed])
    for sign, word, limit in ((-1, "lower", _MASS_RATIO[0]), (1, "higher", _MASS_RATIO[1])):
        if len(found := np.flatnonzero(sign * ratios > sign * limit)):
            frame = found[np.argmax(sign * ratios[found])]
            worst = int(np.argmax(sign * (frames[frame].areas_px[MYOCARDIUM] - frames[ed].areas_px[MYOCARDIUM])))
            text = (
                f"The LV mass is up to {abs(ratios[frame] - 1):.0%} {word} than at ED, "
                f"most in {slice_names([worst], len(curves.stack))}"
            )
            yield Fault("mass_change", text, (), (worst,), tuple(found))


def _descent(frames: Sequence[FrameSummary], curves: Curves, ed: int, es: int) -> Iterator[Fault]:
    """One basal slice too many or too few is the commonest fault of a short-axis reading, and moves the EF most."""
    stack = curves.stack
    if np.isnan(curves.trusted_ml[LV][[ed, es]]).any():
        return
    tops = [int(stack.holding(frames[frame].areas_px[LV])[0]) for frame in (ed, es)]
    positions = stack.geometry.slice_positions_mm
    at_ed, at_es = abs(positions[tops] - positions[stack.from_base[0]])
    # Slices far apart overstate the descent.
    if not _DESCENT_MM[0] <= at_es - at_ed <= max(_DESCENT_MM[1], 1.5 * stack.depths_mm.max()):
        first, second = (slice_names([top], len(stack)) for top in tops)
        text = f"The LV begins in {first} at ED but in {second} at ES; check its basal contours"
        yield Fault("base_mismatch", text, (), tuple(sorted(tops)), (ed, es))


def stroke_faults(frames: Sequence[FrameSummary], curves: Curves, lv: Pair, rv: Pair) -> Iterator[Fault]:
    (ed, es), (rv_ed, rv_es) = lv, rv
    if ed is None or es is None or rv_ed is None or rv_es is None:
        return
    phases = ((LV, ed, es), (RV, rv_ed, rv_es))
    left, right = (curves.trusted_ml[side][full] - curves.trusted_ml[side][empty] for side, full, empty in phases)
    limit = max(_STROKE_SHARE * max(left, right), _STROKE_SHARE_OF_EDV * curves.trusted_ml[LV][ed])
    if left > 0 and right > 0 and abs(left - right) > limit:
        by_lv, by_rv = (frames[full].areas_px[side] - frames[empty].areas_px[side] for side, full, empty in phases)
        worst = int(np.argmax((by_lv - by_rv) * np.sign(left - right)))
        text = (
            f"The LV ejects {left:.0f} mL but the RV {right:.0f} mL; "
            f"they differ most in {slice_names([worst], len(curves.stack))}"
        )
        yield Fault("stroke_mismatch", text, (), (worst,), (ed, es, rv_ed, rv_es))
