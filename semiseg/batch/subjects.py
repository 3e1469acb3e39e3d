"""Height, weight and heart rate for many cases, from a table as a spreadsheet saves it."""

import csv
import io
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from semiseg.batch.lists import read_text
from semiseg.batch.naming import folded
from semiseg.batch.task import Case
from semiseg.errors import SemiSegError, about, printable
from semiseg.imaging.cine import Subject

_HEADINGS = {  # without capitals, spaces and punctuation
    "case": "case",
    "heightcm": "height_cm",
    "weightkg": "weight_kg",
    **dict.fromkeys(("heartratebpm", "heartrate", "hrbpm", "hr"), "heart_rate_bpm"),
}
_NEED_UNITS = {"height": "height_cm", "weight": "weight_kg", "heartrate": "heart_rate_bpm"}
_UNKNOWN = ("", "-", "\N{EN DASH}", "na", "n/a", "#n/a", "nan", "null", "none")
_NAMES_SHOWN = 10


def match_subjects(path: Path, cases: Mapping[str, Case]) -> dict[str, Subject]:
    """A row names a case as its result's folder or its input is named. Rows and cases left over are reported."""
    names = defaultdict(set)
    for name, case in cases.items():
        names[_plain(case.path.name)].add(name)
    names.update({_plain(name): {name} for name in cases})
    found: dict[str, tuple[int, Subject]] = {}
    notes = []
    with about(path):
        for line, text, subject in _rows(path):
            name, *others = sorted(names.get(_plain(text), [""]))
            if others:
                raise SemiSegError(f'line {line}: "{text}" fits both {name} and {others[0]}; use those names')
            if not name:
                notes.append(f'line {line}: "{text}" is none of the cases')
            elif name not in found:
                found[name] = line, subject
            elif found[name][1] == subject:
                notes.append(f"line {line} repeats line {found[name][0]}")
            else:
                raise SemiSegError(f"lines {found[name][0]} and {line} give different values for {name}")
        if not found:
            raise SemiSegError(f"no row names any of the cases, such as {next(iter(cases))}")
    if missing := [name for name in cases if name not in found]:
        more = f" and {len(missing) - _NAMES_SHOWN} more" if len(missing) > _NAMES_SHOWN else ""
        notes.append(f"no row for {', '.join(missing[:_NAMES_SHOWN])}{more}")
    for note in notes:
        logging.getLogger("semiseg").warning("%s", printable(f"{path}: {note}"))
    return {name: subject for name, (_, subject) in found.items()}


def _plain(name: str) -> str:
    """summary.csv, from which the names may be copied, puts an apostrophe before some."""
    return folded(" ".join(name.split()).removeprefix("'"))


def _rows(path: Path) -> Iterator[tuple[int, str, Subject]]:
    lines = io.StringIO(read_text(path), newline=None).readlines()
    start, separator, headings = _header(lines)
    columns, width = _columns(headings), max(index for index, heading in enumerate(headings, 1) if heading)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if not any(cell.strip() for cell in cells) or _headings(cells) == headings:
                continue
            if any(cell.strip() for cell in cells[width:]):
                raise SemiSegError("it has more cells than the header; a decimal comma needs quotes or semicolons")
            row = {key: cells[index].strip() if index < len(cells) else "" for key, index in columns.items()}
            name = row.pop("case")
            yield start + reader.line_num, name, Subject(**{key: _number(key, cell) for key, cell in row.items()})
    except (SemiSegError, csv.Error) as error:
        raise SemiSegError(printable(f"line {start + reader.line_num}: {error}")) from error


def _headings(cells: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell).casefold() for cell in cells]


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line, the separator and the headings. A title may stand above them."""
    for number, line in enumerate(lines, 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
            if "case" in (headings := _headings(cells)) and len(cells) > 1:
                return number, separator, headings
    raise SemiSegError("it needs a header with the columns case and height_cm, weight_kg or heart_rate_bpm")


def _columns(headings: list[str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for index, heading in enumerate(headings):
        if (key := _HEADINGS.get(heading)) and columns.setdefault(key, index) != index:
            raise SemiSegError(f"columns {columns[key] + 1} and {index + 1} both give {key}")
    for word, key in _NEED_UNITS.items():
        for index, heading in enumerate(headings):
            if word in heading and key not in columns:
                raise SemiSegError(f"column {index + 1} must be headed {key}, and be in that unit")
    if len(columns) < 2:
        raise SemiSegError("it has none of the columns height_cm, weight_kg and heart_rate_bpm")
    return columns


def _number(key: str, cell: str) -> float | None:
    """A comma or point can only be decimal: none of the values reaches a thousand."""
    if cell.casefold() in _UNKNOWN:
        return None
    try:
        return float(cell.casefold().removesuffix(key.rpartition("_")[2]).removeprefix("'").replace(",", "."))
    except ValueError:
        raise SemiSegError(f'{key} must be a number, got "{cell}"') from None
