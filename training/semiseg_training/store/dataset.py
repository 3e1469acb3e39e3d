"""The dataset, as a panel or the command line uses it."""

import getpass
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar, get_args

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.files import read_json, write_json
from semiseg.imaging.geometry import Array
from semiseg.models.card import BUNDLED
from semiseg_training.marker import DATASET_FILE, FORMAT, is_dataset
from semiseg_training.store import cines, photos
from semiseg_training.store.case import CASE_ID, StoredCase, case_names, checked
from semiseg_training.store.commit import remove, sweep
from semiseg_training.store.desk import Desk
from semiseg_training.store.duplicates import merge
from semiseg_training.store.intake import Intake
from semiseg_training.store.kind import Match, box_mask
from semiseg_training.store.patients import KEY_FILE, Patients
from semiseg_training.store.records import (
    Added,
    Box,
    Entry,
    Image,
    OpenCase,
    Revision,
    Side,
    Status,
    Submission,
)

FORMAT_VERSION = 1
_KINDS = {"cardiac": cines.KIND, "lesion": photos.KIND}
Result = TypeVar("Result")


class Dataset:
    """One annotator's view of a dataset folder, which others may be using at the same time.

    A review panel runs:

        dataset = Dataset(folder, task="cardiac")
        entry = dataset.next()  # claims it; None when the queue is empty
        case = dataset.open(entry.id)
        ...  # show case.image, and edit a copy of case.labels
        done = Submission(labels=edited, approved_frames=[ed, es], drawn=case.drawn, model=case.model, phases=phases)
        entry = dataset.submit(entry.id, done, based_on=case.based_on)  # the next one is based on entry.revision.number

    An image that did not come from `open` goes in through `add`, with or without a submission, as often as wanted.
    A refusal is a SemiSegError, and a full disk an OSError; either leaves the dataset whole. Ranking and training
    need torch, so they are commands: `semiseg dataset rank DIR` and `semiseg train DIR`.
    """

    def __init__(self, folder: Path, *, task: str | None = None, annotator: str | None = None) -> None:
        """A dataset of another `task` is refused. `annotator` is the login name unless given."""
        if not is_dataset(folder):
            raise SemiSegError(f"{folder} is not a SemiSeg dataset; `semiseg dataset init` makes one")
        stored = read_json(folder / DATASET_FILE)
        if (version := stored.get("format_version")) != FORMAT_VERSION:
            raise SemiSegError(f"{folder} has dataset format {version}; this SemiSeg reads format {FORMAT_VERSION}")
        if stored.get("task") not in ([task] if task else _KINDS):
            raise SemiSegError(f"{folder} is a {stored.get('task')} dataset, not a {task or ' or '.join(_KINDS)} one")
        self.folder, self.annotator = folder, (annotator or "").strip() or getpass.getuser()
        self.task: str = stored["task"]
        self.bundled_model: str = stored.get("bundled_model", BUNDLED[self.task][0])  # ranks and trains by default
        self.kind, self._cases_folder, self._desk = _KINDS[self.task], folder / "cases", Desk(folder, self.annotator)
        self._intake = Intake(self._cases_folder, self.kind, Patients(folder), self.annotator)
        with suppress(FileNotFoundError):
            sweep(self._cases_folder)

    @classmethod
    def create(cls, folder: Path, task: str, *, bundled_model: str | None = None, annotator: str | None = None) -> Self:
        """In a new or empty folder. A lesion dataset's `bundled_model` is "skin" or "polyp"."""
        if task not in _KINDS:
            raise SemiSegError(f"the task must be {' or '.join(_KINDS)}, got {task!r}")
        if bundled_model not in (None, *BUNDLED[task]):
            raise SemiSegError(f"a {task} dataset's model is {' or '.join(BUNDLED[task])}, got {bundled_model!r}")
        folder.mkdir(parents=True, exist_ok=True)
        if any(path.name != KEY_FILE for path in folder.glob("[!.]*")):
            raise SemiSegError(f"{folder} is {'already a dataset' if is_dataset(folder) else 'not empty'}")
        Patients(folder).make_key()
        about_it = {"task": task, "bundled_model": bundled_model or BUNDLED[task][0]}
        write_json(folder / DATASET_FILE, {"format": FORMAT, "format_version": FORMAT_VERSION} | about_it)
        return cls(folder, annotator=annotator)

    def add(
        self,
        image: Image,
        patient: str | None,
        *,
        submission: Submission | None = None,
        hide: Sequence[Box] = (),
        side: Side | None = None,
        based_on: int | None = None,
        only_new: bool = False,
    ) -> Added:
        """Store an image, and its labels in the same step: if they are refused, nothing is written.

        `patient` is any text that is the same for all of a patient's images, such as `Case.patient_id`; without it
        a new scan raises PatientNeededError. The boxes in `hide` are blanked first, on every slice and frame.
        `side` counts only for a new patient. A scan that is already there stays one case, which gets the boxes and
        the labels; `based_on` is only for going on after a ConflictError. With `only_new`, labels that the case has
        had before change nothing, so that they undo no later correction, reopening or rejection.
        """
        if not isinstance(image, self.kind.image_type):
            raise SemiSegError(f"{self.folder} is a {self.task} dataset, and takes no {type(image).__name__.lower()}")
        return self._intake.add(
            image, patient, submission=submission, hide=hide, side=side, based_on=based_on, only_new=only_new
        )

    def __contains__(self, case: str) -> bool:
        return bool(CASE_ID.fullmatch(case)) and (self._cases_folder / case).is_dir()

    def case(self, case: str) -> StoredCase:
        if case not in self:
            raise SemiSegError(f"{self.folder} has no case {case}")
        return StoredCase(self._cases_folder / case, self.kind)

    def entry(self, case: str) -> Entry:
        return self.case(case).entry()

    def entries(self) -> list[Entry]:
        """Every case, rejected ones too."""
        found = []
        for name in case_names(self._cases_folder):
            case = StoredCase(self._cases_folder / name, self.kind)
            try:
                found.append(case.entry())
            except SemiSegError:
                if case.folder.exists():  # or someone has just purged it
                    raise
        return found

    def approved(self, side: str | None = None) -> list[Entry]:
        if side not in (None, *get_args(Side)):
            raise SemiSegError(f"{self.folder} has no split {side!r}; it has: {', '.join(get_args(Side))}")
        return [entry for entry in self.entries() if entry.state == "approved" and side in (None, entry.side)]

    def truth(self, entry: Entry) -> tuple[Image, Array]:
        """The image, and labels that are empty outside the approved frames."""
        case = self.case(entry.id)
        labels = np.zeros(case.facts["shape"], np.uint8)
        for frame in entry.revision.approved_frames:
            labels[frame] = case.frame_labels(entry.revision, frame)
        return case.image(), self.kind.unframed(labels)

    def for_training(self, watched: int) -> list[Entry]:
        """The training side less its rejected cases, and up to `watched` approved validation cases."""
        entries = self.entries()
        training = [entry for entry in entries if entry.side == "train" and entry.state != "rejected"]
        return training + [e for e in entries if e.side == "validation" and e.state == "approved"][:watched]

    def queue(self) -> list[Entry]:
        """The open cases that nobody else has claimed: begun ones, the ranked by score, the unranked, the skipped."""
        claimed, skipped = self._desk.claimed_by_others(), {case: n for n, case in enumerate(self._desk.skipped())}
        return sorted(
            (entry for entry in self.entries() if entry.state == "open" and entry.id not in claimed),
            key=lambda e: (skipped.get(e.id, -1), not e.revision.number, not e.rank, -e.rank.score if e.rank else 0),
        )

    def next(self) -> Entry | None:
        """Claim the head of the queue, in place of this annotator's earlier claim."""
        for entry in self.queue():
            if self._desk.claim(entry.id):
                return entry
        self.release()
        return None

    def claim(self, case: str) -> bool:
        """Keep it out of others' queues for two hours, in place of the earlier claim. False if someone has it too."""
        return self._desk.claim(self.case(case).id)

    def release(self) -> None:
        self._desk.release()

    def skip(self, case: str) -> None:
        """Send it to the end of this annotator's queue."""
        self._desk.skip(self.case(case).id)

    def open(self, case: str) -> OpenCase:
        """Only reads."""
        return self.case(case).open()

    def submit(self, case: str, submission: Submission, *, based_on: int) -> Entry:
        """Check the labels, then store them as a new revision. See DoubtfulLabelsError and ConflictError."""
        stored = self.case(case)
        stored.submit(checked(submission, self.kind, stored.facts["shape"]), self.annotator, based_on)
        if submission.approved_frames:
            with suppress(OSError):  # the labels are safe, and a claim expires
                self._desk.release(case)
        return stored.entry()

    def amend(self, case: str, submission: Submission, *, based_on: int | None = None) -> Entry:
        """Like `submit`, for someone who has not opened the case: the frames that were approved earlier stay."""
        stored = self.case(case)
        in_place = Match(list(range(stored.facts["shape"][0])), lambda labels: labels)
        merge(stored, in_place, checked(submission, self.kind, stored.facts["shape"]), self.annotator, based_on)
        return stored.entry()

    def history(self, case: str) -> list[Revision]:
        return self.case(case).history()

    def reject(self, case: str, reason: str = "") -> None:
        """Keep it, but out of the queue, training and exports."""
        self.case(case).mark("rejected", self.annotator, reason)
        self._desk.release(case)

    def reopen(self, case: str) -> None:
        """Put it back in the queue with its labels, which do not train until they are approved again."""
        self.case(case).mark("reopened", self.annotator, "")

    def hide(self, case: str, boxes: Sequence[Box]) -> None:
        """Blank text that was noticed only after the image was stored. This cannot be undone."""
        stored = self.case(case)
        stored.hide(box_mask(boxes, stored.facts["shape"][1:]))

    def purge(self, case: str) -> None:
        """Delete its images, revisions and caches for good. Its patient's pseudonym keeps its side."""
        remove(self.case(case).folder)
        self._desk.release(case)

    def despite_purges(self, job: Callable[[], Result]) -> Result:
        """Run a long job again if it fails after someone has purged a case."""
        while True:
            names = set(case_names(self._cases_folder))
            try:
                return job()
            except (SemiSegError, OSError):
                if names <= set(case_names(self._cases_folder)):
                    raise

    def status(self) -> Status:
        entries = self.entries()
        approved, waiting = ([entry for entry in entries if entry.state == state] for state in ("approved", "open"))
        sides = list({entry.patient: entry.side for entry in approved}.values())
        return Status(
            task=self.task,
            cases=len(entries),
            patients=len({entry.patient for entry in entries}),
            open=len(waiting),
            unranked=sum(entry.rank is None for entry in waiting),
            approved=len(approved),
            rejected=len(entries) - len(approved) - len(waiting),
            approved_frames=sum(len(entry.revision.approved_frames) for entry in approved),
            approved_training_patients=sides.count("train"),
            approved_validation_patients=sides.count("validation"),
        )
