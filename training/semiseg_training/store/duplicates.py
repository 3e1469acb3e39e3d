"""Labels that arrive with a scan that the dataset already holds, perhaps turned or with fewer frames."""

from dataclasses import asdict, replace

import numpy as np

from semiseg.cardiac.phases import Phases
from semiseg.errors import SemiSegError
from semiseg_training.store.case import StoredCase
from semiseg_training.store.kind import Match, Turn
from semiseg_training.store.records import Submission


def turn_onto(case: StoredCase, match: Match) -> Turn:
    if match.turn is None:
        raise SemiSegError(f"the dataset holds this image on another grid, as case {case.id}; open and edit that one")
    return match.turn


def new_part(case: StoredCase, match: Match, submission: Submission) -> Submission | None:
    """Its approved frames, less those that some revision has approved with these very labels. None if none is left."""
    turn, history = turn_onto(case, match), case.history()

    def known(own: int) -> bool:
        frame, labels = match.frames[own], turn(submission.labels[own])
        return frame is not None and any(
            frame in revision.approved_frames and np.array_equal(case.frame_labels(revision, frame), labels)
            for revision in history
        )

    if not (new := [own for own in submission.approved_frames if not known(own)]):
        return None
    labels = np.zeros_like(submission.labels)
    labels[new] = submission.labels[new]
    return replace(submission, labels=labels, approved_frames=new)


def merge(case: StoredCase, match: Match, submission: Submission, annotator: str, based_on: int | None) -> None:
    """Frames approved earlier stay, unless approved anew. Changing someone else's is a conflict, as is a rejection."""
    turn, newest = turn_onto(case, match), case.newest()
    earlier, earlier_drawn = case.labels(newest)
    labels = earlier.copy()
    drawn = np.zeros_like(labels) if earlier_drawn is None else earlier_drawn.copy()
    approved = set(newest.approved_frames)
    for own, frame in enumerate(match.frames):
        if frame is None:
            continue
        newly_approved = own in submission.approved_frames
        taken = newly_approved or (frame not in approved and submission.labels[own].any())
        if taken:
            labels[frame] = turn(submission.labels[own])
        if submission.drawn is not None and (taken or earlier_drawn is None):
            drawn[frame] = turn(submission.drawn[own])
        if newly_approved:
            approved.add(frame)
    if newest.state == "approved" and approved == set(newest.approved_frames) and np.array_equal(labels, earlier):
        return
    if based_on is None:
        overwrites = any((labels[frame] != earlier[frame]).any() for frame in newest.labelled_frames)
        contested = newest.state == "rejected" or (overwrites and newest.annotator != annotator)
        based_on = newest.number - contested
    phases = {name: match.frames[own] for name, own in asdict(submission.phases).items() if own is not None}
    merged = replace(
        submission,
        labels=labels,
        drawn=None if submission.drawn is None and earlier_drawn is None else drawn,
        approved_frames=sorted(approved),
        model=submission.model or newest.model,
        phases=Phases(**newest.phases | phases),
    )
    case.submit(merged, annotator, based_on)
