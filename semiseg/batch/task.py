"""What the runner needs to know of a task and its cases, and what passes between its processes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from semiseg.results import Result, SceneWriter


class Case(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def path(self) -> Path:
        """An input in which the task finds this case again."""

    @property
    def key(self) -> str:
        """Tells this case from every other, and shows nothing of its name."""

    @property
    def files(self) -> Sequence[Path]: ...


class Task(Protocol):
    """A frozen dataclass of one case's options. It is pickled, and its module imports nothing heavy."""

    @property
    def name(self) -> str: ...

    @property
    def settings(self) -> dict[str, Any]:
        """All but the input that decides the result, as JSON's values. They are stored in it, so no name or path."""

    def find_cases(self, path: Path) -> Sequence[Case]:
        """At least one: whatever is wrong with `path` shows when its case is read."""

    def read(self, case: Any) -> Any:
        """Comes before `load`, so that a bad file is refused at once."""

    def load(self) -> str:
        """Load the model unless this process holds it, and describe its device. A failure ends the run."""

    def segment(self, source: Any) -> Result: ...

    def write(self, result: Any, folder: Path, write_scene: SceneWriter | None) -> None:
        """`write_scene`, if given, serves in place of slicer-core."""

    def headline(self, result: Any) -> str: ...


@dataclass(frozen=True)
class CaseAddress:
    """Stands for a case on the network, where its DICOM identifiers must not go."""

    path: Path
    key: str
    run: str  # what was found at `path` holds for one run


@dataclass(frozen=True)
class Job:
    case: Case | CaseAddress
    task: Task
    folder: Path
    timeout_s: float
    parent_writes_scene: bool = False


@dataclass(frozen=True, kw_only=True)
class Outcome:
    report: str = ""  # for the console
    error: str = ""
    device: str = ""
    ends_run: bool = False
    ends_process: bool = False
