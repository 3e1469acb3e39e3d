"""Telling a short-axis cine from other input. A network draws a ventricle on almost anything, so its word is tested."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from semiseg.cardiac.frame import FrameSummary
from semiseg.cardiac.labels import LV, STRUCTURES
from semiseg.cardiac.stack import Stack
from semiseg.cardiac.stack_checks import OVAL, ovality
from semiseg.errors import SemiSegError
from semiseg.faults import Fault, slice_names
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array

_CLOSED_RING = 0.9  # of a slice's LV border
# Each limit has a stricter second value, for an LV that is oblong or has no RV. A real heart can be either.
_IN_RINGS = (0.6, 0.8)  # of the LV's volume; ACDC's training labels have over 0.9
_MOTION_RATIO = (1.3, 2.5)  # of the change in the heart to that around it
_NOISE_MM = 7.0
_STUBBY, _IN_RINGS_IF_STUBBY = 0.85, 0.9  # length over width; across a long-axis stack the LV is about 0.65


def check_short_axis(cine: Cine, labels: Array, frames: Sequence[FrameSummary]) -> None:
    """`labels` are a model's, and `frames` their summaries."""
    if doubt := _doubt(cine, labels, frames):
        raise SemiSegError(f"{doubt}; is this a short-axis cine of the heart?")


def view_faults(frames: Sequence[FrameSummary], stack: Stack) -> Iterator[Fault]:
    """For a model's labels that nobody has looked at: what is too doubtful to measure, but may be a real heart."""
    found = tuple(index for index, frame in enumerate(frames) if frame.areas_px[LV].any())
    if not found or len(stack) == 1:
        return
    fullest = max(frames, key=lambda frame: frame.left_px.sum())
    widest, (length, width) = int(fullest.left_px.argmax()), stack.lv_size_mm(fullest)
    where = slice_names([widest], len(stack))
    if not any(frame.has_rv for frame in frames):
        text = f"The LV in {where} has no RV beside it; it may be another organ"
        yield Fault("no_rv_found", text, STRUCTURES, (widest,), found)
    elif length < _STUBBY * width and _in_rings([frames[index] for index in found]) < _IN_RINGS_IF_STUBBY:
        text = f"This may be no short-axis view: the LV is open, and wider in {where} than it is long"
        yield Fault("not_short_axis", text, STRUCTURES, (widest,), found)


def _doubt(cine: Cine, labels: Array, frames: Sequence[FrameSummary]) -> str | None:
    stack, areas = Stack.of(frames, cine.geometry), np.array([frame.areas_px[LV] for frame in frames])
    found = np.flatnonzero(np.count_nonzero(areas, axis=1) >= min(2, len(stack))).tolist()
    if len(found) < len(frames) / 2:
        return "no left ventricle was found"
    volumes = areas[found].sum(1)
    largest, smallest = found[volumes.argmax()], found[volumes.argmin()]
    oblong = ovality(frames[largest], stack) > OVAL
    strict = oblong or not frames[largest].has_rv
    if _in_rings([frames[index] for index in found]) < _IN_RINGS[strict]:
        ringless = "no left ventricle with a ring of muscle was found"
        return "the left ventricle is oblong and open, as in a long-axis view" if oblong else ringless
    change = np.nan_to_num(cine.pixels[largest].astype(np.float32) - cine.pixels[smallest], posinf=0, neginf=0)
    # Noise changes everywhere alike, and would hide the beat of a poor scan.
    sizes = [1, *(max(1, round(_NOISE_MM / spacing)) for spacing in cine.geometry.pixel_spacing_mm)]
    change, heart = abs(ndimage.uniform_filter(change, sizes)), labels[largest] > 0
    if not heart.all() and change[heart].mean() < _MOTION_RATIO[strict] * change[~heart].mean():
        return "no beating left ventricle was found"
    return None


def _in_rings(frames: Sequence[FrameSummary]) -> float:
    """The share of the LV in closed rings: a median, so that a few wrong frames do not condemn the cine."""
    shares = [np.average(f.walled_px >= _CLOSED_RING * f.border_px, weights=f.areas_px[LV]) for f in frames]
    return float(np.median(shares))
