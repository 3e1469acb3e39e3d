"""What the store needs to know of a task's images and labels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.geometry import Array
from semiseg_training.store.records import Box

Facts = dict[str, Any]  # case.json
Turn = Callable[[Array], Array]


@dataclass(frozen=True)
class Match:
    """How an image that the dataset already holds lies on the stored one."""

    frames: list[int | None]  # each one's number in the stored case
    turn: Turn | None  # brings a frame's labels to the stored grid; None if the sizes differ


class Kind(Protocol):
    """Here labels always have a first axis of frames, a photograph's too."""

    @property
    def image_type(self) -> type[Any]: ...

    def facts(self, image: Any, keyed: Callable[[bytes], str]) -> Facts:
        """All that is stored beside the pixels. It has `shape`, that of the labels, and `digests`, one a frame."""

    def match(self, image: Any, facts: Facts, folder: Path, stored: Facts) -> Match | None: ...

    def hidden(self, image: Any, mask: Array) -> Any:
        """The image, blank wherever a mask of one frame's shape is set."""

    def write_image(self, folder: Path, image: Any) -> None: ...

    def read_image(self, folder: Path, facts: Facts) -> Any: ...

    def framed(self, labels: Array) -> Array:
        """From the engine's form of labels. Refuses values that are no labels."""

    def unframed(self, labels: Array) -> Array: ...

    def check(self, labels: Array, frames: Sequence[int]) -> list[str]:
        """Refuses what cannot be right, and returns what a person must confirm."""

    def write_labels(self, folder: Path, frame: int, labels: Array, facts: Facts) -> None: ...

    def read_labels(self, folder: Path, frame: int, facts: Facts) -> Array | None:
        """None if the folder has no file for that frame."""


def turns(axes: int) -> Iterator[Turn]:
    """Every flip of the first `axes` axes, with and without the last two of them swapped. The identity is first."""
    for swap, *steps in product((False, True), *[(1, -1)] * axes):

        def turn(array: Array, swap: int = swap, steps: Sequence[int] = steps) -> Array:
            flipped = array[tuple(slice(None, None, step) for step in steps)]
            return flipped.swapaxes(axes - 2, axes - 1) if swap else flipped

        yield turn


def box_mask(boxes: Sequence[Box], shape: Sequence[int]) -> Array:
    """The boxes, on every slice of one frame."""
    mask = np.zeros(shape, bool)
    for box in boxes:
        left, top, right, bottom = (max(0, int(edge)) for edge in box)
        if not mask[..., top:bottom, left:right].size:
            raise SemiSegError(f"the box {box} covers nothing of the image's {shape[-1]} x {shape[-2]} pixels")
        mask[..., top:bottom, left:right] = True
    return mask
