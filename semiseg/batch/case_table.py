"""Values for many cases, from a table as a spreadsheet saves it."""

import csv
import io
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from semiseg.batch.lists import read_text
from semiseg.batch.naming import folded
from semiseg.batch.task import Case
from semiseg.errors import SemiSegError, about, printable

Values = TypeVar("Values")

_UNKNOWN = ("", "-", "\N{EN DASH}", "na", "n/a", "#n/a", "nan", "null", "none")
_NAMES_SHOWN = 10


@dataclass(frozen=True, kw_only=True)
class Columns(Generic[Values]):
    """Headings are compared without capitals, spaces and punctuation."""

    build: Callable[..., Values]  # takes a row's numbers by key, and refuses impossible ones
    keys: Mapping[str, str]  # by heading
    need_units: Mapping[str, str]  # a heading with this word, unless it is known, may be the key in another unit

    @property
    def named(self) -> str:
        return ", ".join(dict.fromkeys(self.keys.values()))


def match_rows(path: Path, cases: Mapping[str, Case], wanted: Columns[Values]) -> dict[str, Values]:
    """A row names a case as its result's folder or its input is named. Rows and cases left over are reported."""
    names = defaultdict(set)
    for name, case in cases.items():
        names[_plain(case.path.name)].add(name)
    names.update({_plain(name): {name} for name in cases})
    found: dict[str, tuple[int, Values]] = {}
    notes = []
    with about(path):
        for line, text, values in _rows(path, wanted):
            name, *others = sorted(names.get(_plain(text), [""]))
            if others:
                raise SemiSegError(f'line {line}: "{text}" fits both {name} and {others[0]}; use those names')
            if not name:
                notes.append(f'line {line}: "{text}" is none of the cases')
            elif name not in found:
                found[name] = line, values
            elif found[name][1] == values:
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
    return {name: values for name, (_, values) in found.items()}


def _plain(name: str) -> str:
    """summary.csv, from which the names may be copied, puts an apostrophe before some."""
    return folded(" ".join(name.split()).removeprefix("'"))


def _rows(path: Path, wanted: Columns[Values]) -> Iterator[tuple[int, str, Values]]:
    lines = io.StringIO(read_text(path), newline=None).readlines()
    start, separator, headings = _header(lines, wanted)
    columns, width = _columns(headings, wanted), max(index for index, heading in enumerate(headings, 1) if heading)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if not any(cell.strip() for cell in cells) or _headings(cells) == headings:
                continue
            if any(cell.strip() for cell in cells[width:]):
                raise SemiSegError("it has more cells than the header; a decimal comma needs quotes or semicolons")
            row = {key: cells[index].strip() if index < len(cells) else "" for key, index in columns.items()}
            name = row.pop("case")
            yield start + reader.line_num, name, wanted.build(**{key: _number(key, cell) for key, cell in row.items()})
    except (SemiSegError, csv.Error) as error:
        raise SemiSegError(printable(f"line {start + reader.line_num}: {error}")) from error


def _headings(cells: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell).casefold() for cell in cells]


def _header(lines: list[str], wanted: Columns[Values]) -> tuple[int, str, list[str]]:
    """The header's line, the separator and the headings. A title may stand above them."""
    for number, line in enumerate(lines, 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
            if "case" in (headings := _headings(cells)) and len(cells) > 1:
                return number, separator, headings
    raise SemiSegError(f"it needs a header with the column case and one or more of: {wanted.named}")


def _columns(headings: list[str], wanted: Columns[Values]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for index, heading in enumerate(headings):
        if (key := {"case": "case", **wanted.keys}.get(heading)) and columns.setdefault(key, index) != index:
            raise SemiSegError(f"columns {columns[key] + 1} and {index + 1} both give {key}")
    for word, key in wanted.need_units.items():
        for index, heading in enumerate(headings):
            if word in heading and key not in columns:
                raise SemiSegError(f"column {index + 1} must be headed {key}, and be in that unit")
    if len(columns) < 2:
        raise SemiSegError(f"it has none of the columns: {wanted.named}")
    return columns


def _number(key: str, cell: str) -> float | None:
    """A comma or point can only be decimal: none of the values reaches a thousand."""
    if cell.casefold() in _UNKNOWN:
        return None
    try:
        return float(cell.casefold().removesuffix(key.rpartition("_")[2]).removeprefix("'").replace(",", "."))
    except ValueError:
        raise SemiSegError(f'{key} must be a number, got "{cell}"') from None
