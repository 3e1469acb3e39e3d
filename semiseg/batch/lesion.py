"""Photographs as a batch task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from semiseg.batch.model_task import ModelTask
from semiseg.export.lesion import export
from semiseg.imaging.photo import Photo
from semiseg.imaging.photo_cases import PhotoCase, find_photos
from semiseg.results import SCENE_FILE, SceneWriter

if TYPE_CHECKING:
    from semiseg.lesion.result import LesionResult

TASK = "lesion"


@dataclass(frozen=True, kw_only=True)
class LesionTask(ModelTask):
    name: str = TASK
    mm_per_pixel: float | None = None

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"mm_per_pixel": self.mm_per_pixel}

    @property
    def loader(self) -> Callable[..., Any]:
        from semiseg.lesion.model import load_lesion_model

        return load_lesion_model

    def find_cases(self, path: Path) -> list[PhotoCase]:
        return find_photos(path)

    def read(self, case: PhotoCase) -> Photo:
        photo = case.read()
        return photo if self.mm_per_pixel is None else replace(photo, mm_per_pixel=self.mm_per_pixel)

    def segment(self, source: Photo) -> "LesionResult":
        from semiseg.lesion.segment import segment_and_measure

        return segment_and_measure(source, self.loaded)

    def write(self, result: "LesionResult", folder: Path, write_scene: SceneWriter | None) -> None:
        write_lesion(result, folder, self.exports, self.scene_writer(write_scene))

    def headline(self, result: "LesionResult") -> str:
        from semiseg.report.lesion_table import headline

        return headline(result.metrics)


def write_lesion(
    result: "LesionResult", folder: Path, exports: Sequence[str] = (), write_scene: SceneWriter | None = None
) -> None:
    result.write(folder)
    export(result, folder, exports)
    if write_scene:
        write_scene(result, folder / SCENE_FILE)
