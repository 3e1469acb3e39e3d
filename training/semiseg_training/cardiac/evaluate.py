"""Scoring a model as users run it: whole volumes, on their own grid, with the labels unseen."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from semiseg.cardiac.labels import LABEL_VALUES, LV, STRUCTURES
from semiseg.cardiac.measure import measure
from semiseg.cardiac.model import CardiacModel
from semiseg.cardiac.segment import segment
from semiseg.errors import SemiSegError, about
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array
from semiseg_training.cardiac.corruptions import CORRUPTIONS, corrupt
from semiseg_training.cardiac.overlap import dice_by_structure
from semiseg_training.cardiac.sources import cavity_patients, patient_splits, read_patient
from semiseg_training.scores import dice, hd95, pixel_scores, statistics, with_mean
from semiseg_training.task import open_store

CLINICAL_KEYS = (*(f"{side}_{key}" for side in ("lv", "rv") for key in ("ef_percent", "edv_ml", "esv_ml")), "lv_mass_g")


def evaluate_cardiac(
    dataset: Path,
    model: CardiacModel,
    *,
    split: str = "validation",
    corrupted: bool = False,
    cavity_slices: Path | None = None,
) -> dict[str, Any]:
    cavities = {"cavity_slices": _score_cavities(cavity_slices, model, split)} if cavity_slices else {}
    scans = defaultdict(list)
    damaged = {kind: defaultdict[str, list[float]](list) for kind in CORRUPTIONS if corrupted}
    for name, images, reference in _labelled_cines(dataset, split):
        with about(dataset / name):
            scans[name].append(score_patient(segment(images, model), reference))
            for kind, found in damaged.items():
                found[name].append(dice_by_structure(segment(corrupt(images, kind), model), reference.pixels).mean())
    patients = {name: {key: float(np.mean([s[key] for s in own])) for key in own[0]} for name, own in scans.items()}
    if not patients:
        raise SemiSegError(f"the split {split!r} of {dataset} has no labelled patient")
    keys = next(iter(patients.values()))
    if incomplete := [name for name, scores in patients.items() if not all(map(math.isfinite, scores.values()))]:
        logging.getLogger("semiseg").warning(
            "These patients lack a value, and its mean leaves them out: %s", ", ".join(incomplete)
        )
    return {
        "model": model.identity,
        "split": split,
        "patients_lacking_a_value": incomplete,
        "summary": {key: statistics([scores[key] for scores in patients.values()]) for key in keys},
        **({"corrupted_dice": with_mean({kind: _by_patient(own) for kind, own in damaged.items()})} if damaged else {}),
        **cavities,
        "patients": {
            name: {key: round(value, 4) if math.isfinite(value) else None for key, value in scores.items()}
            for name, scores in patients.items()
        },
    }


def _by_patient(scores: dict[str, list[float]]) -> float:
    return float(np.mean([np.mean(own) for own in scores.values()]))


def _score_cavities(folder: Path, model: CardiacModel, split: str) -> dict[str, Any]:
    """Each slice is segmented alone, and a patient's slices are scored together, as a volume would be."""
    overlaps, ratios = [], []
    for cases in cavity_patients(folder, split):
        ours = np.concatenate([segment(case.images, model).pixels.ravel() == LV.value for case in cases])
        theirs = np.concatenate([np.asarray(case.labels).ravel() == LV.value for case in cases])
        overlaps.append(dice(ours, theirs))
        ratios.append(ours.sum() / theirs.sum() if theirs.any() else math.nan)
    return {"dice_lv": statistics(overlaps), "area_ratio": statistics(ratios)}


def _labelled_cines(dataset: Path, split: str) -> Iterator[tuple[str, Cine, Cine]]:
    """Each one's patient, images and reference."""
    if store := open_store(dataset):
        for entry in tqdm(store.approved(split), unit="case", disable=None):
            cine, labels = store.truth(entry)
            assert isinstance(cine, Cine)
            yield entry.patient, cine, cine.with_pixels(labels)
        return
    for name in tqdm(patient_splits(dataset)[split], unit="patient", disable=None):
        images, reference = read_patient(dataset / name)
        if reference is not None and reference.pixels.any():
            yield name, images, reference


def score_patient(predicted: Cine, reference: Cine) -> dict[str, float]:
    """Overlap is averaged over the labelled frames. The clinical values are each side's own, phases included."""
    spacing_mm = (reference.geometry.slice_distance_mm, *reference.geometry.pixel_spacing_mm)
    pairs = [pair for pair in zip(predicted.pixels, reference.pixels, strict=True) if pair[1].any()]
    volumes = [_score_volume(*pair, spacing_mm) for pair in pairs]
    scores = {key: float(np.mean([volume[key] for volume in volumes])) for key in volumes[0]}
    ours, theirs = measure(predicted), measure(reference)
    for key in CLINICAL_KEYS:
        error = math.nan if ours[key] is None or theirs[key] is None else ours[key] - theirs[key]
        scores |= {f"{key}_error": error, f"{key}_absolute_error": abs(error)}
    return scores


def _score_volume(predicted: Array, reference: Array, spacing_mm: tuple[float, ...]) -> dict[str, float]:
    masks = {s.key: (predicted == s.value, reference == s.value) for s in STRUCTURES}
    by_structure = {
        "dice": {key: dice(*pair) for key, pair in masks.items()},
        "hd95_mm": {key: hd95(*pair, spacing_mm) for key, pair in masks.items()},
        "hd95_voxels": {key: hd95(*pair, (1, 1, 1)) for key, pair in masks.items()},
    }
    return (
        {name: float(np.mean(list(values.values()))) for name, values in by_structure.items()}
        | pixel_scores(predicted, reference, len(LABEL_VALUES))
        | {f"{name}_{key}": value for name, values in by_structure.items() for key, value in values.items()}
    )
