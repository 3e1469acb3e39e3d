"""What training needs to know of a task. Each task's package has a task.py with its `TASK`."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from semiseg.errors import SemiSegError
from semiseg_training.marker import is_dataset

if TYPE_CHECKING:
    from torch import nn

    from semiseg.device import Device
    from semiseg.imaging.geometry import Array
    from semiseg_training.step import Method
    from semiseg_training.store import Dataset
    from semiseg_training.store.records import Proposal


@dataclass(frozen=True)
class Data:
    dataset: Path
    labelled_split: str
    cavity_slices: Path | None


class Judge(Protocol):
    """A model, as ranking and comparing use it."""

    identity: str

    def propose(self, image: Any) -> "Proposal": ...

    def scores(self, image: Any, truth: "Mapping[int, Array]") -> list[dict[str, float]]:
        """Dice by structure, for each frame of `truth`."""


class Task(Protocol):
    """`recipe` is an instance of `recipe_type`."""

    @property
    def recipe_type(self) -> type[Any]: ...

    def labels(self, recipe: Any) -> dict[str, int]: ...

    def network(self, recipe: Any, *, pretrained: bool) -> "nn.Module": ...

    def prepare(self, cache: Path, data: Data, recipe: Any) -> None:
        """Write the arrays that training reads. Only this needs imaging libraries."""

    def method(self, network: Any, recipe: Any, data: "Path | Dataset", device: "Device") -> "Method":
        """`data` is a prepared cache, or an annotators' dataset, which needs no preparing."""

    def judge(self, model: str | Path, device: str) -> Judge: ...


def load_task(name: str) -> Task:
    task: Task = import_module(f"semiseg_training.{name}.task").TASK
    return task


def open_store(folder: Path) -> "Dataset | None":
    """None for a plain folder, whose training must not need the libraries that the store loads."""
    if not is_dataset(folder):
        return None
    from semiseg_training.store import Dataset

    return Dataset(folder)


def task_of(dataset: Path) -> str:
    if not dataset.is_dir():
        raise SemiSegError(f"{dataset}: no such folder")
    if store := open_store(dataset):
        return store.task
    return "lesion" if (dataset / "images").is_dir() else "cardiac"
