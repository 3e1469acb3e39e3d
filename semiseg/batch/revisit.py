"""Coming back to one result: finding its input again, and saving a person's edit. Safe in Slicer's window."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

from semiseg.batch.sources import case_with_key, key_at, readable_digest, same_source
from semiseg.batch.task import Case
from semiseg.errors import SemiSegError, about, first_line
from semiseg.report.summary import SUMMARY_FILE, Summary
from semiseg.results import Record, Writer, read_record, write_edited_result

C = TypeVar("C", bound=Case)


def find_source(folder: Path, find_cases: Callable[[Path], Sequence[C]], moved_to: Path | None = None) -> C:
    """The case that a result was made from: where summary.csv says, or in `moved_to`. Its content must be the same."""
    folder, record = folder.resolve(), read_record(folder)
    if moved_to:
        return _moved_source(folder, record, find_cases(moved_to), moved_to)
    if not (source := Summary(folder.parent).source(folder.name)):
        raise SemiSegError(f"no {SUMMARY_FILE} beside {folder} names its input")
    if not Path(source).exists():
        raise SemiSegError(f"the input of {folder.name} is no longer at {source}")
    case = case_with_key(find_cases(Path(source)), record.key, Path(source))
    if not same_source(case, record):
        raise SemiSegError(f"{source} is not the input as it was when {folder.name} was made")
    return cast(C, case)


def _moved_source(folder: Path, record: Record, cases: Sequence[C], place: Path) -> C:
    found = next((case for case in cases if readable_digest(case) == record.source_digest), None)
    if found is None:
        raise SemiSegError(f"{place} is not the input as it was when {folder.name} was made")
    studies = [case for case in cases if case.path == found.path and case.files == found.files]  # of one zip
    if len(studies) == 1:
        return found
    former = ""
    with suppress(SemiSegError):  # beside an export, a summary.csv may be anyone's
        former = Summary(folder.parent).source(folder.name)
    keyed = [case for case in studies if record.key in (case.key, key_at(case, former))]
    fitting = keyed or [case for case in studies if case.name == folder.name]
    if len(fitting) != 1:
        raise SemiSegError(
            f"{found.path} holds {len(studies)} studies, and nothing tells which is that of {folder.name}; "
            "put the zip back where it was"
        )
    return fitting[0]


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
