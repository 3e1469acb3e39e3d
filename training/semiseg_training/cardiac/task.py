"""The cardiac task, as the trainer sees it."""

from itertools import chain
from pathlib import Path

from semiseg.cardiac.labels import LABEL_VALUES
from semiseg.device import Device
from semiseg.networks.sas_unetpp import SASUNetPlusPlus
from semiseg_training.cardiac.cache import Cache, write_cache
from semiseg_training.cardiac.method import CardiacMethod, CardiacRecipe
from semiseg_training.task import Data, Task


class CardiacTask:
    recipe_type = CardiacRecipe

    def labels(self, recipe: CardiacRecipe) -> dict[str, int]:
        return LABEL_VALUES

    def network(self, recipe: CardiacRecipe, *, pretrained: bool) -> SASUNetPlusPlus:
        return SASUNetPlusPlus(recipe.network)

    def prepare(self, cache: Path, data: Data, recipe: CardiacRecipe) -> None:
        from semiseg_training.cardiac.sources import cavity_cases, patient_cases

        extra = cavity_cases(data.cavity_slices) if data.cavity_slices else ()
        write_cache(cache, chain(patient_cases(data.dataset, data.labelled_split), extra))

    def method(self, network: SASUNetPlusPlus, recipe: CardiacRecipe, cache: Path, device: Device) -> CardiacMethod:
        return CardiacMethod(network, recipe, Cache(cache), device)


TASK: Task = CardiacTask()
