"""The wall of one frame, measured along rays from the centre of the cavity in each slice."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import ndimage

from semiseg.cardiac.frame import FrameSummary
from semiseg.cardiac.labels import LV, MYOCARDIUM, RV
from semiseg.imaging.geometry import Array, Geometry

RAYS = 120  # a multiple of four, so that a flipped or transposed image has the same rays
ANGLES = (np.arange(RAYS) + 0.5) * 2 * np.pi / RAYS
_RV_REACH_MM = 3.0  # beyond the wall
_NO_WALL_PX = 0.25


@dataclass(frozen=True, eq=False)
class Rays:
    """The arrays are (slice, ray)."""

    thickness_mm: Array  # NaN where the slice has no cavity or the ray meets no wall
    septal: Array  # whether the RV lies just beyond the wall


def plane_axes(geometry: Geometry) -> Array:
    """Two perpendicular unit vectors in the slice, as columns. Angles run from the first towards the second."""
    return np.asarray(np.linalg.qr(geometry.affine[:3, :2])[0])


@lru_cache(maxsize=2)  # ED and ES: an edit changes one of them at most
def cast_rays(frame: FrameSummary, geometry: Geometry) -> Rays:
    to_mm = plane_axes(geometry).T @ geometry.affine[:3, 1::-1]  # from (row, column)
    directions = np.linalg.solve(to_mm, np.stack([np.cos(ANGLES), np.sin(ANGLES)]))
    pixel_mm = min(geometry.pixel_spacing_mm)
    step_mm, reach_mm = pixel_mm / 2, np.clip(_RV_REACH_MM, 1.5 * pixel_mm, 10 * pixel_mm)
    thickness, septal = np.full((len(frame.labels), RAYS), np.nan), np.zeros((len(frame.labels), RAYS), bool)
    for index in np.flatnonzero(frame.areas_px[LV] * frame.areas_px[MYOCARDIUM]):
        labels = frame.labels[index]
        wall, centre = labels == MYOCARDIUM.value, np.argwhere(labels == LV.value).mean(0)
        farthest_mm = np.linalg.norm((np.argwhere(wall) - centre) @ to_mm.T, axis=1).max()
        radii = np.arange(step_mm / 2, farthest_mm + max(geometry.pixel_spacing_mm), step_mm)
        points = centre[:, None, None] + directions[:, :, None] * radii
        # Summing the interpolated mask places both borders to a fraction of a pixel.
        shares = ndimage.map_coordinates(wall, points, float, order=1, mode="grid-constant")
        found = shares.sum(1) * step_mm
        met = found > _NO_WALL_PX * pixel_mm
        thickness[index, met] = found[met]
        outer = shares @ radii / np.maximum(shares.sum(1), 1e-9) + found / 2
        beyond = centre[:, None, None] + directions[:, :, None] * (outer[:, None] + np.linspace(0, reach_mm, 5))
        septal[index] = met & (ndimage.map_coordinates(labels, beyond, order=0) == RV.value).any(1)
    return Rays(thickness, septal)
