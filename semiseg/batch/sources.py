"""Telling whether a case's input is still the one that its result was made from."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from semiseg.batch.task import Case
from semiseg.errors import SemiSegError
from semiseg.files import file_digest
from semiseg.results import Record


def source_stamp(case: Case) -> str:
    """Changes whenever the content may have, and takes no reading."""
    states = [path.stat() for path in _files(case)]
    return _digest([(state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states])


def source_digest(case: Case) -> str:
    return _digest([file_digest(path) for path in _files(case)])


def same_source(case: Case, record: Record) -> bool:
    try:
        return record.source_stamp == source_stamp(case) or record.source_digest == source_digest(case)
    except OSError:
        return False  # reading the case will say why


def readable_digest(case: Case) -> str | None:
    """Among several cases only this tells: files that were copied together can share their stamp."""
    try:
        return source_digest(case)
    except OSError:
        return None


def key_at(case: Case, former_path: str) -> str:
    """The key that it had there. The studies of one zip share their digest, and differ only in this."""
    return str(replace(cast(Any, case), path=Path(former_path)).key)


def case_with_key(cases: Sequence[Case], key: str, path: Path) -> Case:
    for case in cases:
        if case.key == key:
            return case
    raise SemiSegError(f"{path} does not hold the case; was it moved, or is its drive not mounted there?")


def _files(case: Case) -> list[Path]:
    return sorted(filter(os.path.isfile, case.files))


def _digest(values: Sequence[object]) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]
