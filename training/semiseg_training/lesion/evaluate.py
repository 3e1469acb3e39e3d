"""Scoring a model as users run it: each picture at its stored size."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from semiseg.errors import SemiSegError
from semiseg.lesion.model import LesionModel
from semiseg.lesion.segment import segment
from semiseg_training.lesion.cache import Example
from semiseg_training.lesion.corruptions import CORRUPTIONS
from semiseg_training.lesion.sources import PhotoFolder
from semiseg_training.scores import dice, mask_scores, rounded, statistics, with_mean
from semiseg_training.store import Dataset, Entry
from semiseg_training.task import open_store


def evaluate_lesions(
    dataset: Path, model: LesionModel, *, split: str = "validation", corrupted: bool = False
) -> dict[str, Any]:
    """A list named like "test_x" that lies within the split "test" is also summed up by itself."""
    store, images = open_store(dataset), {}
    if store:
        entries, lists = store.approved(split), dict[str, list[str]]()
        examples = (_stored_example(store, entry) for entry in entries)
        count = len(entries)
    else:
        folder = PhotoFolder(dataset)
        examples, lists = (folder.example(name) for name in folder.splits[split]), folder.splits.lists
        count = len(folder.splits[split])
    damaged: dict[str, list[float]] = {name: [] for name in CORRUPTIONS if corrupted}
    for example in tqdm(examples, total=count, unit="image", disable=None):
        if example.mask is None:
            continue
        images[example.name] = mask_scores(segment(example.pixels, model)[0], example.mask)
        for kind, scores in damaged.items():
            pixels, mask = CORRUPTIONS[kind](example.pixels, example.mask)
            scores.append(dice(segment(pixels, model)[0], mask))
    if not images:
        raise SemiSegError(f"the split {split!r} of {dataset} has no picture with a mask")
    means = {kind: float(np.mean(scores)) for kind, scores in damaged.items()}
    return {
        "model": model.identity,
        "split": split,
        "summary": _summary(images.values()),
        "subsets": {
            subset: _summary([images[name] for name in names])
            for subset, names in lists.items()
            if subset.startswith(f"{split}_") and names and set(names) <= images.keys()
        },
        **({"corrupted_dice": with_mean(means)} if corrupted else {}),
        "images": {name: rounded(scores) for name, scores in images.items()},
    }


def _stored_example(store: Dataset, entry: Entry) -> Example:
    photo, mask = store.truth(entry)
    return Example(name=entry.id, pixels=photo.pixels, mask=mask)


def _summary(images: Collection[dict[str, float]]) -> dict[str, Any]:
    return {key: statistics([scores[key] for scores in images], counted="images") for key in next(iter(images))}
