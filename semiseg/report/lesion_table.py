"""A photograph's metrics as a table for people: one layout for the report, the console and the panel."""

from semiseg.faults import Metrics
from semiseg.lesion.labels import FINDINGS
from semiseg.report.table import UNKNOWN

_SIZES = (
    ("Area", "area"),
    ("Perimeter", "perimeter"),
    ("Longest diameter", "longest_diameter"),
    ("Perpendicular diameter", "perpendicular_diameter"),
)
_SHAPES = (("Asymmetry", "asymmetry"), ("Compactness", "compactness"))
_TOTALS = ("area", "perimeter")
MAX_COLUMNS = 5


def table(metrics: Metrics) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    """Headings and rows: a column for each of the largest lesions, and for the total where there are several."""
    several = metrics["lesion_count"] > 1
    shown = metrics["lesions"][:MAX_COLUMNS] if several else [metrics]
    names = [*(f"Lesion {number + 1}" for number in range(len(shown))), "Total"] if several else ["Value"]
    rows: list[tuple[str, ...]] = []
    for title, name in _SIZES:
        key, unit = _key_and_unit(name, metrics)
        total = [_cell(metrics[key], unit) if name in _TOTALS else ""] * several
        rows.append((title, *(_cell(lesion[key], unit) for lesion in shown), *total, unit))
    for title, key in _SHAPES:
        rows.append((title, *(_cell(lesion[key], "") for lesion in shown), *[""] * several, "0 to 1"))
    return ("Measure", *names, "Unit"), rows


def headline(metrics: Metrics) -> str:
    count, name = metrics["lesion_count"], FINDINGS[metrics["finding"]].name.lower()
    if not count:
        return f"No {name} found"
    area, diameter = (
        f"{_cell(metrics[key], unit)} {unit}"
        for key, unit in (_key_and_unit(size, metrics) for size in ("area", "longest_diameter"))
    )
    if count == 1:
        return f"1 {name}, area {area}, longest diameter {diameter}"
    return f"{count} {name}s, total area {area}, the largest {diameter} across"


def _key_and_unit(name: str, metrics: Metrics) -> tuple[str, str]:
    if not metrics["mm_per_pixel"]:
        return f"{name}_px", "px"
    return ("area_mm2", "mm²") if name == "area" else (f"{name}_mm", "mm")


def _cell(value: float | None, unit: str) -> str:
    if value is None:
        return UNKNOWN
    if unit == "px":
        return f"{value:.0f}"
    return f"{value:.2g}" if unit and 0 < value < 0.1 else f"{value:.2f}"
