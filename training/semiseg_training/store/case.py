"""One case's folder: its images, its revisions and the models' proposals."""

import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from semiseg.cardiac.phases import Phases
from semiseg.errors import SemiSegError, about
from semiseg.files import read_json, replacing, write_json
from semiseg.imaging.geometry import Array
from semiseg_training.store.commit import TakenError, committing, numbered, numbers_in
from semiseg_training.store.kind import Facts, Kind
from semiseg_training.store.records import (
    ConflictError,
    DoubtfulLabelsError,
    Entry,
    FrameStatus,
    Image,
    OpenCase,
    Proposal,
    Rank,
    Revision,
    Submission,
)

CASE_FILE = "case.json"
CASE_ID = re.compile("c[0-9a-f]{12}")
_REVISION_FILE, _RANK_FILE, _UNCERTAINTY_FILE, _DRAWN = "revision.json", "rank.json", "uncertainty.npz", "drawn"
Record = TypeVar("Record", Revision, Rank)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def case_names(folder: Path) -> list[str]:
    return sorted(filter(CASE_ID.fullmatch, os.listdir(folder))) if folder.exists() else []


def checked(submission: Submission, kind: Kind, shape: Iterable[int]) -> Submission:
    """With labels by frame, or refused."""
    shape, frames = tuple(shape), sorted({int(frame) for frame in submission.approved_frames})
    labels, drawn = kind.framed(submission.labels), None if submission.drawn is None else kind.framed(submission.drawn)
    for array in (labels, drawn):
        if array is not None and array.shape != shape:
            raise SemiSegError(f"the labels lie on another grid: their shape is {array.shape}, the image's {shape}")
    if outside := [frame for frame in frames if not 0 <= frame < shape[0]]:
        raise SemiSegError(f"frame {outside[0]} cannot be approved: the frames are 0 to {shape[0] - 1}")
    submission.phases.check(shape[0])
    if (doubts := kind.check(labels, frames)) and not submission.confirmed:
        raise DoubtfulLabelsError("; ".join(doubts[:3]) + (f"; and {len(doubts) - 3} more" if doubts[3:] else ""))
    return replace(submission, labels=labels, drawn=drawn, approved_frames=frames)


class StoredCase:
    """Labels here are by frame, and submissions have been `checked`."""

    def __init__(self, folder: Path, kind: Kind) -> None:
        self.folder, self.kind, self.id = folder, kind, folder.name

    @property
    def revisions(self) -> Path:
        return self.folder / "revisions"

    @property
    def proposals(self) -> Path:
        return self.folder / "proposals"

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    @cached_property
    def facts(self) -> Facts:
        with about(self.folder / CASE_FILE):
            return dict(read_json(self.folder / CASE_FILE))

    def history(self) -> list[Revision]:
        return [_read(Revision, numbered(self.revisions, n) / _REVISION_FILE) for n in numbers_in(self.revisions)]

    def newest(self) -> Revision:
        folder = _newest(self.revisions)
        return _read(Revision, folder / _REVISION_FILE) if folder else Revision()

    def entry(self) -> Entry:
        facts, proposal = self.facts, _newest(self.proposals)
        return Entry(
            id=self.id,
            patient=facts["patient"],
            side=facts["side"],
            frames=facts["shape"][0],
            revision=self.newest(),
            rank=_read(Rank, proposal / _RANK_FILE) if proposal else None,
        )

    def image(self) -> Image:
        image: Image = self.kind.read_image(self.folder, self.facts)
        return image

    def frame_labels(self, revision: Revision, frame: int) -> Array:
        labels = self.kind.read_labels(numbered(self.revisions, revision.labels_in), frame, self.facts)
        if labels is None:
            raise SemiSegError(f"{numbered(self.revisions, revision.labels_in)} has lost the labels of frame {frame}")
        return labels

    def labels(self, revision: Revision) -> tuple[Array, Array | None]:
        """As submitted, and as the model drew them."""
        labels = np.zeros(self.facts["shape"], np.uint8)
        for frame in revision.labelled_frames:
            labels[frame] = self.frame_labels(revision, frame)
        folder = numbered(self.revisions, revision.labels_in)
        known = (folder / _DRAWN).exists() or any(count is not None for count in revision.changed_px)
        return labels, self._read_over(labels.copy(), folder / _DRAWN) if known else None

    def open(self) -> OpenCase:
        entry, proposal = self.entry(), _newest(self.proposals)
        revision = entry.revision
        labels = drawn = uncertainty = slice_scores = None
        model, phases = revision.model, revision.phases
        if revision.labels_in:
            labels, drawn = self.labels(revision)
        if proposal:
            with about(proposal / _UNCERTAINTY_FILE), np.load(proposal / _UNCERTAINTY_FILE) as stored:
                uncertainty, slice_scores = stored["uncertainty"], stored.get("slice_scores")
            if labels is None:
                rank = _read(Rank, proposal / _RANK_FILE)  # a ranking may have landed since `entry` was read
                labels = self._read_over(np.zeros(self.facts["shape"], np.uint8), proposal)
                drawn, model, phases = labels.copy(), rank.model, rank.phases

        def status(frame: int) -> FrameStatus:
            if frame in revision.approved_frames:
                return "approved"
            return "model-labelled" if labels is not None and labels[frame].any() else "unlabelled"

        return OpenCase(
            entry=entry,
            image=self.image(),
            labels=None if labels is None else self.kind.unframed(labels),
            frame_status=tuple(map(status, range(entry.frames))),
            approved_frames=tuple(revision.approved_frames),
            drawn=None if drawn is None else self.kind.unframed(drawn),
            model=model,
            phases=Phases(**phases),
            uncertainty=uncertainty,
            slice_scores=slice_scores,
        )

    def submit(self, submission: Submission, annotator: str, based_on: int) -> None:
        try:
            with self._revising(based_on) as partial:
                self._write(partial, submission, annotator, based_on + 1)
        except ConflictError as conflict:
            path = self.folder / f"conflict-{uuid.uuid4().hex[:8]}"
            with committing(path) as partial:
                self._write(partial, submission, annotator, based_on + 1)
            raise ConflictError(f"{conflict}; your labels are kept in {path}", conflict.newest) from None

    def mark(self, action: str, annotator: str, reason: str) -> None:
        """Reject or reopen it. The labels stay."""
        newest = self.newest()
        revision = replace(
            newest,
            number=newest.number + 1,
            action=action,
            state="rejected" if action == "rejected" else "open",
            annotator=annotator,
            time=now(),
            reason=reason,
        )
        with self._revising(newest.number) as partial:
            write_json(partial / _REVISION_FILE, asdict(revision))

    def propose(self, proposal: Proposal) -> None:
        labels, maps = proposal.labels, {"uncertainty": proposal.uncertainty}
        maps |= {} if proposal.slice_scores is None else {"slice_scores": proposal.slice_scores}
        self.proposals.mkdir(exist_ok=True)
        path = numbered(self.proposals, max(numbers_in(self.proposals), default=0) + 1)
        with suppress(TakenError), committing(path) as partial:
            for frame in np.flatnonzero([plane.any() for plane in labels]):
                self.kind.write_labels(partial, int(frame), labels[frame], self.facts)
            np.savez_compressed(partial / _UNCERTAINTY_FILE, **maps)  # type: ignore[arg-type]
            write_json(partial / _RANK_FILE, asdict(proposal.rank))
        for number in numbers_in(self.proposals)[:-2]:  # someone may be opening the one before
            shutil.rmtree(numbered(self.proposals, number), ignore_errors=True)

    def cached(self, name: str, make: Callable[[], Array]) -> Array:
        """An array made once, and mapped from disk. It lies in the case's folder, so that a purge takes it too."""
        path = self.cache / f"{name}.npy"
        if not path.exists():
            array = make()
            self.cache.mkdir(exist_ok=True)
            with replacing(path) as partial:
                np.save(partial, array)
        return np.asarray(np.load(path, mmap_mode="r"))

    def hide(self, mask: Array) -> None:
        self.kind.write_image(self.folder, self.kind.hidden(self.image(), mask))
        if self.cache.exists():
            shutil.rmtree(self.cache)

    @contextmanager
    def _revising(self, based_on: int) -> Iterator[Path]:
        self.revisions.mkdir(exist_ok=True)
        try:
            if self.newest().number != based_on:
                raise TakenError
            with committing(numbered(self.revisions, based_on + 1)) as partial:
                yield partial
        except TakenError:
            newest = self.newest()
            raise ConflictError(f"{newest.annotator} {newest.action} case {self.id} at {newest.time}", newest) from None

    def _write(self, folder: Path, submission: Submission, annotator: str, number: int) -> None:
        labels, drawn, approved = submission.labels, submission.drawn, list(submission.approved_frames)
        labelled = [frame for frame, plane in enumerate(labels) if frame in approved or plane.any()]
        for frame in labelled:
            self.kind.write_labels(folder, frame, labels[frame], self.facts)
        changed: list[int | None] = [None] * len(labels)
        if drawn is not None:
            (folder / _DRAWN).mkdir()
            for frame, (ours, its) in enumerate(zip(labels, drawn, strict=True)):
                changed[frame] = int(np.count_nonzero(ours != its))
                if changed[frame]:
                    self.kind.write_labels(folder / _DRAWN, frame, its, self.facts)
        revision = Revision(
            number=number,
            action="submitted",
            state="approved" if approved else "open",
            annotator=annotator,
            time=now(),
            labels_in=number,
            labelled_frames=labelled,
            approved_frames=approved,
            model=submission.model,
            changed_px=[changed[frame] for frame in approved],
            phases={name: int(frame) for name, frame in asdict(submission.phases).items() if frame is not None},
        )
        write_json(folder / _REVISION_FILE, asdict(revision))

    def _read_over(self, labels: Array, folder: Path) -> Array:
        for frame in range(len(labels)):
            if (found := self.kind.read_labels(folder, frame, self.facts)) is not None:
                labels[frame] = found
        return labels


def _newest(folder: Path) -> Path | None:
    numbers = numbers_in(folder)
    return numbered(folder, numbers[-1]) if numbers else None


def _read(record: type[Record], path: Path) -> Record:
    try:
        return record(**read_json(path))
    except (OSError, ValueError, TypeError) as error:
        raise SemiSegError(f"{path} is missing or damaged; restore it, or purge its case") from error
