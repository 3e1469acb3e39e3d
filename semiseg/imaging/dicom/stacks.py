"""Parallel slices of one contrast, from one series or from several."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_high
from typing import Any

import numpy as np

from semiseg.imaging.dicom.image import Image
from semiseg.imaging.dicom.slices import SAME_PLACE_MM, Slice, by_grid, by_place, find_slices, grouped, normal_of
from semiseg.imaging.geometry import Array

_OVERLAP = 0.7  # of a slice's thickness: where too few slices give no gap, one this near shows the same tissue
_HALFWAY = 0.51  # of the gap between slices: a stack shifted by any amount covers the same heart
_REPEAT = 0.3  # of that gap: a slice farther from the others adds to them, and replaces none


@dataclass(frozen=True, eq=False)
class Stack:
    """`acquisitions` has, for each place along the normal, the slices acquired there."""

    acquisitions: Sequence[Sequence[Slice]]

    @cached_property
    def frames(self) -> int:
        return median_high(max(len(item.images) for item in place) for place in self.acquisitions)

    @cached_property
    def slices(self) -> list[Slice]:
        """A slice is repeated because the first was poor, so the last counts, unless it was broken off."""
        return [
            max(
                place,
                key=lambda item: (len(item.images) >= min(self.frames, item.first.phases or self.frames), item.order),
            )
            for place in self.acquisitions
        ]

    @property
    def first(self) -> Image:
        return self.slices[0].first

    @cached_property
    def normal(self) -> Array:
        return normal_of(self.first.grid)

    @cached_property
    def origins_mm(self) -> Array:
        return np.array([item.first.origin_mm for item in self.slices])

    @cached_property
    def series(self) -> tuple[int, ...]:
        return tuple(sorted({item.first.series.number for item in self.slices}))

    @cached_property
    def frames_of_reference(self) -> set[str]:
        return {item.frame_of_reference for item in self.slices} - {""}

    @cached_property
    def unfit(self) -> str:
        """Why it is no cine."""
        if self.first.contrast.unfit:
            return self.first.contrast.unfit
        if self.frames == 1:
            return "a still image"
        return "" if 2 * sum(item.beats for item in self.slices) > len(self.slices) else "not one heartbeat"


def find_stacks(images: Iterable[Image], *, chosen: bool = False) -> list[Stack]:
    """`chosen` is a person's word that the series belong together, even where they overlap."""
    stacks = []
    for alike in grouped(find_slices(images), lambda item: item.first.contrast):
        for parallel in by_grid(alike, lambda item: item.first.grid):
            normal = normal_of(parallel[0].first.grid)
            series = grouped(sorted(parallel, key=lambda item: item.order), lambda item: item.first.series.uid)
            # A still image or a perfusion in the cine's planes is no repeat of it.
            for kind in grouped(series, lambda slices: any(item.beats for item in slices)):
                parts = _merged([_Part.of(slices, normal) for slices in kind])
                # Only where there are rivals: a stack's own series, when named, must give that stack again.
                if chosen and len(parts) > 1:
                    parts = [_Part.of([item for slices in kind for item in slices], normal)]
                stacks += [Stack(part.acquisitions) for part in parts]
    return sorted(stacks, key=lambda stack: stack.series)


@dataclass(eq=False)
class _Part:
    """Slices that do not overlap, in the order of their places."""

    acquisitions: list[list[Slice]]
    places_mm: Array
    start: tuple[Any, ...]

    @classmethod
    def of(cls, slices: list[Slice], normal: Array) -> "_Part":
        acquisitions = by_place(slices, np.array([item.first.origin_mm for item in slices]) @ normal)
        places = np.array([place[0].first.origin_mm for place in acquisitions]) @ normal
        return cls(acquisitions, places, min(item.order for item in slices))

    def reach_mm(self, share: float) -> float:
        if len(self.places_mm) > 2:
            return share * float(np.median(np.diff(self.places_mm)))
        return max(_OVERLAP * (self.acquisitions[0][0].first.thickness_mm or 0), SAME_PLACE_MM)

    def matches(self, other: "_Part", share: float) -> Array:
        """For each of the other's slices, the index of the one within this share of a gap from it, or -1."""
        above = np.searchsorted(self.places_mm, other.places_mm).clip(max=len(self.places_mm) - 1)
        sides = np.array([(above - 1).clip(0), above])
        distances = np.abs(self.places_mm[sides] - other.places_mm)
        nearest = np.where(distances[0] <= distances[1], *sides)
        return np.where(distances.min(0) <= min(self.reach_mm(share), other.reach_mm(share)), nearest, -1)

    def continued_by(self, other: "_Part") -> bool:
        """A stack that is added to another often overlaps it by a slice or two."""
        shared = np.count_nonzero(self.matches(other, _HALFWAY) >= 0)
        return bool(2 * shared <= min(len(self.places_mm), len(other.places_mm)))

    def take(self, other: "_Part") -> None:
        places = self.places_mm.tolist()
        matches = self.matches(other, _REPEAT)
        for match, slices, place in zip(matches, other.acquisitions, other.places_mm, strict=True):
            if match < 0:
                self.acquisitions.append(slices)
                places.append(place)
            else:
                self.acquisitions[match] += slices
        order = np.argsort(places)
        self.acquisitions, self.places_mm = [self.acquisitions[index] for index in order], np.array(places)[order]


def _layers(parts: Iterable[_Part]) -> list[_Part]:
    """In the order of acquisition, each part joins the first layer that it continues."""
    layers: list[_Part] = []
    for part in sorted(parts, key=lambda part: part.start):
        if layer := next((layer for layer in layers if layer.continued_by(part)), None):
            layer.take(part)
        else:
            layers.append(part)
    return layers


def _merged(series: list[_Part]) -> list[_Part]:
    """Series that continue each other are one stack. A few slices over it are repeats; most of it is a rival."""
    # Series of one slice go together first: one by one, a second stack's would slip between the first's slices.
    singles = [part for part in series if len(part.places_mm) == 1]
    layers = _layers([part for part in series if len(part.places_mm) > 1] + _layers(singles))
    most = max(len(layer.places_mm) for layer in layers)
    rivals = [layer for layer in layers if len(layer.places_mm) > max(most / 2, 2)] or layers[:1]
    for layer in layers:
        if layer not in rivals:
            next((rival for rival in reversed(rivals) if rival.start < layer.start), rivals[0]).take(layer)
    return rivals
