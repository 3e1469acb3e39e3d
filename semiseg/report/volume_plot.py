"""The ventricles' volumes over the heartbeat, as SVG."""

import math
from itertools import groupby

import numpy as np

from semiseg.cardiac.labels import LV, RV
from semiseg.faults import Metrics
from semiseg.report import svg

_SIZE = 360, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 38, 348, 36, 214


def volume_plot(metrics: Metrics) -> str:
    """A frame without a trusted volume leaves a gap in its curve."""
    curves = {side: metrics[f"{side.key}_volume_curve_ml"] for side in (LV, RV)}
    count = len(curves[LV])
    largest = max((ml for curve in curves.values() for ml in curve if ml), default=100)
    step_ml = _round_step(largest / 6)
    ticks_ml = np.arange(math.ceil(largest / step_ml) + 1) * step_ml

    def at(frame: float, ml: float) -> svg.Point:
        return _LEFT + (_RIGHT - _LEFT) * (frame + 0.5) / count, _BOTTOM - (_BOTTOM - _TOP) * ml / ticks_ml[-1]

    parts = [svg.text((0, 8), "Volume (mL)", anchor="start"), svg.text(((_LEFT + _RIGHT) / 2, 242), "Frame")]
    for ml in ticks_ml:
        y = at(0, ml)[1]
        parts.append(svg.line([(_LEFT, y), (_RIGHT, y)], svg.PALE))
        parts.append(svg.text((_LEFT - 5, y), f"{ml:g}", size=11, anchor="end"))
    for frame in range(0, count, round(_round_step(max(1, count / 10)))):
        parts.append(svg.text((at(frame, 0)[0], _BOTTOM + 11), str(frame), size=11))
    for phase in ("ED", "ES"):
        if (marked := metrics[f"{phase.lower()}_frame"]) is not None:
            x = at(marked, 0)[0]
            parts += svg.line([(x, _TOP - 3), (x, _BOTTOM)], svg.GREY), svg.text((x, _TOP - 10), phase, size=11)
    for left, (side, curve) in zip((230, 295), curves.items(), strict=True):
        dashed = side is RV  # for a grey printer
        parts.append(svg.line([(left, 8), (left + 22, 8)], side.colour, 2, dashed=dashed))
        parts.append(svg.text((left + 27, 8), side.key.upper(), anchor="start"))
        for known, run in groupby(enumerate(curve), lambda item: item[1] is not None):
            if known:
                points = [at(frame, ml) for frame, ml in run]
                parts.append(svg.line(points, side.colour, 2, dashed=dashed))
                parts += (svg.dot(point, side.colour, 2.2) for point in points)
    return svg.drawing(*_SIZE, "LV and RV volumes in each frame", parts)


def _round_step(least: float) -> float:
    decade = 10.0 ** math.floor(math.log10(least))
    return next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least)
