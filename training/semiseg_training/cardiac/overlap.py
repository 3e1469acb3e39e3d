"""Dice of a cine's structures. Training validates with it, so it needs no imaging library."""

import numpy as np

from semiseg.cardiac.labels import STRUCTURES
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array
from semiseg_training.scores import dice


def frame_dice(predicted: Array, reference: Array) -> dict[str, float]:
    """By the structures' names."""
    return {s.name: dice(predicted == s.value, reference == s.value) for s in STRUCTURES}


def dice_by_structure(predicted: Cine, reference: Array) -> Array:
    """The mean over the labelled frames."""
    pairs = [pair for pair in zip(predicted.pixels, reference, strict=True) if pair[1].any()]
    return np.asarray(np.mean([[*frame_dice(*pair).values()] for pair in pairs], 0))
