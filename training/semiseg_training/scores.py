"""Agreement between a prediction and its reference, and its statistics over patients."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from semiseg.imaging.geometry import Array

_BOOTSTRAP_RESAMPLES = 1000


def dice(predicted: Array, reference: Array) -> float:
    """Of two masks; 1 if both are empty."""
    size = np.count_nonzero(predicted) + np.count_nonzero(reference)
    return float(2 * np.count_nonzero(predicted & reference) / size) if size else 1.0


def mask_scores(predicted: Array, reference: Array) -> dict[str, float]:
    """The three scores of SAUF-Net's paper, for one picture."""
    overlap = dice(predicted, reference)
    return {"dice": overlap, "iou": overlap / (2 - overlap), "accuracy": float(np.mean(predicted == reference))}


def hd95(predicted: Array, reference: Array, spacing: Sequence[float]) -> float:
    """The 95th percentile of the surface distances of both directions together, as MedPy defines it.

    A mask that is empty on one side only scores the volume's diagonal: leaving it out would reward a miss.
    """
    if not predicted.any() or not reference.any():
        return float(np.linalg.norm(np.multiply(reference.shape, spacing))) if (predicted | reference).any() else 0.0
    (box,) = ndimage.find_objects((predicted | reference).astype(np.uint8))
    first, second = (mask[box] & ~ndimage.binary_erosion(mask[box]) for mask in (predicted, reference))
    distances = [
        ndimage.distance_transform_edt(~to, spacing)[start] for start, to in ((first, second), (second, first))
    ]
    return float(np.percentile(np.concatenate(distances), 95))


def pixel_scores(predicted: Array, reference: Array, classes: int) -> dict[str, float]:
    """The scores that follow from the confusion matrix, the background included."""
    pairs = reference.astype(np.intp).ravel() * classes + predicted.ravel()
    confusion = np.bincount(pairs, minlength=classes**2).reshape(classes, classes)
    hits, true = np.diag(confusion), confusion.sum(1)
    union = true + confusion.sum(0) - hits
    iou = hits[union > 0] / union[union > 0]
    return {
        "pixel_accuracy": float(hits.sum() / true.sum()),
        "class_accuracy": float(np.mean(hits[true > 0] / true[true > 0])),
        "miou": float(iou.mean()),
        "frequency_weighted_iou": float(iou @ true[union > 0] / true.sum()),
    }


def rounded(scores: dict[str, float]) -> dict[str, float]:
    return {key: round(value, 4) for key, value in scores.items()}


def with_mean(scores: dict[str, float]) -> dict[str, float]:
    return rounded({"mean": sum(scores.values()) / len(scores)} | scores)


def statistics(values: Sequence[float], counted: str = "patients") -> dict[str, float | None]:
    """Over patients. NaN is a patient without the value, and the key `counted` counts the others."""
    known = np.array([value for value in values if math.isfinite(value)])
    if not len(known):
        return {counted: 0}
    means = np.random.default_rng(0).choice(known, (_BOOTSTRAP_RESAMPLES, len(known))).mean(1)
    first, median, third = np.percentile(known, (25, 50, 75))
    low, high = np.percentile(means, (2.5, 97.5))
    found = {"mean": known.mean(), "median": median, "q1": first, "q3": third, "ci95_low": low, "ci95_high": high}
    deviation = round(float(known.std(ddof=1)), 4) if len(known) > 1 else None
    return {counted: len(known), **{name: round(float(value), 4) for name, value in found.items()}, "sd": deviation}
