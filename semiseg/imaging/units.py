"""The units that headers name."""

from collections.abc import Iterable
from itertools import pairwise

from semiseg.errors import SemiSegError

_MM = {"": 1.0, "unknown": 1.0, "mm": 1.0, "cm": 10.0, "m": 1000.0, "meter": 1000.0, "um": 0.001, "micron": 0.001}
_MS = {"s": 1000.0, "sec": 1000.0, "ms": 1.0, "msec": 1.0, "us": 0.001, "usec": 0.001}


def millimetres_per(unit: str) -> float:
    if unit.lower() not in _MM:
        raise SemiSegError(f"its lengths are in the unknown unit {unit!r}")
    return _MM[unit.lower()]


def times_ms(values: Iterable[float | str], unit: str) -> tuple[float, ...] | None:
    """Frame times, or None if the unit is no time or the values only count the frames."""
    times = [float(value) for value in values]
    counting = all(time - times[0] == index for index, time in enumerate(times))
    if unit.lower() not in _MS or counting or not all(a < b for a, b in pairwise(times)):
        return None
    return tuple(time * _MS[unit.lower()] for time in times)
