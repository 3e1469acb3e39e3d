"""Telling a short-axis cine from other input. A network draws a ventricle on almost anything, so its word is tested."""

from collections.abc import Sequence

import numpy as np

from semiseg.cardiac.frame import FrameSummary
from semiseg.cardiac.labels import LV, RV
from semiseg.cardiac.stack import Stack
from semiseg.cardiac.stack_checks import OVAL, ovality
from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array

_CLOSED_RING = 0.9  # of a slice's LV border
_IN_RINGS, _IN_RINGS_WITHOUT_RV = 0.5, 0.8  # of the LV's volume; ACDC's training labels have over 0.9
_RV_SHARE = 0.1  # of the LV with its wall; they have over 0.18
_MOTION_RATIO = 1.3  # of the change in the heart to that around it; they have over 2.5


def check_short_axis(cine: Cine, labels: Array, frames: Sequence[FrameSummary]) -> None:
    """`labels` are a model's, and `frames` their summaries."""
    if doubt := _doubt(cine, labels, frames):
        raise SemiSegError(f"{doubt}; is this a short-axis cine of the heart?")


def _doubt(cine: Cine, labels: Array, frames: Sequence[FrameSummary]) -> str | None:
    stack, areas = Stack.of(frames, cine.geometry), np.array([frame.areas_px[LV] for frame in frames])
    found = np.flatnonzero(np.count_nonzero(areas, axis=1) >= min(2, len(stack)))
    if len(found) < len(frames) / 2:
        return "no left ventricle was found"
    volumes = areas[found].sum(1)
    largest, smallest = found[volumes.argmax()], found[volumes.argmin()]
    # The median, so that a few frames that the model got wrong do not condemn the cine.
    in_rings = np.median([_share_in_rings(frames[index]) for index in found])
    has_rv = frames[largest].areas_px[RV].sum() > _RV_SHARE * frames[largest].left_px.sum()
    if in_rings < (_IN_RINGS if has_rv else _IN_RINGS_WITHOUT_RV):
        return "no left ventricle with a ring of muscle was found"
    if ovality(max(frames, key=lambda frame: frame.left_px.sum()), stack) > OVAL:
        return "the left ventricle is oblong, as in a long-axis view"
    change = np.nan_to_num(abs(cine.pixels[largest].astype(np.float32) - cine.pixels[smallest]), posinf=0)
    heart = labels[largest] > 0
    if not heart.all() and change[heart].mean() < _MOTION_RATIO * change[~heart].mean():
        return "no beating left ventricle was found"
    return None


def _share_in_rings(frame: FrameSummary) -> float:
    return float(np.average(frame.walled_px >= _CLOSED_RING * frame.border_px, weights=frame.areas_px[LV]))
