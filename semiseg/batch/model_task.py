"""What the batch tasks that run a model share. The parent imports them, so all that is heavy loads on use."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from semiseg import __version__
from semiseg.errors import SemiSegError
from semiseg.files import file_digest
from semiseg.models.card import CARD_FILE, identity, model_folder, read_card
from semiseg.results import SceneWriter, scene_writer


def model_version(model: str | Path | None, task: str) -> str:
    """Changes with the weights and with the preprocessing. Refuses what is no model for `task`, without torch."""
    folder = model_folder(model, task=task)
    return f"{identity(folder, read_card(folder, task=task))} {file_digest(folder / CARD_FILE)[:12]}"


@dataclass(frozen=True, kw_only=True)
class ModelTask(ABC):
    name: str
    model: str | Path | None
    model_version: str
    device: str = "auto"
    exports: tuple[str, ...] = ()
    scene: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "semiseg": __version__,
            "model": self.model_version,
            "exports": sorted(set(self.exports)),
            "scene": self.scene,
        }

    @property
    @abstractmethod
    def loader(self) -> Callable[..., Any]: ...

    @property
    def loaded(self) -> Any:
        return _loaded(self.loader, self.name, self.model, self.model_version, self.device)

    def load(self) -> str:
        return str(self.loaded.device.description)

    def scene_writer(self, given: SceneWriter | None) -> SceneWriter | None:
        return (given or scene_writer()) if self.scene else None


@lru_cache(maxsize=1)
def _loaded(loader: Callable[..., Any], task: str, model: str | Path | None, version: str, device: str) -> Any:
    loaded = loader(model, device=device)
    if model_version(model, task) != version:
        raise SemiSegError(f"the model in {model_folder(model, task=task)} is not the one that the run began with")
    return loaded
