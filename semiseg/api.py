"""The functions that the command line offers, for Python."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from semiseg.batch.cardiac import TASK, write_cardiac
from semiseg.batch.lesion import TASK as LESION_TASK
from semiseg.batch.lesion import write_lesion
from semiseg.cardiac.label_file import read_labels
from semiseg.cardiac.measure import measure
from semiseg.cardiac.result import CardiacResult
from semiseg.errors import SemiSegError, about
from semiseg.faults import Metrics
from semiseg.imaging.cine import Cine, Subject
from semiseg.imaging.photo import Photo, read_photo
from semiseg.imaging.read import read_cine
from semiseg.lesion import measure as lesion_measure
from semiseg.lesion.result import LesionResult, is_mask, read_result
from semiseg.results import Record, scene_writer, write_result

if TYPE_CHECKING:
    from semiseg.cardiac.model import CardiacModel
    from semiseg.lesion.model import LesionModel


def segment_cine(
    source: str | Path | Cine,
    output: str | Path | None = None,
    *,
    model: "str | Path | CardiacModel | None" = None,
    device: str = "auto",
    height_cm: float | None = None,
    weight_kg: float | None = None,
    heart_rate_bpm: float | None = None,
    scene: bool = False,
    exports: Sequence[str] = (),
) -> CardiacResult:
    """Segment and measure one case. Its files go into the folder `output`, if one is named."""
    from semiseg.cardiac.model import CardiacModel, load_cardiac_model
    from semiseg.cardiac.segment import segment_and_measure

    subject = Subject(height_cm=height_cm, weight_kg=weight_kg, heart_rate_bpm=heart_rate_bpm)
    cine = source if isinstance(source, Cine) else read_cine(source)
    cine = replace(cine, subject=cine.subject.updated(subject))
    loaded = model if isinstance(model, CardiacModel) else load_cardiac_model(model, device=device)
    with about("the cine" if isinstance(source, Cine) else source):
        result = segment_and_measure(cine, loaded)
    if output is not None:
        write_scene = scene_writer() if scene else None
        write_result(
            Path(output), lambda folder: write_cardiac(result, folder, exports, write_scene), Record(task=TASK)
        )
    return result


def segment_lesion(
    source: str | Path | Photo,
    output: str | Path | None = None,
    *,
    model: "str | Path | LesionModel | None" = None,
    device: str = "auto",
    mm_per_pixel: float | None = None,
    scene: bool = False,
    exports: Sequence[str] = (),
) -> LesionResult:
    """Segment and measure one photograph. Its files go into the folder `output`, if one is named."""
    from semiseg.lesion.model import LesionModel, load_lesion_model
    from semiseg.lesion.segment import segment_and_measure

    photo = source if isinstance(source, Photo) else read_photo(source)
    photo = photo if mm_per_pixel is None else replace(photo, mm_per_pixel=mm_per_pixel)
    loaded = model if isinstance(model, LesionModel) else load_lesion_model(model, device=device)
    result = segment_and_measure(photo, loaded)
    if output is not None:
        write_scene = scene_writer() if scene else None
        write_result(
            Path(output), lambda folder: write_lesion(result, folder, exports, write_scene), Record(task=LESION_TASK)
        )
    return result


def measure_labels(
    path: str | Path,
    *,
    label_map: Mapping[int, str] | None = None,
    height_cm: float | None = None,
    weight_kg: float | None = None,
    heart_rate_bpm: float | None = None,
    accept_gaps: bool = False,
    mm_per_pixel: float | None = None,
    **phases: int | None,
) -> Metrics:
    """The metrics of a label file, a mask, a result's folder or an ACDC folder.

    `phases` are ed_frame, es_frame, rv_ed_frame and rv_es_frame.
    """
    subject = Subject(height_cm=height_cm, weight_kg=weight_kg, heart_rate_bpm=heart_rate_bpm)
    if is_mask(Path(path)):
        if label_map or accept_gaps or subject != Subject() or {*phases.values()} - {None}:
            raise SemiSegError(f"{path} is a lesion's mask, whose only option is the millimetres a pixel")
        return _measure_mask(Path(path), mm_per_pixel)
    if mm_per_pixel is not None:
        raise SemiSegError(f"{path} is no lesion's mask, so it takes no millimetres a pixel")
    labels, reading = read_labels(Path(path), label_map)
    reading = replace(
        reading,
        subject=reading.subject.updated(subject),
        phases=replace(reading.phases, **{name: frame for name, frame in phases.items() if frame is not None}),
        accept_gaps=reading.accept_gaps or accept_gaps,
    )
    with about(path):
        return measure(labels, reading)


def _measure_mask(path: Path, mm_per_pixel: float | None) -> Metrics:
    mask, reading = read_result(path)
    reading = reading if mm_per_pixel is None else replace(reading, mm_per_pixel=mm_per_pixel)
    with about(path):
        return lesion_measure.measure(mask, reading)
