"""Finding the cases in what the user named."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from semiseg.errors import SemiSegError, about
from semiseg.imaging.acdc import is_acdc_folder, read_acdc_images
from semiseg.imaging.cine import Cine
from semiseg.imaging.files import format_of, read_file, without_suffix

RESULT_MARKER = "semiseg-case.json"  # a folder with this file is a result, not an input
_DICOM_SUFFIXES = (".dcm", ".ima")


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    dicom_files: tuple[Path, ...] = ()
    study: str = ""
    patient_id: str | None = None  # a DICOM patient's issuer and ID; no result may store it

    @property
    def key(self) -> str:
        """Tells this case from every other, and shows nothing of its name."""
        return hashlib.sha256(os.fsencode(self.path.resolve()) + self.study.encode()).hexdigest()[:16]

    @property
    def files(self) -> tuple[Path, ...]:
        """What the case is read from."""
        if self.dicom_files:
            return self.dicom_files
        return tuple(sorted(self.path.glob("[!.]*"))) if os.path.isdir(self.path) else (self.path,)

    def read(self, series: Sequence[int] = ()) -> Cine:
        """`series` are the numbers of the DICOM series to take; without them, the short-axis cine is looked for."""
        with about(self.path):
            if self.dicom_files:
                from semiseg.imaging.dicom import read_dicom

                return read_dicom(self.dicom_files)
            if not self.path.is_dir():
                return read_file(self.path)
            if is_acdc_folder(self.path):
                return read_acdc_images(self.path)
            next(self.path.iterdir(), None)  # says so if the folder may not be read
            raise SemiSegError("it holds no NIfTI, NRRD, MetaImage or DICOM image")


def find_cases(path: Path) -> list[Case]:
    """At least one: whatever is wrong with `path` shows when its case is read."""
    name = without_suffix(Path(os.path.abspath(path))).strip(" .") or "case"
    if not os.path.isdir(path):
        return [Case(name, path, (path,) if _is_dicom(path) else ())]
    if is_acdc_folder(path):
        return [Case(name, path)]
    cases, dicom_files = [], []
    for item in _walk(path, set()):
        if os.path.isdir(item) or format_of(item):
            cases.append(Case("_".join([*item.parent.relative_to(path).parts, without_suffix(item)]), item))
        elif _is_dicom(item):
            dicom_files.append(item)
    studies = _by_study(dicom_files)
    for study, files in studies.items():
        home = Path(os.path.commonpath([file.parent for file in files]))
        child = home.relative_to(path).parts[:1] if cases or len(studies) > 1 else ()
        cases.append(Case(child[0] if child else name, home, tuple(files), study))
    return sorted(cases, key=lambda case: case.name) or [Case(name, path)]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Files, and the folders that are cases: ACDC's, and those that cannot be listed."""
    if folder.resolve() in seen or os.path.exists(folder / RESULT_MARKER):
        return
    seen.add(folder.resolve())
    try:
        items = sorted(item for item in folder.iterdir() if not item.name.startswith("."))
    except OSError:
        yield folder
        return
    images = {without_suffix(item) for item in items if format_of(item)}
    for item in items:
        if (name := without_suffix(item)).endswith("_gt") and name.removesuffix("_gt") in images:
            continue  # the labels of the image beside it
        if os.path.isdir(item) and not is_acdc_folder(item):
            yield from _walk(item, seen)
        else:
            yield item


def _is_dicom(path: Path) -> bool:
    if format_of(path) or not os.path.isfile(path) or path.name.upper() == "DICOMDIR":
        return False
    if path.suffix.lower() in _DICOM_SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    except OSError:
        return True  # it may be one, so its study must not pass as complete


def _by_study(files: list[Path]) -> dict[str, list[Path]]:
    """A file too damaged to tell its study joins those in its folder, and reading them names it."""
    if not files:
        return {}
    from semiseg.imaging.dicom_image import study_of

    studies, in_folder = defaultdict(list), defaultdict(set)
    damaged = []
    for file in files:
        if study := study_of(file):
            studies[study].append(file)
            in_folder[file.parent].add(study)
        else:
            damaged.append(file)
    for file in damaged:
        for study in in_folder.get(file.parent) or {str(file.parent)}:
            studies[study].append(file)
    return studies
