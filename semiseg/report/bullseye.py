"""Bull's-eye plots of the 16 segments, as SVG."""

import math
from collections.abc import Iterator

import numpy as np

from semiseg.cardiac.wall import SEGMENTS
from semiseg.faults import Metrics
from semiseg.report import svg
from semiseg.report.table import UNKNOWN

PLOTS = {  # key: title, decimals, the top of the scale. The scales are fixed, so that two reports can be compared.
    "wall_thickness_ed_mm": ("Thickness at ED (mm)", 1, 20),
    "wall_thickness_es_mm": ("Thickness at ES (mm)", 1, 20),
    "wall_thickening_percent": ("Thickening (%)", 0, 100),
}
_SIZE = 270, 300
_CENTRE = 135, 148
_RADII = (110, 79, 48, 14)
# One hue from light to dark: it survives a grey printer, and no colour reads as "normal".
_SCALE = np.array([(247, 251, 255), (158, 202, 225), (49, 130, 189), (8, 48, 107)])


def bullseyes(metrics: Metrics) -> dict[str, str]:
    """Each plot that has a value, by its title. `bullseye_caption` explains them, or says why there are none."""
    known = (key for key in PLOTS if any(value is not None for value in metrics[key]))
    return {PLOTS[key][0]: bullseye(metrics, key) for key in known}


def bullseye(metrics: Metrics, key: str) -> str:
    """`key` is one of `PLOTS`. The base is outside and the septum on the left."""
    title, decimals, top = PLOTS[key]
    parts = [svg.text((_CENTRE[0], 9), title, size=14), svg.dot(_CENTRE, svg.PALE, _RADII[0] + 1.5)]
    for segment, value in zip(SEGMENTS, metrics[key], strict=True):
        outer, inner = _RADII[segment.level : segment.level + 2]
        arc = segment.start_degrees + np.linspace(0, segment.width_degrees, 13)
        outline = [_at(outer, degrees) for degrees in arc] + [_at(inner, degrees) for degrees in arc[::-1]]
        parts.append(svg.area(outline, svg.PALE if value is None else _colour(value / top), outlined=True))
        ink = svg.WHITE if value is not None and value / top > 0.6 else svg.INK
        words = UNKNOWN if value is None else f"{value:z.{decimals}f}"
        parts.append(svg.text(_at((outer + inner) / 2, arc.mean()), words, colour=ink))
    parts += (svg.dot(_at(_RADII[0] + 5, degrees), svg.INK, 3) for degrees in (-60, 60))
    sides = {0: "S", 180: "L"} | ({90: "Anterior", 270: "Inferior"} if is_named(metrics) else {})
    parts += (svg.text(_at(_RADII[0] + 10, degrees), name, size=11, colour=svg.GREY) for degrees, name in sides.items())
    return svg.drawing(*_SIZE, title, [*parts, *_legend(top)])


def is_named(metrics: Metrics) -> bool:
    return all(metrics["wall_segment_names"])


def bullseye_caption(metrics: Metrics) -> str:
    if all(value is None for key in PLOTS for value in metrics[key]):
        return "No segments: they need a sound LV at ED, with a closed wall in three slices and the RV beside it."
    caption = "The base is outside. S is septal and L lateral; the dots are the RV's insertion points."
    if is_named(metrics):
        return caption
    return f"{caption} The input does not establish the orientation: the upper half may be anterior or inferior."


def _at(radius: float, degrees: float) -> svg.Point:
    angle = math.radians(degrees)
    return _CENTRE[0] - radius * math.cos(angle), _CENTRE[1] - radius * math.sin(angle)


def _colour(share: float) -> svg.Colour:
    red, green, blue = (round(np.interp(share, np.linspace(0, 1, len(_SCALE)), channel)) for channel in _SCALE.T)
    return red, green, blue


def _legend(top: int) -> Iterator[str]:
    left, step, steps, y = 75, 12, 10, 284
    for index in range(steps):
        x = left + index * step
        yield svg.area([(x, y), (x + step, y), (x + step, y + 8), (x, y + 8)], _colour((index + 0.5) / steps))
    yield svg.text((left - 5, y + 4), "0", size=11, anchor="end")
    yield svg.text((left + steps * step + 5, y + 4), f"{top}+", size=11, anchor="start")
