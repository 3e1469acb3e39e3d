"""Writing a result in the formats that were asked for."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from semiseg.errors import SemiSegError
from semiseg.files import PARTIAL_PREFIX

R = TypeVar("R")


def write_formats(
    writers: Mapping[str, Callable[[R, Path], None]], result: R, folder: Path, formats: Iterable[str]
) -> list[Path]:
    """The files written. No file is replaced, and none is left if one cannot be made."""
    names = sorted(set(formats))
    if unknown := [name for name in names if name not in writers]:
        raise SemiSegError(f"the formats to export this result in are {', '.join(writers)}, got {unknown[0]!r}")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=folder) as partial:
        for name in names:
            writers[name](result, Path(partial))
        files = sorted(Path(partial).iterdir())
        if taken := [folder / file.name for file in files if (folder / file.name).exists()]:
            raise SemiSegError(f"{taken[0]} is already there; move it, or name another folder")
        return [file.rename(folder / file.name) for file in files]
