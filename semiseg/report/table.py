"""The metrics as a table for people: one layout for the console and the scene."""

from semiseg.faults import Metrics
from semiseg.imaging.series import listed

HEADINGS = ("Measure", "LV", "RV", "Unit")
_ROWS = (  # title, key after "lv_" and "rv_", unit, decimals, shown even when unknown
    ("Ejection fraction", "ef_percent", "%", 1, True),
    ("End-diastolic volume", "edv_ml", "mL", 1, True),
    ("End-systolic volume", "esv_ml", "mL", 1, True),
    ("Stroke volume", "sv_ml", "mL", 1, True),
    ("Mass", "mass_g", "g", 1, True),
    ("Cardiac output", "co_l_min", "L/min", 2, False),
    ("EDV index", "edv_index_ml_m2", "mL/m²", 1, False),
    ("ESV index", "esv_index_ml_m2", "mL/m²", 1, False),
    ("SV index", "sv_index_ml_m2", "mL/m²", 1, False),
    ("Mass index", "mass_index_g_m2", "g/m²", 1, False),
    ("Cardiac index", "co_index_l_min_m2", "L/min/m²", 2, False),
    ("Peak ejection rate", "peak_ejection_rate_ml_s", "mL/s", 0, False),
    ("Peak filling rate", "peak_filling_rate_ml_s", "mL/s", 0, False),
)
UNKNOWN = "n/a"


def table_rows(metrics: Metrics) -> list[tuple[str, ...]]:
    def cell(key: str, decimals: int) -> str:
        return "" if key not in metrics else UNKNOWN if metrics[key] is None else f"{metrics[key]:.{decimals}f}"

    rows: list[tuple[str, ...]] = []
    for title, key, unit, decimals, always in _ROWS:
        if always or any(metrics.get(f"{side}_{key}") is not None for side in ("lv", "rv")):
            rows.append((title, cell(f"lv_{key}", decimals), cell(f"rv_{key}", decimals), unit))
    for phase in ("ed", "es"):
        rows.append((f"{phase.upper()} frame", cell(f"{phase}_frame", 0), cell(f"rv_{phase}_frame", 0), "from 0"))
    return rows


def headline(metrics: Metrics) -> str:
    shown = (("LVEF", "lv_ef_percent", "%"), ("LV EDV", "lv_edv_ml", " mL"), ("RVEF", "rv_ef_percent", "%"))
    values = (
        f"{title} {UNKNOWN if metrics[key] is None else f'{metrics[key]:.1f}{unit}'}" for title, key, unit in shown
    )
    return ", ".join(values) + (f" (series {listed(metrics['dicom_series'])})" if metrics["dicom_series"] else "")
