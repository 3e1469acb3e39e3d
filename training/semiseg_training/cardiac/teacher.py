"""Self-training: the averaged network labels whole unlabelled stacks, as it would for a user.

Unlike a teacher that sees one crop, it finds the heart, removes islands, and can tell which slices look wrong.
"""

import copy
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from semiseg.cardiac.frame import MIN_WALL_SHARE, summarise_frame
from semiseg.cardiac.labels import LV, RV
from semiseg.cardiac.model import CardiacModel, Preprocessing
from semiseg.cardiac.segment import segment
from semiseg.device import Device
from semiseg.errors import SemiSegError
from semiseg.imaging.geometry import Array
from semiseg.networks.sas_unetpp import SASUNetPlusPlus
from semiseg_training.cardiac.cache import Cache, Entry, centre_of
from semiseg_training.cardiac.stream import Stream
from semiseg_training.scores import dice

Lesson = tuple[Entry, int, int, Array]  # a frame's slice, and its labels

ROUND_STEPS = 64
_CLOSED_WALL = 0.9
_RV_DIP = 0.6  # of the smaller of its largest areas above and below
_CAVITY_DICE = 0.75
_POSES: tuple[tuple[tuple[int, ...], bool], ...] = (  # the axes to flip, and whether to transpose
    *(((), False), ((-2, -1), False), ((-1,), True), ((-2,), True)),  # turns
    *(((), True), ((-2, -1), True), ((-1,), False), ((-2,), False)),  # mirror images
)


class _Posed(CardiacModel):
    """Sees the slices turned or mirrored, or a mistake would come back the same each time."""

    pose = 0

    def logits(self, images: Tensor) -> Tensor:
        flips, transposed = _POSES[self.pose]
        flipped = images.flip(flips)
        logits = super().logits((flipped.mT if transposed else flipped).contiguous())
        return (logits.mT if transposed else logits).flip(flips)


class Teacher(nn.Module):
    """A round's lessons follow from its weights and its first step, so a checkpoint holds no patient's labels."""

    def __init__(self, network: SASUNetPlusPlus, preprocessing: Preprocessing, device: Device) -> None:
        super().__init__()
        self.network, self.preprocessing, self.device = copy.deepcopy(network), preprocessing, device
        self.round = nn.Buffer(torch.tensor(-ROUND_STEPS))
        self._lessons: list[Lesson] | None = None

    def lessons(
        self, step: int, average: nn.Module, cache: Cache, stream: Stream, count: int, seed: int
    ) -> list[Lesson]:
        """About `count` slices; fewer while the network labels few well."""
        if step >= self.round + ROUND_STEPS:
            self.network.load_state_dict(average.state_dict())
            self.round.fill_(step)
            self._lessons = None
        if self._lessons is None:
            random, self._lessons, seen = np.random.default_rng([int(self.round), seed, 0, 1]), [], 0
            model = _Posed(self.network, self.preprocessing, self.device, "teacher")
            while len(self._lessons) < count and seen < 2 * count:
                entry, frame, _ = stream[int(random.integers(len(stream)))]
                seen += entry.slices
                model.pose = int(random.integers(len(_POSES)))
                with suppress(SemiSegError):  # a blank frame
                    self._lessons += _label(model, cache, entry, frame)
        return self._lessons


def _label(model: CardiacModel, cache: Cache, entry: Entry, frame: int) -> list[Lesson]:
    labels = segment(cache.cine(entry, [frame]), model).pixels[0]
    if entry.cavity_only:
        overlap = dice(labels == LV.value, cache.labels(entry, frame) == LV.value)
        trusted = [0] if labels.any() and overlap > _CAVITY_DICE else []
    else:
        trusted = plausible_slices(labels)
    centred = replace(entry, centre_px=centre_of(labels))
    return [(centred, frame, index, labels[index]) for index in trusted]


def plausible_slices(labels: Array) -> list[int]:
    """Those of a (slice, row, column) stack that hold the LV's cavity, without a fault that no heart has.

    Its narrower end is left out too: there and beyond it, a young network misses the RV and the wall.
    """
    summary = summarise_frame(labels)
    cavity, right = summary.areas_px[LV], summary.areas_px[RV]
    found = np.flatnonzero(cavity)
    if not len(found) or not summary.has_rv:
        return []
    places, (apex, base) = np.arange(len(labels)), sorted(found[[0, -1]], key=lambda index: cavity[index])
    closed = summary.walled_px >= np.where(places == base, MIN_WALL_SHARE, _CLOSED_WALL) * summary.border_px
    single = np.array([ndimage.label(one == LV.value)[1] for one in summary.labels]) == 1
    around = np.minimum(np.maximum.accumulate(right), np.maximum.accumulate(right[::-1])[::-1])
    return np.flatnonzero(closed & single & (right >= _RV_DIP * around) & (places != apex)).tolist()
