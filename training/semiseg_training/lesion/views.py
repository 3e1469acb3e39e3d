"""The two changed views of SAUF-Net's consistency loss. Images are (row, column, 3), from 0 to 1."""

import numpy as np
from scipy.spatial.transform import Rotation

from semiseg.imaging.geometry import Array

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_HAAR = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]], np.float32) / 2  # its own inverse
_GREY_SHARE = 0.2


def jitter(image: Array, strength: float, random: np.random.Generator) -> Array:
    """Brightness, contrast, saturation, hue and white balance, as one linear map of the colours."""
    brightness, contrast, saturation = 1.4 ** (strength * random.uniform(-1, 1, 3))
    hue = Rotation.from_rotvec(np.full(3, strength * random.uniform(-0.15, 0.15))).as_matrix()
    balance = np.diag(1.18 ** (strength * random.uniform(-1, 1, 3)))
    matrix = brightness * balance @ hue @ (saturation * np.eye(3) + (1 - saturation) * _LUMA)
    offset = (1 - contrast) * matrix @ image[::4, ::4].mean((0, 1))
    changed: Array = image @ (contrast * matrix.T).astype(np.float32) + offset.astype(np.float32)
    return exposed(changed)


def exposed(image: Array) -> Array:
    """As a camera would, keep most of the picture from burning out: a white area shows no border."""
    return (image / max(1.0, float(np.percentile(image[::8, ::8].max(-1), 85)))).clip(0, 1)


def grey(image: Array) -> Array:
    return np.repeat((image @ _LUMA)[..., None], 3, -1)


def colour_view(image: Array, random: np.random.Generator) -> Array:
    image = jitter(image, 1.5, random)
    return grey(image) if random.random() < _GREY_SHARE else image


def haar(image: Array) -> Array:
    """The approximation and the three details, stacked, each of half the size."""
    return np.tensordot(_HAAR, [image[row::2, column::2] for row in (0, 1) for column in (0, 1)], 1)


def inverse_haar(bands: Array) -> Array:
    _, rows, columns, colours = bands.shape
    corners = np.tensordot(_HAAR, bands, 1).reshape(2, 2, rows, columns, colours)
    return corners.transpose(2, 0, 3, 1, 4).reshape(2 * rows, 2 * columns, colours)


def wavelet_view(image: Array, random: np.random.Generator, levels: int = 2) -> Array:
    """Rescale each detail band and add noise to it: the texture changes, and every border stays where it is."""
    bands = haar(image)
    bands[1:] *= random.uniform(0, 2, (3, 1, 1, 1))
    bands[1:] += random.standard_normal(bands[1:].shape, np.float32) * random.uniform(0, 0.03)
    if levels > 1:
        bands[0] = 2 * wavelet_view(bands[0] / 2, random, levels - 1)
    return inverse_haar(bands).clip(0, 1)
