"""The lesion task, as the trainer sees it."""

from pathlib import Path

from semiseg.device import Device
from semiseg.errors import SemiSegError
from semiseg.networks.sauf_net import SAUFNet
from semiseg_training.lesion.cache import Cache, write_cache
from semiseg_training.lesion.method import LesionMethod, LesionRecipe
from semiseg_training.task import Data, Task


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

    def method(self, network: SAUFNet, recipe: LesionRecipe, cache: Path, device: Device) -> LesionMethod:
        return LesionMethod(network, recipe, Cache(cache), device)


TASK: Task = LesionTask()
