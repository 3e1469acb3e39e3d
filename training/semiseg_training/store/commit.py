"""Folders that appear whole or not at all, and only for the first of several writers."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from semiseg.files import PARTIAL_PREFIX

_REMOVED_PREFIX = ".removed-"
_ABANDONED_S = 24 * 3600


class TakenError(Exception):
    """Another writer made the folder first."""


@contextmanager
def committing(path: Path) -> Iterator[Path]:
    """Yields a hidden folder to fill. The rename is the commit: no system renames onto a folder that holds files."""
    partial = path.with_name(f"{PARTIAL_PREFIX}{path.name}-{uuid.uuid4().hex[:8]}")
    partial.mkdir()
    try:
        yield partial
        for item in (*partial.rglob("*"), partial):
            _flush(item)
        try:
            partial.rename(path)
        except OSError as error:
            if path.exists():
                raise TakenError from error
            raise
        _flush(path.parent)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def remove(path: Path) -> None:
    """The folder vanishes at once, and with it what killed writers left of it."""
    for item in (path, *path.parent.glob(f"{PARTIAL_PREFIX}{path.name}-*")):
        shutil.rmtree(item.rename(item.with_name(f"{_REMOVED_PREFIX}{uuid.uuid4().hex[:8]}")))


def sweep(folder: Path) -> None:
    """Delete what kills left behind, where this user may."""
    for name in os.listdir(folder):
        with suppress(OSError):
            if name.startswith(_REMOVED_PREFIX) or (
                name.startswith(PARTIAL_PREFIX) and time.time() - (folder / name).stat().st_mtime > _ABANDONED_S
            ):
                shutil.rmtree(folder / name)


def numbered(folder: Path, number: int) -> Path:
    return folder / f"{number:04}"


def numbers_in(folder: Path) -> list[int]:
    """Copying tools drop empty folders, so a missing one counts as empty."""
    try:
        return sorted(int(name) for name in os.listdir(folder) if name.isdecimal())
    except FileNotFoundError:
        return []


def _flush(path: Path) -> None:
    if path.is_file():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
        return
    with suppress(OSError):  # Windows and some network drives cannot flush a folder
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
