"""Cines as a batch task. The parent imports this module, so all that is heavy loads on use."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from semiseg import __version__
from semiseg.errors import SemiSegError
from semiseg.files import file_digest
from semiseg.imaging.cases import Case, find_cases
from semiseg.imaging.cine import Cine, Subject
from semiseg.models.card import CARD_FILE, identity, model_folder, read_card
from semiseg.results import SCENE_FILE, SceneWriter, scene_writer

if TYPE_CHECKING:
    from semiseg.cardiac.model import CardiacModel
    from semiseg.cardiac.result import CardiacResult

TASK = "cardiac"


def model_version(path: Path | None) -> str:
    """Changes with the weights and with the preprocessing. Refuses what is no cardiac model, without torch."""
    folder = model_folder(path, task=TASK)
    return f"{identity(folder, read_card(folder, task=TASK))} {file_digest(folder / CARD_FILE)[:12]}"


@dataclass(frozen=True, kw_only=True)
class CardiacTask:
    model: Path | None
    model_version: str
    device: str = "auto"
    subject: Subject = field(default_factory=Subject)
    series: tuple[int, ...] = ()
    exports: tuple[str, ...] = ()
    scene: bool = False
    name: str = TASK

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "semiseg": __version__,
            "model": self.model_version,
            "subject": asdict(self.subject),
            "series": sorted(self.series),
            "exports": sorted(set(self.exports)),
            "scene": self.scene,
        }

    def find_cases(self, path: Path) -> list[Case]:
        return find_cases(path)

    def read(self, case: Case) -> Cine:
        cine = case.read(series=self.series)
        return replace(cine, subject=cine.subject.updated(self.subject))

    def load(self) -> str:
        return _loaded(self.model, self.model_version, self.device).device.description

    def segment(self, source: Cine) -> "CardiacResult":
        from semiseg.cardiac.segment import segment_and_measure

        return segment_and_measure(source, _loaded(self.model, self.model_version, self.device))

    def write(self, result: "CardiacResult", folder: Path, write_scene: SceneWriter | None) -> None:
        write_cardiac(result, folder, self.exports, (write_scene or scene_writer()) if self.scene else None)

    def headline(self, result: "CardiacResult") -> str:
        from semiseg.report.table import headline

        return headline(result.metrics)


def write_cardiac(
    result: "CardiacResult", folder: Path, exports: Sequence[str] = (), write_scene: SceneWriter | None = None
) -> None:
    from semiseg.export.cardiac import export

    result.write(folder)
    export(result, folder, exports)
    if write_scene:
        write_scene(result, folder / SCENE_FILE)


@lru_cache(maxsize=1)
def _loaded(path: Path | None, version: str, device: str) -> "CardiacModel":
    from semiseg.cardiac.model import load_cardiac_model

    model = load_cardiac_model(path, device=device)
    if model_version(path) != version:
        raise SemiSegError(f"the model in {model_folder(path, task=TASK)} is not the one that the run began with")
    return model
