"""The cardiac task, as the trainer sees it."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from semiseg.cardiac.labels import LABEL_VALUES
from semiseg.device import Device
from semiseg.networks.sas_unetpp import SASUNetPlusPlus
from semiseg_training.cardiac.cache import Cache, write_cache
from semiseg_training.cardiac.method import CardiacMethod, CardiacRecipe
from semiseg_training.task import Data, Judge, Task

if TYPE_CHECKING:
    from semiseg_training.store import Dataset


class CardiacTask:
    recipe_type = CardiacRecipe

    def labels(self, recipe: CardiacRecipe) -> dict[str, int]:
        return LABEL_VALUES

    def network(self, recipe: CardiacRecipe, *, pretrained: bool) -> SASUNetPlusPlus:
        return SASUNetPlusPlus(recipe.network)

    def prepare(self, cache: Path, data: Data, recipe: CardiacRecipe) -> None:
        from semiseg_training.cardiac.sources import cavity_patients, patient_cases

        extra = cavity_patients(data.cavity_slices) if data.cavity_slices else ()
        write_cache(cache, chain(patient_cases(data.dataset, data.labelled_split), chain.from_iterable(extra)))

    def method(
        self, network: SASUNetPlusPlus, recipe: CardiacRecipe, data: "Path | Dataset", device: Device
    ) -> CardiacMethod:
        if isinstance(data, Path):
            return CardiacMethod(network, recipe, Cache(data), device)
        from semiseg_training.cardiac.stored import StoredCines

        return CardiacMethod(network, recipe, StoredCines(data), device)

    def judge(self, model: str | Path, device: str) -> Judge:
        from semiseg_training.cardiac.judge import CardiacJudge

        return CardiacJudge(model, device)


TASK: Task = CardiacTask()
