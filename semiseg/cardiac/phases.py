"""Which frames are end-diastole and end-systole."""

from dataclasses import dataclass, replace

import numpy as np

from semiseg.cardiac.curves import Curves
from semiseg.cardiac.labels import LV
from semiseg.errors import SemiSegError

CLEARLY_BEYOND = 0.05  # of the largest volume


@dataclass(frozen=True, kw_only=True)
class Phases:
    """Frames from 0. None is left to the curve, and for the RV to the LV's phases."""

    ed_frame: int | None = None
    es_frame: int | None = None
    rv_ed_frame: int | None = None
    rv_es_frame: int | None = None

    def check(self, frames: int) -> None:
        for name, frame in vars(self).items():
            if frame is not None and not 0 <= frame < frames:
                raise SemiSegError(f"{name} must be from 0 to {frames - 1}, got {frame}")


def find_phases(curves: Curves, chosen: Phases) -> Phases:
    """`chosen`, with the LV's open phases filled in from its curve."""
    chosen.check(len(curves.lv_estimate))
    ed = _extreme(curves, 1) if chosen.ed_frame is None else chosen.ed_frame
    es = _extreme(curves, -1) if chosen.es_frame is None else chosen.es_frame
    if ed == es and chosen.es_frame is None:
        es = None
    elif ed == es and chosen.ed_frame is None:
        ed = None
    return replace(chosen, ed_frame=ed, es_frame=es)


def _extreme(curves: Curves, sign: int) -> int | None:
    """The extreme among the frames that pass the checks.

    If a voided frame lies clearly beyond it, that frame is the phase and has no value: a frame from the middle
    of the beat must not stand in for it.
    """
    estimate = np.where(curves.jumps[LV], np.nan, curves.lv_estimate)
    if np.isnan(estimate).all():
        return None
    passing = np.where(curves.jumps[LV], np.nan, curves.trusted_ml[LV])
    best = int(np.nanargmax(sign * estimate))
    if np.isnan(passing).all():
        return best
    best_passing = int(np.nanargmax(sign * passing))
    beyond = abs(estimate[best] - estimate[best_passing]) > CLEARLY_BEYOND * np.nanmax(estimate)
    return best if beyond else best_passing


def misplaced_phases(curves: Curves, phases: Phases) -> list[tuple[str, str, int, int]]:
    """The fixed phases that lie clearly off the curve's extreme: name, "larger" or "smaller", frame, better frame."""
    volumes, misplaced = curves.trusted_ml[LV], []
    for name, size, sign, frame in (("ED", "larger", 1, phases.ed_frame), ("ES", "smaller", -1, phases.es_frame)):
        better = _extreme(curves, sign)
        if frame is None or better is None:
            continue
        if sign * (volumes[better] - volumes[frame]) > CLEARLY_BEYOND * np.nanmax(curves.lv_estimate):
            misplaced.append((name, size, frame, better))
    return misplaced
