"""From a dataset and a recipe to a model folder."""

import logging
import shutil
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from semiseg.cardiac.labels import LABEL_VALUES
from semiseg.device import choose_device
from semiseg.errors import SemiSegError
from semiseg.files import read_json, write_json
from semiseg.models.card import BUNDLED_CARDIAC, CARD_FILE, ModelCard, identity, read_card, write_card
from semiseg.models.weights import load_weights, save_weights
from semiseg.networks.sas_unetpp import SASUNetPlusPlus
from semiseg_training.cardiac.cache import Cache, write_cache
from semiseg_training.cardiac.method import CardiacMethod, CardiacRecipe
from semiseg_training.recipe import from_table, read_recipe
from semiseg_training.trainer import CHECKPOINT_FILE, LOG_FILE, Trainer

WORK_FOLDER = "unfinished"
_ENOUGH_VALIDATION_PATIENTS = 5
_log = logging.getLogger("semiseg")


def train_cardiac(
    dataset: Path,
    output: Path,
    *,
    recipe: str = "default",
    start_from: Path | None = None,
    from_scratch: bool = False,
    labelled: str = "train",
    cavity_slices: Path | None = None,
    minutes: float | None = None,
    device: str = "auto",
) -> ModelCard:
    """Train a model into `output`, or go on with the same run if it was stopped."""
    if (output / CARD_FILE).exists():
        raise SemiSegError(f"{output} already holds a model; name a new folder")
    if minutes is not None and not minutes > 0:
        raise SemiSegError(f"minutes must be above 0, got {minutes:g}")
    tables = read_recipe(recipe, task="cardiac")
    settings = from_table(CardiacRecipe, tables)
    parent = None if from_scratch else start_from or (BUNDLED_CARDIAC if settings.run.fine_tune else None)
    parent_card = read_card(parent, task="cardiac") if parent else None
    if parent_card:
        inherited = {"network": parent_card.architecture, "preprocessing": parent_card.preprocessing}
        usual = read_recipe("default", task="cardiac")
        for table, values in inherited.items():
            for key, value in tables[table].items():
                if value not in (values.get(key), usual[table].get(key)):
                    raise SemiSegError(f"the recipe's {key} is not that of the model to fine-tune; add --from-scratch")
        tables |= inherited
        settings = from_table(CardiacRecipe, tables)
        rate = settings.optimiser.rate * settings.run.fine_tune_rate_factor
        settings = replace(settings, optimiser=replace(settings.optimiser, rate=rate))
    origin = identity(parent, parent_card) if parent and parent_card else None
    chosen = choose_device(device)
    _log.info("Device: %s", chosen.description)

    work = output / WORK_FOLDER
    sources = [str(path.resolve()) for path in (dataset, cavity_slices) if path]
    _claim(work, {"recipe": tables, "start": origin, "labelled split": labelled, "dataset": sources})
    torch.manual_seed(settings.run.seed)
    network = SASUNetPlusPlus(settings.network)
    try:
        if not (work / "cache").exists():
            # Imported here so that a prepared run needs no imaging library.
            from semiseg_training.cardiac.sources import cavity_cases, patient_cases

            extra = cavity_cases(cavity_slices) if cavity_slices else ()
            write_cache(work / "cache", chain(patient_cases(dataset, labelled), extra))
        if parent:
            load_weights(network, parent)
        method = CardiacMethod(network, settings, Cache(work / "cache"), chosen)
    except SemiSegError:
        if not (work / CHECKPOINT_FILE).exists():  # or the corrected dataset would meet the faulty one's arrays
            shutil.rmtree(work)
        raise
    if len(method.validation) < _ENOUGH_VALIDATION_PATIENTS:
        _log.warning("%d validation patients are too few to tell how good the model is.", len(method.validation))
    trainer = Trainer(method, settings.run, settings.optimiser, chosen, work)
    if trainer.history.step:
        _log.info("Resuming at step %d", trainer.history.step)
    save_weights(trainer.fit(minutes=minutes), output)

    history = trainer.history
    card = ModelCard(
        name=output.resolve().name,
        task="cardiac",
        architecture=asdict(settings.network),
        preprocessing=asdict(settings.preprocessing),
        labels=LABEL_VALUES,
        licence="The terms of its training data"
        + (f", and its parent's: {parent_card.licence}" if parent_card else ""),
        training={
            "data": [Path(source).name for source in sources],
            "started_from": origin,
            "labelled_slices": len({(entry.number, *place) for entry, *place in method.labelled}),
            "unlabelled_slices": len({(entry.number, *place) for entry, *place in method.unlabelled}),
            "validation_patients": len(method.validation),
            "steps": history.step,
            "chosen_step": history.best_step,
            "minutes": round(history.seconds / 60, 1),
            "device": str(chosen.torch_device),
            "recipe": tables,
        },
        scores={"validation": {name: round(value, 4) for name, value in history.best_scores.items()}},
    )
    shutil.copyfile(work / LOG_FILE, output / LOG_FILE)
    write_card(output, card)
    shutil.rmtree(work)  # its cache holds patients' images, and model folders get shared
    return card


def _claim(work: Path, run: dict[str, Any]) -> None:
    """Make sure that a checkpoint in `work` belongs to this run."""
    path = work / "run.json"
    if path.exists():
        earlier = read_json(path)
        if changed := [key for key in run if run[key] != earlier.get(key)]:
            raise SemiSegError(
                f"{work.parent} holds an unfinished run with another {changed[0]}; "
                "repeat its options to resume it, or name a new folder"
            )
    else:
        work.mkdir(parents=True, exist_ok=True)
        write_json(path, run)
