"""Lining up the heartbeats of slices, which were acquired one after the other."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Note
from semiseg.imaging.dicom.image import Image
from semiseg.imaging.dicom.slices import Slice
from semiseg.imaging.dicom.stacks import Stack
from semiseg.imaging.geometry import Array

_SAME_STEP = 0.02
_SKIP = 1.75  # of the usual step


def slice_name(stack: Stack, index: int) -> str:
    return f"slice {index + 1} of {len(stack.slices)} (series {stack.slices[index].first.series.number})"


def lined_up(stack: Stack) -> tuple[list[Sequence[Image]], list[Note]]:
    """The same number of images for each slice. No image is made up: a slice that lacks one is refused."""
    slices = stack.slices
    for index, item in enumerate(slices):
        if item.fault:
            raise SemiSegError(f"{slice_name(stack, index)} {item.fault}")
    if len({(len(item.images), tuple(_skipped(item))) for item in slices}) == 1:
        return [item.images for item in slices], _common_gaps(slices[0])
    if not all(item.times_ms and len(item.images) == item.first.phases for item in slices):
        raise SemiSegError(_what_is_missing(stack))
    counts, steps = [len(item.images) for item in slices], [item.step_ms for item in slices]
    text = f"The slices have {min(counts)} to {max(counts)} frames"
    if np.ptp(steps) <= _SAME_STEP * min(steps):  # prospective gating: a longer beat only adds frames at its end
        note = "uneven_phases", f"{text}; the first {min(counts)} of each were used."
        return [item.images[: min(counts)] for item in slices], [note]
    usual = next(item for item in slices if len(item.images) == stack.frames or item is slices[-1])
    note = "uneven_phases", f"{text}; the nearest to each of {len(usual.images)} phases was used."
    return [in_phase(item, usual, usual.images) for item in slices], [note]


def in_phase(item: Slice, model: Slice, images: Sequence[Image]) -> Sequence[Image]:
    """For each of the model's `images`, the image of `item` that is nearest to it in the heartbeat."""
    wanted = [model.images.index(image) for image in images]
    apart = np.abs(_shares(model)[wanted, None] - _shares(item)) % 1
    return [item.images[index] for index in np.minimum(apart, 1 - apart).argmin(1)]


def _shares(item: Slice) -> Array:
    """How far into the beat each image is."""
    if not item.times_ms:
        return np.arange(len(item.images)) / len(item.images)
    span = item.times_ms[-1] - item.times_ms[0] + item.step_ms
    return np.asarray(np.array(item.times_ms) / (max(span, item.first.interval_ms or 0) or np.inf))


def _skipped(item: Slice) -> list[int]:
    """The phases, from 0, that its trigger times jump over."""
    if not item.times_ms or not item.step_ms:
        return []
    skipped: list[int] = []
    for index, (before, after) in enumerate(pairwise(item.times_ms), 1):
        if after - before >= _SKIP * item.step_ms:
            start = index + len(skipped)
            skipped += range(start, start + min(round((after - before) / item.step_ms), 100) - 1)
    return skipped


def _common_gaps(item: Slice) -> list[Note]:
    have, stated = len(item.images), item.first.phases or 0
    if skipped := _skipped(item):
        return [("missing_phase", f"Every slice lacks {_phases(skipped)}, so the true ED or ES may be missing.")]
    if have < stated:
        return [("missing_phase", f"The slices have {have} of their {stated} phases, so ED or ES may be missing.")]
    return []


def _what_is_missing(stack: Stack) -> str:
    full = stack.frames
    index, item = min(enumerate(stack.slices), key=lambda pair: (len(pair[1].images), -len(_skipped(pair[1]))))
    if len(item.images) == full and not _skipped(item):
        index, item = max(enumerate(stack.slices), key=lambda pair: len(pair[1].images))
        return f"{slice_name(stack, index)} has {len(item.images)} frames and the others have {full}"
    missing = _skipped(item)
    if item.times_ms:
        model = next(other for other in stack.slices if len(other.images) >= full or other is stack.slices[-1])
        late = item.times_ms[0] - (model.times_ms or [0])[0]
        lead = max(0, min(round(late / (model.step_ms or np.inf)), full - len(item.images) - len(missing)))
        missing = [*range(lead), *(phase + lead for phase in missing)]
        if len(item.images) == 2 and model.step_ms:  # its one step says nothing of the usual one
            missing += range(lead + 1, lead + round(item.step_ms / model.step_ms))
        missing += range(len(item.images) + len(missing), full)
    which = _phases(missing) if missing else "a phase"
    return f"{slice_name(stack, index)} lacks {which}: it has {len(item.images)} frames and others have {full}"


def _phases(indices: Sequence[int]) -> str:
    return f"frame{'s' if len(indices) > 1 else ''} {', '.join(map(str, indices))}"
