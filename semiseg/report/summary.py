"""summary.csv: a row for each result in an output folder, and for each case that failed."""

import csv
import hashlib
import io
import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from semiseg.errors import SemiSegError, first_line
from semiseg.faults import warning_codes
from semiseg.files import read_json, replacing, unused_path
from semiseg.results import METRICS_FILE, persons_files, read_record, result_folders

Row = dict[str, str]

SUMMARY_FILE = "summary.csv"
_FIRST_COLUMNS = ["case", "status", "warnings"]
_LAST_COLUMNS = ["error", "source", "checksum"]
_NOT_COLUMNS = ("warnings", "notice", "frame_times_ms")


class Summary:
    """The numbers always come from the results' folders. Only what those cannot hold is kept from the file."""

    def __init__(self, output: Path) -> None:
        self._output, self._path = output, output / SUMMARY_FILE
        self._columns: list[str] = []
        self._left_out: set[str] = set()
        self._notes: dict[str, tuple[str, str]] = {}  # each case's source and error
        for row in self._stored_rows():
            if row["error"] or row["source"]:
                self._notes[_from_cell(row["case"])] = _from_cell(row["source"]), _from_cell(row["error"])

    def source(self, name: str) -> str:
        return self._notes.get(_encodable(name), ("", ""))[0]

    def note(self, name: str, source: str, error: str = "") -> None:
        self._notes[_encodable(name)] = source, error

    def append(self, name: str) -> None:
        """The row of a case that `write` left out, at a cost that does not grow with the cohort."""
        self._left_out.discard(name)
        row = self._row(name)
        with suppress(PermissionError):  # Excel locks a file that it shows; the last `write` makes up for it
            if not (row.keys() <= set(self._columns) and self._path.exists()):
                self.write(leave_out=self._left_out)
                return
            with self._path.open("ab", buffering=0) as file:
                end, line = file.tell(), self._line(row)
                if file.write(line) != len(line):
                    file.truncate(end)
                    raise SemiSegError(f"the disk of {self._output} is full")

    def write(self, leave_out: Collection[str] = ()) -> None:
        """Cases about to be redone are left out, so that after a kill no row is stale and none is there twice."""
        self._left_out = set(leave_out)
        names = {name: name for name, (_, error) in self._notes.items() if error}
        names |= {_encodable(folder.name): folder.name for folder in result_folders(self._output)}
        ordered = sorted(set(names.values()) - self._left_out)
        # Each row is made twice, so that the rows need not all be in memory.
        metrics = dict.fromkeys(key for name in ordered for key in self._row(name))
        columns = [*_FIRST_COLUMNS, *(key for key in metrics if key not in _FIRST_COLUMNS + _LAST_COLUMNS)]
        with replacing(self._path) as partial:
            with partial.open("wb") as file:
                file.write(_csv_line(columns + _LAST_COLUMNS))
                file.writelines(self._line(self._row(name), columns + _LAST_COLUMNS) for name in ordered)
            if any(row["checksum"] != _checksum(row) for row in self._stored_rows()):
                kept = self._path.rename(unused_path(self._output, "summary-changed", ".csv"))
                logging.getLogger("semiseg").warning("%s had been changed; that version is now %s", self._path, kept)
        self._columns = columns + _LAST_COLUMNS

    def _row(self, name: str) -> Row:
        source, error = self._notes.get(_encodable(name), ("", ""))
        values = {"case": name, "status": "failed", "error": error, "source": source}
        if (record := read_record(self._output / name)).task:
            try:
                metrics = read_json(self._output / name / METRICS_FILE)
                codes = set(warning_codes(metrics))
                changed = persons_files(self._output / name, record, trust_times=True)
            except (OSError, ValueError, KeyError, TypeError) as fault:
                values["error"] = f"its {METRICS_FILE} cannot be read: {first_line(fault)}"
            else:
                if any(path.name in record.files for path in changed):
                    codes.add("files_changed")  # so the numbers may no longer be those of the labels
                if error:
                    codes.add("not_redone")  # the numbers are those of an earlier input, model or option
                values |= {"status": "review" if codes else "ok", "warnings": " ".join(sorted(codes))}
                values |= {
                    key: value
                    for key, value in metrics.items()
                    if key not in _NOT_COLUMNS and not isinstance(value, list | dict)
                }
        return {key: _as_cell(value) for key, value in values.items()}

    def _line(self, row: Row, columns: list[str] | None = None) -> bytes:
        cells = {column: row.get(column, "") for column in columns or self._columns}
        return _csv_line((cells | {"checksum": _checksum(cells)}).values())

    def _stored_rows(self) -> Iterator[Row]:
        if not self._path.exists():
            return
        with self._path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
            # A spreadsheet may have saved it again, with its own separator.
            reader = csv.DictReader(file, delimiter=";" if file.readline().startswith("case;") else ",", restval="")
            file.seek(0)
            if not {*_FIRST_COLUMNS, *_LAST_COLUMNS} <= set(reader.fieldnames or ()):
                raise SemiSegError(f"{self._path} is not as SemiSeg wrote it; move it, or name another output")
            yield from reader


def _checksum(row: Row) -> str:
    """Shows whether a person changed the row. The letter keeps a spreadsheet from taking it for a number."""
    cells = [(column, cell) for column, cell in row.items() if column != "checksum"]
    return "x" + hashlib.sha256(ascii(cells).encode()).hexdigest()[:8]


def _csv_line(cells: Iterable[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().encode()


def _encodable(text: str) -> str:
    """A file's name need not be valid Unicode."""
    return text.encode(errors="replace").decode()


def _as_cell(value: object) -> str:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str):
        return _encodable(f"'{value}" if value.lstrip().lstrip("'").startswith(("=", "+", "-", "@")) else value)
    return "" if value is None else str(value)


def _from_cell(cell: str) -> str:
    return cell[1:] if _as_cell(cell[1:]) == cell else cell
