"""summary.csv: a row for each case."""

import csv
from collections.abc import Mapping
from pathlib import Path

from semiseg.cardiac.measure import Metrics, warning_codes
from semiseg.errors import SemiSegError
from semiseg.files import replacing

Row = dict[str, object]

_FIRST_COLUMNS = ["case", "status", "warnings"]
_NOT_COLUMNS = ("warnings", "notice", "frame_times_ms")


def summary_row(metrics: Metrics) -> Row:
    codes = warning_codes(metrics)
    values = {key: value for key, value in metrics.items() if key not in _NOT_COLUMNS and not isinstance(value, list)}
    return {"status": "review" if codes else "ok", "warnings": " ".join(codes)} | values


def failure_row(cause: str) -> Row:
    return {"status": "failed", "error": cause}


def read_failures(path: Path) -> dict[str, Row]:
    """The failed cases of earlier runs, which have no folder to be found by."""
    if not path.exists():
        return {}
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        reader = csv.DictReader(file)
        columns = list(reader.fieldnames or ())
        if columns[: len(_FIRST_COLUMNS)] != _FIRST_COLUMNS or columns[-1] != "error":
            raise SemiSegError(f"{path} is not as SemiSeg wrote it; move it, or name another output")
        return {
            _from_text(row["case"]): failure_row(_from_text(row["error"] or ""))
            for row in reader
            if row["status"] == "failed"
        }


def write_summary(path: Path, rows: Mapping[str, Row]) -> None:
    columns = dict.fromkeys([*_FIRST_COLUMNS, *(key for row in rows.values() for key in row if key != "error")])
    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.DictWriter(file, [*columns, "error"])
        writer.writeheader()
        for name in sorted(rows):
            writer.writerow({key: _as_text(value) for key, value in {"case": name, **rows[name]}.items()})


def _as_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _from_text(cell: str) -> str:
    return cell[1:] if _as_text(cell[1:]) == cell else cell
