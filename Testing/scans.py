"""Small, distinct scans and photographs with their true labels."""

from functools import cache

import numpy as np
from scipy import ndimage

from semiseg.cardiac.phantom import make_phantom
from semiseg.imaging.photo import Photo


@cache
def heart(seed):
    """Three frames: ED, ES and one more."""
    phantom = make_phantom(frames=3, slices=6, size_px=96, seed=seed)
    return phantom.cine, phantom.labels.pixels


@cache
def mole(seed):
    random = np.random.default_rng(seed)
    rows, columns = np.indices((90, 120)) - random.uniform((35, 45), (55, 75))[:, None, None]
    mask = np.hypot(rows / random.uniform(14, 24), columns / random.uniform(14, 24)) < 1
    texture = ndimage.gaussian_filter(random.normal(0, 40, (90, 120, 1)), (1.5, 1.5, 0))
    pixels = np.where(mask[..., None], (90, 55, 40), (215, 165, 145)) + texture
    return Photo(pixels=pixels.clip(1, 255).astype(np.uint8), mm_per_pixel=0.1), mask


SAMPLES = {"cardiac": heart, "lesion": mole}


def retouched(labels, amount=1):
    """With `amount` pixels taken from the labels of the first frame."""
    labels = labels.copy()
    labels.flat[np.flatnonzero(labels)[:amount]] = 0
    return labels
