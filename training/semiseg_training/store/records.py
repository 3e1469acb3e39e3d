"""What goes into a dataset and comes out of it.

Labels are (frame, slice, row, column) bytes for a cine, and a boolean (row, column) mask for a photograph, which
counts as the one frame 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from semiseg.cardiac.phases import Phases
from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array
from semiseg.imaging.photo import Photo

Image = Cine | Photo
Box = tuple[int, int, int, int]  # left, top, right, bottom: columns and rows of the pixels, the ends left out
Side = Literal["train", "validation"]
State = Literal["open", "approved", "rejected"]
FrameStatus = Literal["unlabelled", "model-labelled", "approved"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Submission:
    labels: Array  # of every frame; those not approved are kept, but never train as truth
    approved_frames: Sequence[int] = (0,)  # all of them, earlier ones too; none saves a draft and leaves the case open
    drawn: Array | None = None  # the labels as the model drew them, to record how much changed
    model: str | None = None  # that model's identity
    phases: Phases = field(default_factory=Phases)
    confirmed: bool = False  # the annotator has seen a DoubtfulLabelsError, and says that the labels are right


@dataclass(frozen=True, kw_only=True)
class Revision:
    """revision.json: one act, and the state that it leaves. Number 0 stands for a case that nobody has touched."""

    number: int = 0
    action: str = "added"  # or submitted, rejected, reopened
    state: State = "open"
    annotator: str = ""
    time: str = ""
    reason: str = ""
    labels_in: int = 0  # the revision whose folder holds the labels
    labelled_frames: list[int] = field(default_factory=list)
    approved_frames: list[int] = field(default_factory=list)
    model: str | None = None
    changed_px: list[int | None] = field(default_factory=list)  # from the model's, for each approved frame
    phases: dict[str, int | None] = field(default_factory=dict)

    @property
    def unchanged_frames(self) -> list[int]:
        """Those approved just as the model drew them."""
        return [frame for frame, count in zip(self.approved_frames, self.changed_px, strict=True) if count == 0]


@dataclass(frozen=True, kw_only=True)
class Rank:
    """rank.json: what a model makes of a case. The queue starts with the highest `score`."""

    model: str
    score: float
    uncertainty: float
    checks: list[str] = field(default_factory=list)  # a sentence for each one that failed
    phases: dict[str, int | None] = field(default_factory=dict)
    centre_px: list[float] = field(default_factory=list)  # row and column of the heart


@dataclass(frozen=True, eq=False)
class Proposal:
    """The arrays are those of an OpenCase, but a photograph's labels have an axis for its one frame."""

    rank: Rank
    labels: Array
    uncertainty: Array
    slice_scores: Array | None = None


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A case without its pixels."""

    id: str
    patient: str  # the pseudonym
    side: Side
    frames: int
    revision: Revision  # the newest
    rank: Rank | None

    @property
    def state(self) -> State:
        return self.revision.state


@dataclass(frozen=True)
class Added:
    entry: Entry
    duplicate: bool  # the dataset already held the scan, as this case


@dataclass(frozen=True, eq=False, kw_only=True)
class OpenCase:
    entry: Entry
    image: Image
    labels: Array | None  # the newest submitted, else the ranking model's, else none: segment it
    frame_status: tuple[FrameStatus, ...]
    approved_frames: tuple[int, ...]
    drawn: Array | None  # hand `drawn` and `model` back in the Submission
    model: str | None
    phases: Phases
    uncertainty: Array | None  # 0 to 255: on a cine's grid; for a photograph a small square that spans all of it
    slice_scores: Array | None  # (frame, slice) of a cine; higher is less certain

    @property
    def based_on(self) -> int:
        return self.entry.revision.number


@dataclass(frozen=True, kw_only=True)
class Status:
    task: str
    cases: int
    patients: int
    open: int
    unranked: int  # of the open ones
    approved: int
    rejected: int
    approved_frames: int
    approved_training_patients: int
    approved_validation_patients: int

    def __str__(self) -> str:
        return (
            f"Cases: {self.cases} ({self.approved} approved, {self.open} open, {self.rejected} rejected). "
            f"Patients: {self.patients}; with approved labels, {self.approved_training_patients} for training "
            f"and {self.approved_validation_patients} for validation."
        )


class PatientNeededError(SemiSegError):
    """Ask whose image it is, and add it again."""


class DoubtfulLabelsError(SemiSegError):
    """Nothing was written. Show the message; if the labels are right after all, submit them as `confirmed`."""


class ConflictError(SemiSegError):
    """Someone else changed the case first. To go on all the same, repeat the call with `based_on=newest.number`."""

    def __init__(self, message: str, newest: Revision) -> None:
        super().__init__(message)
        self.newest = newest
