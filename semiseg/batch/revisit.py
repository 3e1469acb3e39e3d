"""Coming back to one result: finding its input again, and saving a person's edit. Safe in Slicer's window."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar, cast

from semiseg.batch.sources import case_with_key, same_source
from semiseg.batch.task import Case
from semiseg.errors import SemiSegError, about, first_line
from semiseg.report.summary import SUMMARY_FILE, Summary
from semiseg.results import Writer, read_record, write_edited_result

C = TypeVar("C", bound=Case)


def find_source(folder: Path, find_cases: Callable[[Path], Sequence[C]], moved_to: Path | None = None) -> C:
    """The case that a result was made from: where summary.csv says, or in `moved_to`. Its content must be the same."""
    folder, record = folder.resolve(), read_record(folder)
    if moved_to:
        cases: Sequence[Case] = find_cases(moved_to)
    elif source := Summary(folder.parent).source(folder.name):
        if not Path(source).exists():
            raise SemiSegError(f"the input of {folder.name} is no longer at {source}")
        cases = [case_with_key(find_cases(Path(source)), record.key, Path(source))]
    else:
        raise SemiSegError(f"no {SUMMARY_FILE} beside {folder} names its input")
    for case in cases:
        if same_source(case, record):
            return cast(C, case)
    raise SemiSegError(f"{moved_to or source} is not the input as it was when {folder.name} was made")


def save_edit(folder: Path, write: Writer) -> None:
    """Replace a result by what `write` puts into an empty folder, and renew its row. No later run overwrites it."""
    folder = folder.resolve()
    with about(folder):
        write_edited_result(folder, write)
    if (folder.parent / SUMMARY_FILE).exists():
        try:
            summary = Summary(folder.parent)
            summary.note(folder.name, summary.source(folder.name))
            summary.write()
        except (OSError, SemiSegError) as error:
            raise SemiSegError(
                f"the edit is saved, but {SUMMARY_FILE} is not up to date: {first_line(error)}"
            ) from error
