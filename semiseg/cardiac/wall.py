"""Wall thickness and thickening in the 16 AHA segments (Cerqueira et al., Circulation 105(4), 2002)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semiseg.cardiac.curves import Curves
from semiseg.cardiac.frame import FrameSummary
from semiseg.cardiac.labels import LV, MYOCARDIUM, RV
from semiseg.cardiac.rays import ANGLES, RAYS, Rays, cast_rays, plane_axes
from semiseg.cardiac.stack import Stack
from semiseg.imaging.geometry import Array


@dataclass(frozen=True)
class Segment:
    """Its degrees are the bull's-eye's: from the middle of the septum, through the anterior wall."""

    name: str
    level: int  # 0 basal, 1 mid, 2 apical
    start_degrees: int
    width_degrees: int


_SIXTHS = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
SEGMENTS = (
    *(
        Segment(f"{name} {side}", level, 60 - 60 * index, 60)
        for level, name in enumerate(("basal", "mid"))
        for index, side in enumerate(_SIXTHS)
    ),
    *(
        Segment(f"apical {side}", 2, 45 - 90 * index, 90)
        for index, side in enumerate(("anterior", "septal", "inferior", "lateral"))
    ),
)
_CLOSED_SHARE = 0.9  # of a ring's or a segment's rays, which must meet the wall
_SEPTUM_DEGREES = (40, 220)
_ANTERIOR_WALL = np.array([0, -1, 2]) / np.sqrt(5)  # in LPS it faces the head, and less the chest
_FRONT, _APEX = (0, -1, 0), (0, -1, -1)  # the RV lies in front of the LV, and the apex points forward and down
_CLEARLY_ANTERIOR, _OBLIQUE = 0.3, 0.99  # cosines


def wall_metrics(frames: Sequence[FrameSummary], curves: Curves, ed: int | None, es: int | None) -> dict[str, Any]:
    """Lists in the segments' order, with NaN for what is unknown."""
    stack, trusted = curves.stack, curves.trusted_ml
    thickness, named = np.full((2, len(SEGMENTS)), np.nan), False
    sound = np.isfinite(trusted[LV] + trusted[MYOCARDIUM])
    if ed is not None and sound[ed] and frames[ed].areas_px[RV].any():
        apex = stack.holding(frames[ed].areas_px[LV])[-1]
        rays = [cast_rays(frames[frame], stack.geometry) for frame in (ed, es) if frame is not None and sound[frame]]
        levels = [_levels(phase, stack, apex) for phase in rays]
        if septum := _septum(rays[0], levels[0]):
            thickness, named = _oriented(rays, levels, *septum, stack)
    return {
        "wall_segment_names": [segment.name if named else None for segment in SEGMENTS],
        "wall_thickness_ed_mm": thickness[0].tolist(),
        "wall_thickness_es_mm": thickness[1].tolist(),
        "wall_thickening_percent": (100 * (thickness[1] / thickness[0] - 1)).tolist(),
    }


def _levels(rays: Rays, stack: Stack, apex: int) -> Array:
    """(level, slice): the millimetres of each slice in each third, from the first closed ring to the apex.

    The base descends in systole and the apex stays, so the thirds follow the tissue.
    """
    met = np.isfinite(rays.thickness_mm).mean(1)
    order, closed = stack.from_base.tolist(), stack.holding(met >= _CLOSED_SHARE)
    levels = np.zeros((3, len(stack)))
    if len(closed) >= 3 and (slices := order[order.index(closed[0]) : order.index(apex) + 1]):
        edges = np.cumsum([0, *stack.depths_mm[slices]])
        levels[:, slices] = _overlaps(np.linspace(0, edges[-1], 4), edges) * (met[slices] > 0)
    return levels


def _overlaps(outer_edges: Array, inner_edges: Array) -> Array:
    ends, starts = (
        np.minimum.outer(outer_edges[1:], inner_edges[1:]),
        np.maximum.outer(outer_edges[:-1], inner_edges[:-1]),
    )
    return np.asarray((ends - starts).clip(0))


def _septum(rays: Rays, levels: Array) -> tuple[float, float] | None:
    """The angle midway between the RV's insertion points, and from there to either: medians of the upper slices."""
    contact = rays.septal[(levels[:2].sum(0) > levels[2]) & rays.septal.any(1)]
    if not len(contact):
        return None
    towards = np.angle((contact * np.exp(1j * ANGLES)).sum())
    offsets = np.where(contact, _wrapped(ANGLES - towards), np.nan)
    first, last = np.median(np.nanmin(offsets, 1)), np.median(np.nanmax(offsets, 1))
    width = last - first + 2 * np.pi / RAYS
    if not _SEPTUM_DEGREES[0] <= np.degrees(width) <= _SEPTUM_DEGREES[1]:
        return None
    return float(towards + (first + last) / 2), float(width / 2)


def _wrapped(angles: Array) -> Array:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def _oriented(rays: list[Rays], levels: list[Array], middle: float, half: float, stack: Stack) -> tuple[Array, bool]:
    """The thickness at ED and ES, and whether the header says which insertion point is the anterior one."""
    sides = np.full((2, 2, len(SEGMENTS)), np.nan)  # with the anterior wall at larger angles, then at smaller
    for side, sign in enumerate((1, -1)):
        sectors = _sectors(sign * _wrapped(ANGLES - middle), half)
        for phase, (cast, thirds) in enumerate(zip(rays, levels, strict=True)):
            sides[side, phase] = _means(cast.thickness_mm, thirds, sectors)
    septum, beside = (plane_axes(stack.geometry) @ [np.cos(at), np.sin(at)] for at in (middle, middle + np.pi / 2))
    facing = beside @ _ANTERIOR_WALL
    if stack.geometry.oriented and _lies_as_a_heart(septum, stack) and abs(facing) >= _CLEARLY_ANTERIOR:
        return sides[int(facing < 0)], True
    # The labels alone decide, so that every way to store them gives one result: the thicker half goes on top.
    upper = [0 <= segment.start_degrees % 360 <= 180 - segment.width_degrees for segment in SEGMENTS]
    return sides[np.nansum(sides[:, 0, upper], 1).argmax()], False


def _lies_as_a_heart(septum: Array, stack: Stack) -> bool:
    """A converter may flip the pixels and keep the header, or make up an axial one. Dextrocardia passes."""
    geometry = stack.geometry
    base, apex = geometry.slice_positions_mm[stack.from_base[[0, -1]]]
    downwards = geometry.normal * np.sign(apex - base)
    return bool(abs(downwards).max() < _OBLIQUE and downwards @ _APEX > 0 and septum @ _FRONT > 0)


def _sectors(offsets: Array, half_septum: float) -> Array:
    """(segment, ray): each ray's weight. The insertion points lie at 60 degrees either side on the bull's-eye."""
    ray = np.pi / RAYS  # half of its width
    weights = []
    for segment in SEGMENTS:
        ends = np.array([0, segment.width_degrees]) + segment.start_degrees
        turns, within = np.divmod(ends + 180, 360)
        start, end = 2 * np.pi * turns + np.interp(
            within, (0, 120, 240, 360), (-np.pi, -half_septum, half_septum, np.pi)
        )
        beside = abs(_wrapped(offsets - (start + end) / 2))
        weights.append(((end - start) / 2 + ray - beside).clip(0, 2 * ray))
    return np.array(weights)


def _means(thickness_mm: Array, levels: Array, sectors: Array) -> Array:
    weights = levels[[segment.level for segment in SEGMENTS], :, None] * sectors[:, None]
    met = (weights * np.isfinite(thickness_mm)).sum((1, 2))
    # Leaving out a stretch without wall would hide the very thinning that is looked for.
    enough = met > _CLOSED_SHARE * weights.sum((1, 2))
    return np.asarray((weights * np.nan_to_num(thickness_mm)).sum((1, 2)) / np.where(enough, met, np.nan))
