"""Single image files, by their suffix."""

import os
import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from semiseg.errors import SemiSegError, about, first_line
from semiseg.imaging.cine import Cine

# Longer suffixes first. Each reader's library loads only when a file needs it.
_FORMATS = {
    "NIfTI": (".nii.gz", ".nii"),
    "NRRD": (".seq.nrrd", ".seg.nrrd", ".seq.nhdr", ".nrrd", ".nhdr"),
    "MetaImage": (".mha", ".mhd"),
}
_DATA_FILE = re.compile(rb"^(?:data ?file:|ElementDataFile *=) *(.+?)\s*$", re.MULTILINE)
_HEADER_BYTES = 1 << 20


def format_of(path: Path) -> str | None:
    return next((name for name, suffixes in _FORMATS.items() if path.name.lower().endswith(suffixes)), None)


def without_suffix(path: Path) -> str:
    known = [suffix for suffixes in _FORMATS.values() for suffix in suffixes] + [".dcm", ".zip"]
    suffix = next((suffix for suffix in known if path.name.lower().endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)]


def data_files(path: Path) -> list[Path]:
    """The file with the voxels of a detached header."""
    if path.suffix.lower() in (".nhdr", ".mhd"):
        with suppress(OSError, ValueError), path.open("rb") as file:
            named = [path.parent / os.fsdecode(name) for name in _DATA_FILE.findall(file.read(_HEADER_BYTES))]
            return [item for item in named if item.is_file()]
    return []


def read_file(path: Path) -> Cine:
    with about(path):
        name = format_of(path)
        if not path.stat().st_size:
            raise SemiSegError("the file is empty")
        if name is None:
            raise SemiSegError(f"it is not a {', '.join(_FORMATS)} or DICOM image")
        reader = getattr(import_module(f"semiseg.imaging.{name.lower()}"), f"read_{name.lower()}")
        try:
            cine: Cine = reader(path)
        except (SemiSegError, PermissionError, MemoryError):
            raise
        except Exception as error:  # each library has its own exceptions for a bad file, and lets others through
            raise SemiSegError(f"it is truncated, damaged or not {name} ({first_line(error)})") from error
        return cine
