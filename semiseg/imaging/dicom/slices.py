"""Images that show one plane through one heartbeat."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median_low
from typing import TypeVar

import numpy as np

from semiseg.imaging.cine import HEARTBEAT_MS
from semiseg.imaging.dicom.image import Grid, Image
from semiseg.imaging.geometry import Array

SAME_PLACE_MM = 0.3
_SAME_STEP_MM = 0.002
_CROWDED = 0.4  # of the mean step: two frames this close belong to different acquisitions

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Slice:
    """One acquisition of a plane. Its images are in the order of the heartbeat."""

    images: Sequence[Image]
    fault: str = ""  # why they could not be put in order

    @property
    def first(self) -> Image:
        return self.images[0]

    @cached_property
    def frame_of_reference(self) -> str:
        """Empty if unknown, as when an anonymiser gave each image one of its own."""
        uids = {image.frame_of_reference for image in self.images}
        return uids.pop() if len(uids) == 1 else ""

    @cached_property
    def times_ms(self) -> list[float] | None:
        times = [image.trigger_ms for image in self.images if image.trigger_ms is not None]
        return times if len(times) == len(self.images) and any(times) else None

    @cached_property
    def step_ms(self) -> float:
        return median_low(b - a for a, b in pairwise(self.times_ms)) if self.times_ms and len(self.images) > 1 else 0.0

    @cached_property
    def beats(self) -> bool:
        """Whether it may be a cine. Perfusion and maps repeat one phase, or run for many beats."""
        if len(self.images) < 2 or not self.times_ms:
            return len(self.images) > 1
        return HEARTBEAT_MS[0] <= max(self.times_ms) - min(self.times_ms) + self.step_ms <= HEARTBEAT_MS[1]

    @cached_property
    def order(self) -> tuple[object, ...]:
        """Sorts slices by when they were acquired."""
        first = self.first
        return first.acquired, first.series.number, first.acquisition, first.instance, first.uid


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def by_grid(items: Iterable[T], grid_of: Callable[[T], Grid]) -> Iterator[list[T]]:
    """Groups of one size, spacing and orientation, whatever the rounding."""
    for same_shape in grouped(items, lambda item: grid_of(item).shape):
        exact = sorted(grouped(same_shape, grid_of), key=lambda group: grid_of(group[0]))
        steps, free = np.array([grid_of(group[0]).steps_mm for group in exact]), np.ones(len(exact), bool)
        while free.any():
            near = free & (np.abs(steps - steps[free.argmax()]).max(1) <= _SAME_STEP_MM)
            free &= ~near
            yield [item for index in np.flatnonzero(near) for item in exact[index]]


def by_place(items: Sequence[T], places_mm: Array) -> list[list[T]]:
    """Groups at one place along a line, in its direction."""
    order = np.argsort(places_mm, kind="stable")
    cuts = np.flatnonzero(np.diff(places_mm[order]) > SAME_PLACE_MM) + 1
    return [[items[index] for index in part] for part in np.split(order, cuts)]


def normal_of(grid: Grid) -> Array:
    normal = np.cross(grid.steps_mm[:3], grid.steps_mm[3:])
    return np.asarray(normal / np.linalg.norm(normal))


def find_slices(images: Iterable[Image]) -> Iterator[Slice]:
    for series in grouped(images, lambda image: (image.series.uid, image.contrast)):
        for parallel in by_grid(series, lambda image: image.grid):
            places = np.array([image.origin_mm for image in parallel]) @ normal_of(parallel[0].grid)
            for plane in by_place(parallel, places):
                yield from _acquisitions(plane)


def _acquisitions(images: list[Image]) -> list[Slice]:
    """A plane's images: one slice, or several if it was acquired more than once."""
    images.sort(key=lambda image: (image.instance, image.uid))
    whole = _in_time(images)
    if not whole.fault or not whole.beats:
        return [whole]
    ways = (
        grouped(images, lambda image: image.acquisition),
        grouped(images, lambda image: image.acquired),
        _runs(images),
        grouped(images, lambda image: (image.interval_ms, image.origin_mm)),
    )
    for parts in ways:
        slices = [_in_time(part) for part in parts]
        longest = max(slices, key=lambda part: len(part.images))
        # More acquisitions than frames would be the phases, not the repeats.
        if not any(part.fault for part in slices) and longest.beats and len(slices) <= len(longest.images):
            return slices
    return [whole]


def _runs(images: list[Image]) -> list[list[Image]]:
    """Cut wherever the trigger time starts again."""
    runs = [[images[0]]]
    for previous, image in pairwise(images):
        if image.instance == previous.instance:
            return [images]
        if (image.trigger_ms or 0) <= (previous.trigger_ms or 0):
            runs.append([])
        runs[-1].append(image)
    return runs


def _in_time(images: list[Image]) -> Slice:
    images = sorted(images, key=lambda image: image.trigger_ms or 0)
    if len(images) == 1:
        return Slice(images)
    if np.ptp([image.origin_mm for image in images], axis=0).max() > 2 * SAME_PLACE_MM:
        return Slice(images, "has frames that lie in different places")
    if times := Slice(images).times_ms:
        steps = np.diff(times)
        crowded = steps.min() <= _CROWDED * steps.mean()
        return Slice(images, "has repeated trigger times, and nothing tells its acquisitions apart" if crowded else "")
    if any(image.trigger_ms for image in images):
        return Slice(images, "lacks some of its trigger times")
    if len({image.instance for image in images}) < len(images):
        return Slice(images, "has neither trigger times nor instance numbers to order its frames by")
    return Slice(images)
