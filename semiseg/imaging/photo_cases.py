"""Finding the photographs in what the user named."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from semiseg.errors import SemiSegError, about
from semiseg.imaging.cases import walk
from semiseg.imaging.photo import SUFFIXES, Photo, has_dicom_preamble, read_photo

MASK_ENDING = re.compile(r"(?i)[_-](segmentation|mask|gt)$")


@dataclass(frozen=True)
class PhotoCase:
    name: str
    path: Path

    @property
    def key(self) -> str:
        """Tells this case from every other, and shows nothing of its name."""
        return hashlib.sha256(os.fsencode(self.path.resolve())).hexdigest()[:16]

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path,)

    @property
    def patient_id(self) -> str | None:
        """A DICOM photograph's patient; no result may store it."""
        if not _is_dicom(self.path):
            return None
        from semiseg.imaging.photo_dicom import dicom_patient

        with about(self.path):
            return dicom_patient(self.path)

    def read(self) -> Photo:
        if os.path.isdir(self.path):
            with about(self.path):
                next(self.path.iterdir(), None)  # says so if the folder may not be read
                raise SemiSegError("it holds no JPEG, PNG, TIFF, BMP, WebP or DICOM picture")
        return read_photo(self.path)


def find_photos(path: Path) -> list[PhotoCase]:
    """At least one, in order of name: whatever is wrong with `path` shows when its case is read."""
    items = walk(path, _pictures) if os.path.isdir(path) else ()
    cases = [
        PhotoCase(_tidy("_".join([*item.parent.relative_to(path).parts, _stem(item)])), item)
        for item in items
        if item != path
    ]
    return sorted(cases, key=_natural_order) or [PhotoCase(_tidy(_stem(Path(os.path.abspath(path)))), path)]


def _pictures(items: list[Path]) -> Iterator[Path]:
    """And the folders that may hold more; not the masks of the pictures beside them."""
    stems = {item.stem for item in items if item.suffix.lower() in SUFFIXES}
    for item in items:
        if os.path.isdir(item):
            if not (item.name == "masks" and item.with_name("images") in items):
                yield item
        elif MASK_ENDING.search(item.stem) and MASK_ENDING.sub("", item.stem) in stems:
            continue
        elif item.suffix.lower() in (*SUFFIXES, ".heic", ".heif") or (item.name != "DICOMDIR" and _is_dicom(item)):
            yield item  # a phone's HEIC cannot be read, and must fail aloud


def _is_dicom(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file() and has_dicom_preamble(path)
    return False


def _stem(path: Path) -> str:
    return path.stem if path.suffix.lower() in SUFFIXES else path.name


def _tidy(name: str) -> str:
    return name.strip(" .") or "case"


def _natural_order(case: PhotoCase) -> list[str | int]:
    """IMG_2 comes before IMG_10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", case.name.casefold()))]
