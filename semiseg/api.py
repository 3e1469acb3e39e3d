"""The functions that the command line offers, for Python."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from semiseg.batch.cardiac import TASK, write_cardiac
from semiseg.cardiac.label_file import read_labels
from semiseg.cardiac.measure import Metrics, measure
from semiseg.cardiac.result import CardiacResult
from semiseg.errors import about
from semiseg.imaging.cine import Cine, Subject
from semiseg.imaging.read import read_cine
from semiseg.results import Record, scene_writer, write_result

if TYPE_CHECKING:
    from semiseg.cardiac.model import CardiacModel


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


def measure_labels(
    path: str | Path,
    *,
    label_map: Mapping[int, str] | None = None,
    height_cm: float | None = None,
    weight_kg: float | None = None,
    heart_rate_bpm: float | None = None,
    accept_gaps: bool = False,
    **phases: int | None,
) -> Metrics:
    """The metrics of a label file or an ACDC folder. `phases` are ed_frame, es_frame, rv_ed_frame and rv_es_frame."""
    subject = Subject(height_cm=height_cm, weight_kg=weight_kg, heart_rate_bpm=heart_rate_bpm)
    labels, reading = read_labels(Path(path), label_map)
    reading = replace(
        reading,
        subject=reading.subject.updated(subject),
        phases=replace(reading.phases, **{name: frame for name, frame in phases.items() if frame is not None}),
        accept_gaps=reading.accept_gaps or accept_gaps,
    )
    with about(path):
        return measure(labels, reading)
