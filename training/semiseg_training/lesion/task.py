"""The lesion task, as the trainer sees it."""

from pathlib import Path
from typing import TYPE_CHECKING

from semiseg.device import Device
from semiseg.errors import SemiSegError
from semiseg.networks.sauf_net import SAUFNet
from semiseg_training.lesion.cache import Cache, write_cache
from semiseg_training.lesion.method import LesionMethod, LesionRecipe
from semiseg_training.task import Data, Judge, Task

if TYPE_CHECKING:
    from semiseg_training.store import Dataset


class LesionTask:
    recipe_type = LesionRecipe

    def labels(self, recipe: LesionRecipe) -> dict[str, int]:
        return {"polyp" if recipe.run.model == "polyp" else "skin_lesion": 1}

    def network(self, recipe: LesionRecipe, *, pretrained: bool) -> SAUFNet:
        return SAUFNet(recipe.network, recipe.preprocessing.size_px, pretrained=pretrained)

    def prepare(self, cache: Path, data: Data, recipe: LesionRecipe) -> None:
        from semiseg_training.lesion.sources import PhotoFolder

        if data.cavity_slices:
            raise SemiSegError("--cavity-slices is for cardiac datasets")
        write_cache(cache, PhotoFolder(data.dataset).for_training(data.labelled_split), recipe.preprocessing.size_px)

    def method(self, network: SAUFNet, recipe: LesionRecipe, data: "Path | Dataset", device: Device) -> LesionMethod:
        if isinstance(data, Path):
            return LesionMethod(network, recipe, Cache(data), device)
        from semiseg_training.lesion.stored import StoredPhotos

        return LesionMethod(network, recipe, StoredPhotos(data, recipe.preprocessing.size_px), device)

    def judge(self, model: str | Path, device: str) -> Judge:
        from semiseg_training.lesion.judge import LesionJudge

        return LesionJudge(model, device)


TASK: Task = LesionTask()
