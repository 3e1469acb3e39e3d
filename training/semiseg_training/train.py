"""From a dataset and a recipe to a model folder, for either task."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from semiseg.device import Device
from semiseg.errors import SemiSegError
from semiseg.files import read_json, write_json
from semiseg.models.card import CARD_FILE, ModelCard, identity, model_folder, read_card, write_card
from semiseg.models.weights import load_weights, save_weights
from semiseg_training import team
from semiseg_training.comparison import ENOUGH_PATIENTS
from semiseg_training.recipe import from_table, read_recipe
from semiseg_training.task import Data, load_task, open_store, task_of
from semiseg_training.trainer import CHECKPOINT_FILE, LOG_FILE, Trainer
from semiseg_training.watch import Watch

if TYPE_CHECKING:
    from semiseg_training.store import Dataset

_log = logging.getLogger("semiseg")


def train(
    dataset: Path,
    output: Path,
    *,
    recipe: str | None = None,
    start_from: str | Path | None = None,
    from_scratch: bool = False,
    labelled: str = "train",
    cavity_slices: Path | None = None,
    minutes: float | None = None,
    device: str = "auto",
    draw: Callable[[Path], None] | None = None,
) -> ModelCard | None:
    """Train a model into `output`, or go on with the same run if it was stopped. `draw` plots a folder's log.

    On an annotators' dataset the recipe is `retrain` unless given, and the run ends by comparing the new model with
    the one that it started from. Under torchrun, only the leading process returns the card.
    """
    if (output / CARD_FILE).exists():
        raise SemiSegError(f"{output} already holds a model; name a new folder")
    if minutes is not None and not minutes > 0:
        raise SemiSegError(f"minutes must be above 0, got {minutes:g}")
    name, store = task_of(dataset), open_store(dataset)
    if store:
        _check(store, plain_options=labelled != "train" or bool(cavity_slices))
        recipe = recipe or ("retrain-polyp" if store.bundled_model == "polyp" else "retrain")
    task, tables = load_task(name), read_recipe(recipe or "default", task=name)
    settings = from_table(task.recipe_type, tables)
    bundled = store.bundled_model if store else settings.run.model
    parent_card, origin, parent = None, None, model_folder(start_from or bundled, task=name)
    if not from_scratch and (start_from or settings.run.fine_tune):
        parent_card = read_card(parent, task=name)
        origin, tables = identity(parent, parent_card), _inherit(tables, parent_card)
        settings = from_table(task.recipe_type, tables)
        rate = settings.optimiser.rate * settings.run.fine_tune_rate_factor
        settings = replace(settings, optimiser=replace(settings.optimiser, rate=rate))

    watch = Watch(output)
    work = watch.work
    sources = [str(path.resolve()) for path in (dataset, cavity_slices) if path]

    def fit(chosen: Device) -> tuple[Trainer, torch.nn.Module]:
        resuming = team.from_leader((work / CHECKPOINT_FILE).exists())
        try:
            torch.manual_seed(settings.run.seed)
            network = task.network(settings, pretrained=settings.run.pretrained and not (parent_card or resuming))
            if parent_card:
                load_weights(network, parent)
            if team.leading() and not (store or (work / "cache").exists()):
                task.prepare(work / "cache", Data(dataset, labelled, cavity_slices), settings)
            team.from_leader("prepared")
            method = task.method(network, settings, store or work / "cache", chosen)
            trainer = Trainer(method, settings.run, settings.optimiser, chosen, watch)
        except SemiSegError:
            # Or the corrected dataset would meet the faulty one's arrays.
            if team.leading() and not (resuming or store):
                shutil.rmtree(work)
            raise
        if team.leading() and not store and len(method.validation) < ENOUGH_PATIENTS:
            _log.warning("%d validation cases are too few to tell how good the model is.", len(method.validation))
        if team.leading() and trainer.history.step:
            _log.info("Resuming at step %d", trainer.history.step)
        return trainer, trainer.fit(minutes=minutes, draw=draw)

    with team.joining(device) as chosen:
        _log.info("Device: %s", chosen.description)
        if leading := team.leading():
            _claim(work, {"recipe": tables, "start": origin, "labelled split": labelled, "dataset": sources})
        # One process of a team cannot start again alone.
        trainer, trained = store.despite_purges(lambda: fit(chosen)) if store and team.size() == 1 else fit(chosen)
    if not leading:
        return None
    method, model = trainer.method, work / "model"
    model.mkdir(exist_ok=True)
    five_bit = settings.run.five_bit and not parent_card  # so coarse a rounding would undo a fine-tuning
    save_weights(trained, model, eight_bit=settings.run.eight_bit, five_bit=five_bit)

    history = trainer.history
    card = ModelCard(
        name=output.resolve().name,
        task=name,
        architecture=asdict(settings.network),
        preprocessing=asdict(settings.preprocessing),
        labels=parent_card.labels if parent_card else task.labels(settings),
        licence="The terms of its training data"
        + (f", and its parent's: {parent_card.licence}" if parent_card else ""),
        training={
            "data": [Path(source).name for source in sources],
            "started_from": origin,
            **method.describe(),
            "validation_cases": len(method.validation),
            "steps": history.step,
            "batches": trainer.stepper.batches,
            "chosen_step": history.best_step,
            "minutes": round(history.seconds / 60, 1),
            "device": str(chosen.torch_device),
            "recipe": tables,
        },
        scores={"validation": {name: round(value, 4) for name, value in history.best_scores.items()}},
    )
    shutil.copyfile(work / LOG_FILE, model / LOG_FILE)
    write_card(model, card)
    if draw:
        draw(model)
    if store:
        from semiseg_training.compare import compare, write_comparison

        trainer.report("comparing", 1.0)
        comparison = store.despite_purges(lambda: compare(store, parent, model, device=device))
        write_comparison(model, comparison)
        # The live curve saw only a few cases, whatever their labels' origin.
        group = comparison.corrected
        scores = {"validation": {"dice": group.rows[-1].new} if group.rows else {}}
        card = replace(card, training=card.training | {"validation_cases": group.patients}, scores=scores)
        write_card(model, card)
    for path in sorted(model.glob("[!.]*"), key=lambda path: path.name == CARD_FILE):  # the card says "finished"
        path.replace(output / path.name)
    shutil.rmtree(work)  # its cache holds patients' images, and model folders get shared
    return card


def _check(store: "Dataset", *, plain_options: bool) -> None:
    if plain_options:
        raise SemiSegError("--labelled and --cavity-slices are for plain folders, not an annotators' dataset")
    status = store.status()
    if not status.approved_training_patients:
        raise SemiSegError(f"no training patient of {store.folder} has approved labels yet. {status}")
    _log.info("%s", status)
    if status.approved_validation_patients < ENOUGH_PATIENTS:
        _log.warning(
            "%d validation patients have approved labels: too few to tell which model is better. Training goes on.",
            status.approved_validation_patients,
        )


def _inherit(tables: dict[str, Any], parent: ModelCard) -> dict[str, Any]:
    """A fine-tuned model keeps its parent's shape. A recipe that asks for another one is refused, not overruled."""
    inherited = {"network": parent.architecture, "preprocessing": parent.preprocessing}
    usual = read_recipe("default", task=parent.task)
    for table, values in inherited.items():
        for key, value in tables[table].items():
            if value not in (values.get(key), usual[table].get(key)):
                raise SemiSegError(f"the recipe's {key} is not that of the model to fine-tune; add --from-scratch")
    return tables | inherited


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
