"""Telling files apart by patient and study."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydicom.filereader import read_partial

from semiseg.errors import SemiSegError
from semiseg.imaging.dicom.source import Opener, Source
from semiseg.imaging.dicom.tags import Tags, reading, tag_of

_SHOWN = ("PatientName", "PatientID", "StudyDate", "StudyDescription")
_KEYWORDS = ("SOPClassUID", "Modality", "IssuerOfPatientID", *_SHOWN, "StudyInstanceUID", "SeriesInstanceUID")
_TAGS = [tag_of(keyword) for keyword in _KEYWORDS]
_LAST_TAG = int(max(_TAGS))
_SUFFIXES = (".dcm", ".ima")
_FIRST_GROUPS = (b"\x02\0", b"\x08\0")  # of a file without the preamble


@dataclass
class Study:
    key: str
    patient_id: str | None = None
    description: str = ""
    has_mr: bool = False
    sources: list[Source] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        """The innermost folder that holds all its files, which may lie in a zip."""
        return Path(os.path.commonpath(list({_folder(source) for source in self.sources})))

    @property
    def home(self) -> Path:
        """The folder or zip that holds all its files."""
        folders = {source.file if source.member else os.path.dirname(source.file) for source in self.sources}
        return Path(os.path.commonpath(list(folders)))


def find_studies(sources: Iterable[Source]) -> list[Study]:
    """Files that are not DICOM are passed over. One too damaged to tell its study joins those in its folder."""
    studies: dict[str, Study] = {}
    in_folder, damaged = defaultdict(set), []
    memory: dict[Any, Any] = {}
    with Opener() as opener:
        for source in sources:
            try:
                tags = _read(source, opener, memory)
            except SemiSegError:
                damaged.append(source)
                continue
            if tags:
                # Anonymisers can give several patients one study UID, or one ID.
                name = tags.text("PatientName").casefold().rstrip("^ ")
                identity = (tags.text("StudyInstanceUID"), tags.text("PatientID"), name, tags.text("IssuerOfPatientID"))
                key = hashlib.sha256(ascii(identity).encode()).hexdigest()
                study = studies[key] = studies.get(key) or _study(key, tags)
                study.sources.append(source)
                study.has_mr |= tags.is_mr
                in_folder[_folder(source)].add(key)
    for source in damaged:
        for key in _neighbours(_folder(source), in_folder) or [_folder(source)]:
            studies.setdefault(key, Study(key)).sources.append(source)
    return _without_attachments(list(studies.values()))


def _study(key: str, tags: Tags) -> Study:
    patient, issuer = tags.text("PatientID"), tags.text("IssuerOfPatientID")
    shown = (tags.text(keyword).replace("^", " ").strip() for keyword in _SHOWN)
    return Study(
        key, f"{patient}^^^{issuer}" if patient and issuer else patient or None, ", ".join(filter(None, shown))
    )


def _folder(source: Source) -> str:
    return os.path.dirname(source.path if source.member else source.file)


def _neighbours(folder: str, in_folder: dict[str, set[str]]) -> set[str]:
    """The studies in a folder or else, as a series may have a folder to itself, the one study around it."""
    if folder in in_folder:
        return in_folder[folder]
    parent = os.path.join(os.path.dirname(folder), "")
    around = {key for other, keys in in_folder.items() if os.path.join(other, "").startswith(parent) for key in keys}
    return around if len(around) == 1 else set()


def _read(source: Source, opener: Opener, memory: dict[Any, Any]) -> Tags | None:
    name = os.path.basename(source.member or source.file).lower()
    if name == "dicomdir":
        return None
    claimed = name.endswith(_SUFFIXES)
    try:
        with reading(source), opener.open(source) as file:
            start = file.read(132)
            claimed |= start[128:] == b"DICM"
            if not claimed and not start.startswith(_FIRST_GROUPS):
                return None
            file.seek(0)
            data = read_partial(file, lambda tag, *_: int(tag) > _LAST_TAG, force=True, specific_tags=[*_TAGS])
            tags = Tags(data, memory=memory)
            # The series' UID comes last: without it, the others may have been cut short.
            # All are converted here, where a failure names the file and pydicom's warnings are silenced.
            if not all([tags.text(keyword) for keyword in _KEYWORDS][-2:]):
                raise SemiSegError("is truncated")
            return tags
    except SemiSegError as error:
        # A file that may not be opened could be DICOM, so its study must not pass as complete.
        if claimed or isinstance(error.__cause__, PermissionError):
            raise
        return None


def _without_attachments(studies: list[Study]) -> list[Study]:
    """A report or another modality that was exported with an MR study is no case of its own."""
    homes = {study.folder for study in studies if study.has_mr}
    patients = {study.patient_id for study in studies if study.has_mr} - {None}
    return [
        study for study in studies if study.has_mr or (study.patient_id not in patients and study.folder not in homes)
    ]
