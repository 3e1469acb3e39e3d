"""Finding the cases in what the user named."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from semiseg.errors import SemiSegError, about
from semiseg.imaging.acdc import is_acdc_folder, read_acdc_images
from semiseg.imaging.cine import Cine
from semiseg.imaging.dicom.source import Opener, Source, is_zip
from semiseg.imaging.files import data_files, format_of, read_file, without_suffix
from semiseg.imaging.series import Choice, ChoiceError

if TYPE_CHECKING:
    from semiseg.imaging.dicom.studies import Study

RESULT_MARKER = "semiseg-case.json"  # a folder with this file is a result, not an input


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    dicom_files: tuple[Source, ...] = field(default=(), repr=False)
    study: str = ""
    # These two can name the patient: no result may store them.
    patient_id: str | None = field(default=None, repr=False)  # DICOM's "ID" or "ID^^^issuer", or an ACDC folder's name
    description: str = field(default="", repr=False)  # of a DICOM study, for a person who must choose one

    @property
    def key(self) -> str:
        """Tells this case from every other, and shows nothing of its name."""
        return hashlib.sha256(os.fsencode(self.path.resolve()) + self.study.encode()).hexdigest()[:16]

    @property
    def files(self) -> tuple[Path, ...]:
        """What the case is read from."""
        if self.dicom_files:
            return tuple(map(Path, dict.fromkeys(source.file for source in self.dicom_files)))
        if os.path.isdir(self.path):
            return tuple(sorted(self.path.glob("[!.]*")))
        return (self.path, *data_files(self.path))

    def read(self, series: Sequence[int] = ()) -> Cine:
        """`series` are the numbers of the DICOM series to take; without them, the short-axis cine is looked for."""
        if not self.dicom_files:
            return self._read_other(series)
        from semiseg.imaging.dicom.choose import UndecidedError
        from semiseg.imaging.dicom.read import read_dicom

        with about(self.path):
            try:
                return read_dicom(self.dicom_files, series)
            except UndecidedError as error:
                cause, options = str(error), error.options
        raise ChoiceError(f"{self.path}: {cause}", [Choice(text, self, numbers) for numbers, text in options.items()])

    def _read_other(self, series: Sequence[int]) -> Cine:
        with about(self.path):
            if is_zip(self.path):
                _members(self.path)  # says so if it cannot be opened
                raise SemiSegError("the zip holds no DICOM files; unpack it if it holds other images or zips")
            if series and (format_of(self.path) or is_acdc_folder(self.path)):
                raise SemiSegError("it is not DICOM, so it has no series to choose from")
            if not self.path.is_dir():
                return read_file(self.path)
            if is_acdc_folder(self.path):
                return read_acdc_images(self.path)
            next(self.path.iterdir(), None)  # says so if the folder may not be read
            raise SemiSegError("it holds no NIfTI, NRRD, MetaImage or DICOM image")


def find_cases(path: Path) -> list[Case]:
    """At least one: whatever is wrong with `path` shows when its case is read."""
    name = without_suffix(Path(os.path.abspath(path))).strip(" .") or "case"
    if is_acdc_folder(path):
        return [_case(name, path)]
    is_folder = os.path.isdir(path)
    items = list(walk(path, _without_labels, is_acdc_folder)) if is_folder else [path]
    images = [item for item in items if format_of(item) or os.path.isdir(item)]
    studies, broken = _studies([item for item in items if not format_of(item) and os.path.isfile(item)])
    cases = [
        _case("_".join([*item.parent.relative_to(path).parts, without_suffix(item)]), item)
        for item in images + broken
        if item != path
    ]
    several = len(cases) + len(studies) > 1
    for study in studies:
        home = study.home if is_folder else path
        child = _child(path, study) if several else None
        cases.append(Case(child or name, home, tuple(study.sources), study.key, study.patient_id, study.description))
    return sorted(cases, key=lambda case: (case.name, case.study)) or [Case(name, path)]


def _case(name: str, path: Path) -> Case:
    return Case(name, path, patient_id=Path(os.path.abspath(path)).name if is_acdc_folder(path) else None)


def _child(path: Path, study: "Study") -> str | None:
    """The name of the one folder or zip directly in `path` that holds a study."""
    parts = study.folder.relative_to(path).parts
    return re.sub(r"(?i)\.zip$", "", parts[0]).strip(" .") if parts else None


def walk(
    top: Path, keep: Callable[[list[Path]], Iterable[Path]], is_case: Callable[[Path], bool] = lambda _: False
) -> Iterator[Path]:
    """Files, and the folders that are cases or cannot be listed. `keep` chooses among each folder's items."""
    seen: set[Path] = set()

    def below(folder: Path) -> Iterator[Path]:
        if folder.resolve() in seen or os.path.exists(folder / RESULT_MARKER):
            return
        seen.add(folder.resolve())
        try:
            items = sorted(item for item in folder.iterdir() if not item.name.startswith("."))
        except OSError:
            yield folder
            return
        for item in keep(items):
            yield from below(item) if os.path.isdir(item) and not is_case(item) else [item]

    return below(top)


def _without_labels(items: list[Path]) -> list[Path]:
    labels = {f"{without_suffix(item)}_gt" for item in items if format_of(item)}
    return [item for item in items if not (format_of(item) and without_suffix(item) in labels)]


def _studies(files: list[Path]) -> "tuple[list[Study], list[Path]]":
    """The DICOM studies in these files, and the zips that cannot be opened."""
    if not files:
        return [], []
    from semiseg.imaging.dicom.studies import find_studies

    sources, broken = [], []
    for file in files:
        try:
            sources += _members(file) if is_zip(file) else [Source(str(file))]
        except (SemiSegError, OSError):
            broken.append(file)
    return find_studies(sources), broken


def _members(path: Path) -> list[Source]:
    with Opener() as opener:
        return list(opener.members(path))
