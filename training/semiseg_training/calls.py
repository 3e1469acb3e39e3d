"""What the review panel has the worker do with a dataset. Slicer imports this, so the store loads only on use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from semiseg.cardiac import measure as cardiac
from semiseg.cardiac.phases import Phases
from semiseg.cardiac.result import CardiacResult
from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array
from semiseg.imaging.photo import Photo
from semiseg.lesion import measure as lesion
from semiseg.lesion.result import LesionResult
from semiseg.models.card import model_folder, read_card
from semiseg.worker.files import Opened, Origin, Result
from semiseg.worker.messages import Channel, Question

if TYPE_CHECKING:
    from semiseg_training.store import Dataset, OpenCase, Submission

Box = tuple[int, int, int, int]  # left, top, right, bottom


@dataclass(frozen=True)
class Desk:
    """Who works on which dataset."""

    folder: Path
    task: str
    annotator: str

    def open(self) -> "Dataset":
        from semiseg_training.store import Dataset

        return Dataset(self.folder, task=self.task, annotator=self.annotator)


@dataclass(frozen=True, eq=False, kw_only=True)
class Filed:
    """A study's place in a dataset."""

    folder: Path | None  # None for a duplicate: it can lie on another grid, so each revision must go through `add`
    bundled_model: str
    case: str
    based_on: int
    open: bool  # still in the queue
    approved_frames: tuple[int, ...] = ()
    slice_scores: Array | None = None  # (frame, slice); higher is less certain


@dataclass(frozen=True, eq=False, kw_only=True)
class Filing:
    """An image for the dataset, with the frames of it that a person approves."""

    image: Cine | Photo
    origin: Origin
    hide: Sequence[Box] = ()
    result: Result | None = None
    drawn: Array | None = None
    approved_frames: Sequence[int] = ()
    confirmed: bool = False
    based_on: int | None = None  # after a conflict


def create(_: Channel, desk: Desk, bundled_model: str | None) -> None:
    from semiseg_training.store import Dataset

    Dataset.create(desk.folder, desk.task, bundled_model=bundled_model)


def status(_: Channel, desk: Desk) -> str:
    found = desk.open().status()
    return f"{found} Not ranked yet: {found.unranked}." if found.unranked else str(found)


def closed_cases(_: Channel, desk: Desk) -> dict[str, str]:
    """A line for each approved or rejected case, by its ID; the latest first."""
    entries = sorted((e for e in desk.open().entries() if e.state != "open"), key=lambda e: e.revision.time)
    return {e.id: f"{e.id}: {e.state} by {e.revision.annotator}, {e.revision.time}" for e in reversed(entries)}


def open_next(_: Channel, desk: Desk, skip: str | None = None) -> Opened:
    dataset = desk.open()
    if skip:
        dataset.skip(skip)
    if (entry := dataset.next()) is None:
        raise SemiSegError("no case is waiting; add images to the dataset, or reopen a case")
    return _opened(dataset, dataset.open(entry.id))


def reopen(_: Channel, desk: Desk, case: str) -> Opened:
    dataset = desk.open()
    dataset.reopen(case)
    dataset.claim(case)
    return _opened(dataset, dataset.open(case))


def hide(_: Channel, desk: Desk, case: str, boxes: Sequence[Box]) -> None:
    desk.open().hide(case, boxes)


def reject(_: Channel, desk: Desk, case: str) -> None:
    desk.open().reject(case)


def purge(_: Channel, desk: Desk, case: str) -> None:
    desk.open().purge(case)


def file(_: Channel, desk: Desk, filing: Filing) -> Filed | Question:
    """Asks for a "patient", whether labels are "doubtful" or right, or what to do about a "conflict"."""
    from semiseg_training import store

    filed: Filed | None = filing.origin.filed
    dataset, submission = desk.open(), _submission(filing)
    try:
        if filed and filed.folder == desk.folder:
            if filing.hide:
                dataset.hide(filed.case, filing.hide)
            if submission is None:
                return filed
            based_on = filed.based_on if filing.based_on is None else filing.based_on
            revision = dataset.submit(filed.case, submission, based_on=based_on).revision
            return replace(filed, based_on=revision.number, open=False, approved_frames=tuple(revision.approved_frames))
        added = dataset.add(
            filing.image, filing.origin.patient, submission=submission, hide=filing.hide, based_on=filing.based_on
        )
    except store.PatientNeededError as error:
        return Question("patient", str(error))
    except store.DoubtfulLabelsError as error:
        return Question("doubtful", str(error))
    except store.ConflictError as error:
        return Question("conflict", str(error), error.newest.number)
    return Filed(
        folder=None if added.duplicate else desk.folder,
        bundled_model=dataset.bundled_model,
        case=added.entry.id,
        based_on=added.entry.revision.number,
        open=added.entry.state == "open",
        approved_frames=tuple(filing.approved_frames),
    )


def _submission(filing: Filing) -> "Submission | None":
    from semiseg_training.store import Submission

    result, drawn = filing.result, filing.drawn
    if result is None:
        return None
    if isinstance(result, CardiacResult):
        measured = {key: result.metrics[key] for key in ("ed_frame", "es_frame")}
        labels, phases = result.labels.pixels, replace(result.reading.phases, **measured)
    else:
        labels, phases, drawn = result.mask, Phases(), None if drawn is None else drawn[0, 0].astype(bool)
    return Submission(
        labels=labels,
        approved_frames=filing.approved_frames,
        drawn=drawn,
        model=result.metrics["model"],
        phases=phases,
        confirmed=filing.confirmed,
    )


def _opened(dataset: "Dataset", case: "OpenCase") -> Opened:
    filed = Filed(
        folder=dataset.folder,
        bundled_model=dataset.bundled_model,
        case=case.entry.id,
        based_on=case.based_on,
        open=True,
        approved_frames=case.approved_frames,
        slice_scores=case.slice_scores,
    )
    opened = Opened(case.image, Origin(f"Case {case.entry.id}", filed=filed), drawn=case.drawn)
    if case.labels is None:
        return opened
    image, edited = case.image, case.drawn is None
    result: Result
    if isinstance(image, Cine):
        labels = image.with_pixels(case.labels)
        # The ranking model's phases follow from its curve; only a person's are fixed.
        phases = case.phases if case.entry.revision.labels_in else Phases()
        reading = cardiac.Reading.of(image, model=case.model, phases=phases, edited=edited)
        result, uncertainty = CardiacResult(image, labels, reading, cardiac.measure(labels, reading)), case.uncertainty
    else:
        (finding,) = read_card(model_folder(dataset.bundled_model, task="lesion"), task="lesion").labels
        facts = lesion.Reading(model=case.model or "", finding=finding, mm_per_pixel=image.mm_per_pixel, edited=edited)
        result = LesionResult(image, case.labels, facts, lesion.measure(case.labels, facts))
        uncertainty = None if case.uncertainty is None else case.uncertainty[None, None]
    return replace(opened, result=result, uncertainty=uncertainty)
