"""Each case's name in an output folder."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from semiseg.batch.sources import key_at, readable_digest, same_source
from semiseg.batch.task import Case
from semiseg.report.summary import SUMMARY_FILE, Summary
from semiseg.results import read_record, result_folders

_SUFFIX = re.compile(r"-[0-9a-f]{8}$")


def folded(name: str) -> str:
    """Windows and macOS do not tell capitals apart, nor macOS the two ways to write an accent."""
    return unicodedata.normalize("NFC", name).casefold()


def name_cases(cases: Iterable[Case], output: Path) -> dict[str, Case]:
    """A case keeps the name that it has in `output`. A new one whose name is taken gets a suffix of its own."""
    existing = {folder.name: read_record(folder).key for folder in result_folders(output)}
    by_key = {key: name for name, key in reversed(existing.items())}  # an original sorts before its copies
    distinct = {case.key: case for case in cases}
    unclaimed = {name for name, key in existing.items() if key not in distinct}
    by_key |= _moved((case for key, case in distinct.items() if key not in by_key), unclaimed, output)
    claims = Counter(folded(name) for name in [*existing, SUMMARY_FILE])
    claims.update(folded(case.name) for key, case in distinct.items() if key not in by_key)
    return {
        by_key.get(key) or (case.name if claims[folded(case.name)] == 1 else f"{case.name}-{key[:8]}"): case
        for key, case in distinct.items()
    }


def _moved(cases: Iterable[Case], unclaimed: set[str], output: Path) -> Iterator[tuple[str, str]]:
    """The key and name of each case that is a result's input in a new place, as on a drive with another letter."""
    if not unclaimed:
        return
    summary = Summary(output)
    gone = {name: source for name in unclaimed if (source := summary.source(name)) and not os.path.exists(source)}
    suffixed: dict[str, dict[str | None, list[str]]] = {}  # by the name without its suffix, then by digest
    for name in sorted(filter(_SUFFIX.search, gone)):
        by_digest = suffixed.setdefault(_SUFFIX.sub("", name), {})
        by_digest.setdefault(read_record(output / name).source_digest, []).append(name)

    def results_of(case: Case) -> Iterator[str]:
        if case.name in gone and same_source(case, read_record(output / case.name)):
            yield case.name
        for name in suffixed[case.name].get(readable_digest(case), ()) if case.name in suffixed else ():
            if name in gone and key_at(case, gone[name]) == read_record(output / name).key:
                yield name

    for case in cases:
        if found := next(results_of(case), None):
            del gone[found]
            yield case.key, found
