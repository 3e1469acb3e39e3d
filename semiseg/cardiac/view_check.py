"""Telling a short-axis cine from other input. A network draws a ventricle on almost anything, so its word is tested."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from semiseg.cardiac.frame import FrameSummary
from semiseg.cardiac.labels import LV
from semiseg.cardiac.stack import Stack
from semiseg.cardiac.stack_checks import OVAL, ovality
from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array

_CLOSED_RING = 0.9  # of a slice's LV border
# Each limit has a stricter second value, for an LV that is oblong or has no RV. A real heart can be either.
_IN_RINGS = (0.6, 0.8)  # of the LV's volume; ACDC's training labels have over 0.9
_MOTION_RATIO = (1.3, 2.5)  # of the change in the heart to that around it
_NOISE_MM = 7.0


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
    oblong = ovality(frames[largest], stack) > OVAL
    strict = oblong or not frames[largest].has_rv
    if in_rings < _IN_RINGS[strict]:
        ringless = "no left ventricle with a ring of muscle was found"
        return "the left ventricle is oblong and open, as in a long-axis view" if oblong else ringless
    change = np.nan_to_num(cine.pixels[largest].astype(np.float32) - cine.pixels[smallest], posinf=0, neginf=0)
    # Noise changes everywhere alike, and would hide the beat of a poor scan.
    sizes = [1, *(max(1, round(_NOISE_MM / spacing)) for spacing in cine.geometry.pixel_spacing_mm)]
    change, heart = abs(ndimage.uniform_filter(change, sizes)), labels[largest] > 0
    if not heart.all() and change[heart].mean() < _MOTION_RATIO[strict] * change[~heart].mean():
        return "no beating left ventricle was found"
    return None


def _share_in_rings(frame: FrameSummary) -> float:
    return float(np.average(frame.walled_px >= _CLOSED_RING * frame.border_px, weights=frame.areas_px[LV]))
