"""Cines as a batch task."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from semiseg.batch.model_task import ModelTask
from semiseg.imaging.cases import Case, find_cases
from semiseg.imaging.cine import Cine, Subject
from semiseg.results import SCENE_FILE, SceneWriter

if TYPE_CHECKING:
    from semiseg.cardiac.result import CardiacResult

TASK = "cardiac"


@dataclass(frozen=True, kw_only=True)
class CardiacTask(ModelTask):
    name: str = TASK
    subject: Subject = field(default_factory=Subject)
    series: tuple[int, ...] = ()

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"subject": asdict(self.subject), "series": sorted(self.series)}

    @property
    def loader(self) -> Callable[..., Any]:
        from semiseg.cardiac.model import load_cardiac_model

        return load_cardiac_model

    def find_cases(self, path: Path) -> list[Case]:
        return find_cases(path)

    def read(self, case: Case) -> Cine:
        cine = case.read(series=self.series)
        return replace(cine, subject=cine.subject.updated(self.subject))

    def segment(self, source: Cine) -> "CardiacResult":
        from semiseg.cardiac.segment import segment_and_measure

        return segment_and_measure(source, self.loaded)

    def write(self, result: "CardiacResult", folder: Path, write_scene: SceneWriter | None) -> None:
        write_cardiac(result, folder, self.exports, self.scene_writer(write_scene))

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
