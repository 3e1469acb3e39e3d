"""Lesion metrics, by the rules in docs/lesions.md. Needs only numpy and scipy."""

import math
from dataclasses import dataclass

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.faults import Fault, Metrics, told
from semiseg.imaging.geometry import Array
from semiseg.imaging.photo import check_calibration
from semiseg.lesion.labels import FINDINGS
from semiseg.lesion.outline import trace
from semiseg.lesion.shape import asymmetry, centroid_px, diameters_px
from semiseg.notice import NOTICE

MAX_LISTED = 20


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What goes into the metrics besides the mask."""

    model: str = ""
    finding: str
    mm_per_pixel: float | None = None
    edited: bool = False  # since the model drew the mask

    def __post_init__(self) -> None:
        if self.finding not in FINDINGS:
            raise SemiSegError(f"a finding is {' or '.join(FINDINGS)}, got {self.finding!r}")
        check_calibration(self.mm_per_pixel)


def measure(mask: Array, reading: Reading) -> Metrics:
    """The content of metrics.json. Area and perimeter are totals; the other flat values are the largest lesion's."""
    if mask.ndim != 2:
        raise SemiSegError(f"a mask is (row, column), got {mask.shape}")
    mask, scale = mask.astype(bool, copy=False), reading.mm_per_pixel
    areas, perimeters, lesions = _lesions(mask, scale) if mask.any() else (np.zeros(0), np.zeros(0), [])
    largest = lesions[0] if lesions else _sizes(scale, longest_diameter=None, perpendicular_diameter=None)
    faults = []
    if not lesions:
        faults.append(Fault("no_lesion", f"No {FINDINGS[reading.finding].name.lower()} was found"))
    if mask[[0, -1]].any() or mask[:, [0, -1]].any():
        faults.append(Fault("cut_off", "A lesion reaches the picture's edge, so only its visible part is measured"))
    if len(areas) > MAX_LISTED:
        faults.append(Fault("many_lesions", f"Of {len(areas)} separate parts, the largest {MAX_LISTED} are listed"))
    return {
        "lesion_count": len(areas),
        **_area(int(areas.sum()), scale),
        **_sizes(scale, perimeter=float(perimeters.sum())),
        **{key: value for key, value in largest.items() if "diameter" in key},
        "asymmetry": largest.get("asymmetry"),
        "compactness": largest.get("compactness"),
        "mm_per_pixel": scale,
        "width_px": mask.shape[1],
        "height_px": mask.shape[0],
        "finding": reading.finding,
        "lesions": lesions,
        **told(faults),
        "model": reading.model or None,
        "edited": reading.edited,
        "notice": NOTICE,
    }


def _lesions(mask: Array, scale: float | None) -> tuple[Array, Array, list[Metrics]]:
    """Every lesion's area and perimeter, and the largest ones in full, by falling area."""
    outlines = trace(mask)
    areas, perimeters, listed = outlines.areas_px, outlines.perimeters_px, []
    for index in np.argsort(-areas, kind="stable")[:MAX_LISTED]:
        runs, points = outlines.runs[outlines.run_lesions == index], outlines.points[outlines.point_lesions == index]
        area, perimeter = int(areas[index]), float(perimeters[index])
        longest, perpendicular = diameters_px(points)
        row, column = centroid_px(runs)
        listed.append(
            {
                **_area(area, scale),
                **_sizes(scale, perimeter=perimeter, longest_diameter=longest, perpendicular_diameter=perpendicular),
                "asymmetry": round(asymmetry(runs), 3),
                "compactness": round(4 * math.pi * area / perimeter**2, 3),
                "centre_x_px": round(column, 1),
                "centre_y_px": round(row, 1),
                "cut_off": bool(points.min() < 0 or (points + 1 > mask.shape).any()),
            }
        )
    return areas, perimeters, listed


def _area(area_px: int, scale: float | None) -> Metrics:
    return {"area_px": area_px, "area_mm2": scale and _rounded(area_px * scale**2)}


def _sizes(scale: float | None, **lengths_px: float | None) -> Metrics:
    return {
        f"{name}_{unit}": None if length is None or factor is None else _rounded(length * factor)
        for name, length in lengths_px.items()
        for unit, factor in (("px", 1), ("mm", scale))
    }


def _rounded(value: float) -> float:
    """By significant digits: a fixed number of decimals would make a small lesion 0 mm²."""
    return float(f"{value:.6g}")
