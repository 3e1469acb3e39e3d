"""How the slices lie along the heart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from semiseg.cardiac.frame import FrameSummary
from semiseg.cardiac.labels import RV
from semiseg.imaging.geometry import Array, Geometry


@dataclass(frozen=True, eq=False)
class Stack:
    geometry: Geometry
    depths_mm: Array  # each slice reaches halfway to its neighbours, and as far again where it has none
    from_base: Array  # the slices' indices, the most basal first

    @classmethod
    def of(cls, frames: Sequence[FrameSummary], geometry: Geometry) -> Self:
        """No header says which end is the base: it is the end towards which the heart is wider."""
        gaps = geometry.slice_gaps_mm
        depths = np.convolve(np.pad(gaps, 1, "edge"), [0.5, 0.5], "valid") if len(gaps) else np.ones(1)
        # The RV counts only beside the LV: a model can take the fat beyond the apex for a large one.
        areas = np.sum([frame.left_px + np.minimum(frame.areas_px[RV], frame.left_px) for frame in frames], axis=0)
        order = np.arange(len(depths))
        # Weighting by the square leans towards the wide end, and a stray pixel at either end counts for nothing.
        if areas.any() and np.average(order, weights=areas**2.0) > np.average(order, weights=areas**0.5):
            order = order[::-1]
        return cls(geometry, depths, order)

    def __len__(self) -> int:
        return len(self.depths_mm)

    @property
    def ml_per_px(self) -> Array:
        return self.depths_mm * self.geometry.pixel_area_mm2 / 1000

    def holding(self, areas_px: Array) -> Array:
        """The slices with any area, the most basal first."""
        return np.asarray(self.from_base[areas_px[self.from_base] > 0])

    def lv_size_mm(self, frame: FrameSummary) -> tuple[float, float]:
        """The length and the greatest width of the LV with its wall."""
        width = 2 * np.sqrt(frame.left_px.max() * self.geometry.pixel_area_mm2 / np.pi)
        return float(self.depths_mm[frame.left_px > 0].sum()), float(width)


def bridged(areas: Array) -> Array:
    """With the empty slices between labelled ones interpolated."""
    present = np.flatnonzero(areas)
    return np.asarray(np.interp(np.arange(len(areas)), present, areas[present], 0, 0)) if len(present) else areas
