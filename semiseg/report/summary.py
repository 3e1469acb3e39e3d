"""summary.csv: a row for each case."""

import csv
from collections.abc import Mapping
from pathlib import Path

from semiseg.cardiac.measure import Metrics, warning_codes
from semiseg.files import replacing

_NOT_COLUMNS = ("warnings", "notice", "frame_times_ms")


def summary_row(metrics: Metrics) -> dict[str, object]:
    codes = warning_codes(metrics)
    values = {key: value for key, value in metrics.items() if key not in _NOT_COLUMNS and not isinstance(value, list)}
    return {"status": "review" if codes else "ok", "warnings": " ".join(codes)} | values


def failure_row(cause: str) -> dict[str, object]:
    return {"status": "failed", "error": cause}


def write_summary(path: Path, rows: Mapping[str, Mapping[str, object]]) -> None:
    columns = {"case": 0, "status": 0, "warnings": 0} | {
        key: 0 for row in rows.values() for key in row if key != "error"
    }
    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.DictWriter(file, [*columns, "error"])
        writer.writeheader()
        for name in sorted(rows):
            writer.writerow({key: _as_text(value) for key, value in {"case": name, **rows[name]}.items()})


def _as_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
