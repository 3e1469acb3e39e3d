"""Calls that read and write files in the worker, whose Python has the libraries for it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from semiseg.batch.revisit import find_source, save_edit
from semiseg.batch.sources import source_digest, source_stamp
from semiseg.cardiac.label_file import read_labels
from semiseg.cardiac.measure import measure as measure_cine
from semiseg.cardiac.result import CardiacResult
from semiseg.errors import SemiSegError, about
from semiseg.files import unused_path
from semiseg.imaging.cases import Case, find_cases
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array
from semiseg.imaging.photo import Photo
from semiseg.imaging.photo_cases import PhotoCase, find_photos
from semiseg.imaging.read import only_case, read_long_axes
from semiseg.lesion.measure import measure as measure_mask
from semiseg.lesion.result import LesionResult, read_result
from semiseg.results import DRAWN_FILE, Record, read_drawn, read_record, write_result
from semiseg.worker.messages import Channel, Question

Result = CardiacResult | LesionResult


@dataclass
class Origin:
    """Where a study came from. It can name the patient, so it lives in memory and is never saved."""

    name: str = ""
    case: Case | PhotoCase | None = None
    patient: str | None = None
    result_folder: Path | None = None
    result_files: Any = None  # that folder's record, when it was opened or last saved
    filed: Any = None  # its place in a dataset
    saved_changes: int = 0  # the editor's count when the result folder was last up to date
    filed_changes: int = 0  # and when the dataset was


@dataclass(frozen=True, eq=False)
class Opened:
    image: Cine | Photo
    origin: Origin = field(default_factory=Origin)
    result: Result | None = None
    drawn: Array | None = None
    long_axes: Sequence[Cine] = ()
    uncertainty: Array | None = None  # (frame, slice, row, column), from 0 to 255


def draw_phantom(_: Channel) -> Opened:
    from semiseg.cardiac.phantom import make_phantom

    return Opened(make_phantom().cine)


def open_cine(_: Channel, source: Path | Case, series: Sequence[int] = ()) -> Opened:
    case = source if isinstance(source, Case) else only_case(source)
    cine, long_axes = case.read(series), []
    with suppress(SemiSegError):  # they only help the reader, so a broken one must not bar the stack
        long_axes = read_long_axes(case, cine)
    return Opened(cine, Origin(case.name, case, case.patient_id), long_axes=long_axes)


def open_photo(_: Channel, case: PhotoCase) -> Opened:
    return Opened(case.read(), Origin(case.name, case, case.patient_id))


def open_result(link: Channel, task: str, folder: Path, moved_to: Path | None = None) -> Opened | Question:
    """A batch case's folder with its input. Asks for the input if that is not where the batch found it."""
    record = read_record(folder)
    if record.task != task:
        raise SemiSegError(f"{folder} is not the folder of one {task} case's result")
    find, reopen = _REOPENING[task]
    try:
        case = find_source(folder, find, moved_to)
    except SemiSegError as error:
        if moved_to:
            raise
        return Question("source", str(error))
    with about(folder):
        opened = reopen(link, case, folder)
    origin = replace(opened.origin, result_folder=folder, result_files=record.files)
    return replace(opened, origin=origin)


def _reopen_cine(link: Channel, case: Case, folder: Path) -> Opened:
    opened = open_cine(link, case, read_record(folder).settings.get("series", ()))
    labels, reading = read_labels(folder)
    assert isinstance(opened.image, Cine)
    _check_fit(labels.pixels.shape, opened.image.pixels.shape)
    result = CardiacResult(opened.image, labels, reading, measure_cine(labels, reading))
    return replace(opened, result=result, drawn=read_drawn(folder, labels.pixels.shape))


def _reopen_photo(link: Channel, case: PhotoCase, folder: Path) -> Opened:
    opened, (mask, reading) = open_photo(link, case), read_result(folder)
    assert isinstance(opened.image, Photo)
    _check_fit(mask.shape, opened.image.shape)
    result = LesionResult(opened.image, mask, reading, measure_mask(mask, reading))
    return replace(opened, result=result, drawn=read_drawn(folder, (1, 1, *mask.shape)))


def _check_fit(labels: Sequence[int], image: Sequence[int]) -> None:
    if labels != image:
        ours, its = (" x ".join(map(str, shape)) for shape in (labels, image))
        raise SemiSegError(f"its labels have the shape {ours}, but its input {its}; were they turned or resized?")


_REOPENING: dict[str, tuple[Callable[[Path], Sequence[Any]], Callable[[Channel, Any, Path], Opened]]] = {
    "cardiac": (find_cases, _reopen_cine),
    "lesion": (find_photos, _reopen_photo),
}


def save_result(_: Channel, result: Result, drawn: Array | None, origin: Origin) -> Origin:
    """Over the batch result that it was opened from, whose row in the summary follows."""
    assert origin.result_folder
    record = read_record(origin.result_folder)
    if record.files != origin.result_files:
        raise SemiSegError(f"{origin.result_folder} was written anew since you opened it; export your version")
    formats = record.settings.get("exports", ())
    save_edit(origin.result_folder, lambda folder: _write(folder, result, drawn, origin, formats))
    return replace(origin, result_files=read_record(origin.result_folder).files)


def export_result(
    _: Channel, result: Result, drawn: Array | None, origin: Origin, folder: Path, formats: Sequence[str]
) -> Path | Question:
    """Into `folder`, or beside it if that is taken. Asks for the DICOM source if it is needed and not known."""
    if "dicom" in formats and not origin.case:
        return Question("source", "DICOM objects refer to their source images")
    folder = unused_path(folder.parent, folder.name, "") if folder.exists() else folder
    settings = {
        "exports": list(formats),
        "series": list(result.cine.series if isinstance(result, CardiacResult) else ()),
    }
    record = Record(task=_task(result), settings=settings, edited=result.metrics["edited"])
    if case := origin.case:
        with suppress(OSError):
            record = replace(record, key=case.key, source_stamp=source_stamp(case), source_digest=source_digest(case))
    write_result(folder, lambda partial: _write(partial, result, drawn, origin, formats), record)
    return folder


def _task(result: Result) -> str:
    return "cardiac" if isinstance(result, CardiacResult) else "lesion"


def _write(folder: Path, result: Result, drawn: Array | None, origin: Origin, formats: Sequence[str]) -> None:
    if isinstance(result, CardiacResult) and isinstance(origin.case, Case):
        result = _with_source(result, origin.case, dicom="dicom" in formats)
    result.write(folder)
    import_module(f"semiseg.export.{_task(result)}").export(result, folder, formats)
    if drawn is not None and result.metrics["edited"]:
        np.savez_compressed(folder / DRAWN_FILE, labels=drawn)


def _with_source(result: CardiacResult, case: Case, *, dicom: bool) -> CardiacResult:
    """A scene holds neither the DICOM images' identities nor a NIfTI header, so they come from the source again."""
    if dicom:
        from semiseg.export.dicom_sources import with_source

        return with_source(result, case.path, result.cine.series)
    with suppress(SemiSegError):
        if not case.dicom_files and np.array_equal((cine := case.read()).pixels, result.cine.pixels):
            return replace(result, labels=replace(result.labels, nifti_header=cine.nifti_header))
    return result
