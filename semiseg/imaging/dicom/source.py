"""DICOM files, on disk or in a zip. Nothing is unpacked."""

import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

from semiseg.errors import SemiSegError

MAX_FILES = 200_000  # in a study or a zip; a large real study has 10,000
MAX_FILE_BYTES = 4_000_000_000


class Source(NamedTuple):
    """Strings, not paths: a cohort has millions of these."""

    file: str
    member: str = ""  # its name in the zip `file`

    @property
    def path(self) -> Path:
        """A zip counts as a folder."""
        return Path(self.file, *(part for part in PurePosixPath(self.member).parts if part.strip("./")))


class Opener(ExitStack):
    """Opens sources, and each zip only once."""

    def __init__(self) -> None:
        super().__init__()
        self._zips: dict[str, zipfile.ZipFile] = {}

    def open(self, source: Source) -> BinaryIO:
        if not source.member:
            _check_bytes(os.path.getsize(source.file))
            return open(source.file, "rb")
        archive = self._zip(source.file)
        _check_bytes(archive.getinfo(source.member).file_size)
        # pydicom takes many small steps, some of them back, and a zip's own stream is slow at both.
        return io.BufferedReader(archive.open(source.member), 1 << 15)  # type: ignore[type-var]

    def members(self, path: Path) -> Iterator[Source]:
        entries = self._zip(str(path)).infolist()
        check_count(len(entries))
        if any(entry.flag_bits & 1 for entry in entries):
            raise SemiSegError("the zip has a password; unpack it first")
        for entry in entries:
            if not entry.is_dir() and not PurePosixPath(entry.filename).name.startswith("."):
                yield Source(str(path), entry.filename)

    def _zip(self, file: str) -> zipfile.ZipFile:
        if file not in self._zips:
            try:
                self._zips[file] = self.enter_context(zipfile.ZipFile(file))
            except (zipfile.BadZipFile, NotImplementedError) as error:
                raise SemiSegError("it is truncated, damaged or not a zip") from error
        return self._zips[file]


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and os.path.isfile(path)


def check_count(files: int) -> None:
    if files > MAX_FILES:
        raise SemiSegError(f"its {files:,} files are more than the limit of {MAX_FILES:,}")


def _check_bytes(size: int) -> None:
    if not size:
        raise SemiSegError("is empty")
    if size > MAX_FILE_BYTES:
        raise SemiSegError(f"has {size:,} bytes, more than the limit of {MAX_FILE_BYTES:,}")
