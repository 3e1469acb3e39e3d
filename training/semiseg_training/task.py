"""What training needs to know of a task. Each task's package has a task.py with its `TASK`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from semiseg.errors import SemiSegError

if TYPE_CHECKING:
    from torch import nn

    from semiseg.device import Device
    from semiseg_training.trainer import Method


@dataclass(frozen=True)
class Data:
    dataset: Path
    labelled_split: str
    cavity_slices: Path | None


class Task(Protocol):
    """`recipe` is an instance of `recipe_type`."""

    @property
    def recipe_type(self) -> type[Any]: ...

    def labels(self, recipe: Any) -> dict[str, int]: ...

    def network(self, recipe: Any, *, pretrained: bool) -> "nn.Module": ...

    def prepare(self, cache: Path, data: Data, recipe: Any) -> None:
        """Write the arrays that training reads. Only this needs imaging libraries."""

    def method(self, network: Any, recipe: Any, cache: Path, device: "Device") -> "Method": ...


def task_of(dataset: Path) -> str:
    if not dataset.is_dir():
        raise SemiSegError(f"{dataset}: no such folder")
    return "lesion" if (dataset / "images").is_dir() else "cardiac"
