"""The two changed views of SAUF-Net's consistency loss. Images are (3, row, column), from 0 to 1, on any device."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

_LUMA = np.array([0.299, 0.587, 0.114])
_HAAR = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]]) / 2  # its own inverse
_GREY_SHARE = 0.2


def jitter(image: Tensor, strength: float, random: np.random.Generator) -> Tensor:
    """Brightness, contrast, saturation, hue and white balance, as one linear map of the colours."""
    brightness, contrast, saturation = 1.4 ** (strength * random.uniform(-1, 1, 3))
    hue = Rotation.from_rotvec(np.full(3, strength * random.uniform(-0.15, 0.15))).as_matrix()
    balance = np.diag(1.18 ** (strength * random.uniform(-1, 1, 3)))
    matrix = brightness * balance @ hue @ (saturation * np.eye(3) + (1 - saturation) * _LUMA)
    contrasted = torch.lerp(image.mean((1, 2), keepdim=True), image, contrast)
    return exposed(torch.tensordot(image.new_tensor(matrix), contrasted, 1))


def exposed(image: Tensor) -> Tensor:
    """As a camera would, keep most of the picture from burning out: a white area shows no border."""
    brightest = image[:, ::8, ::8].amax(0).flatten().sort().values
    return (image / brightest[int(0.85 * len(brightest))].clamp(min=1)).clamp(0, 1)


def grey(image: Tensor) -> Tensor:
    return (image * image.new_tensor(_LUMA)[:, None, None]).sum(0).expand_as(image)


def colour_view(image: Tensor, random: np.random.Generator) -> Tensor:
    image = jitter(image, 1.5, random)
    return grey(image) if random.random() < _GREY_SHARE else image


def haar(image: Tensor) -> Tensor:
    """The approximation and the three details, stacked, each of half the size."""
    return torch.einsum("bk,ckyx->bcyx", image.new_tensor(_HAAR), functional.pixel_unshuffle(image[:, None], 2))


def inverse_haar(bands: Tensor) -> Tensor:
    return functional.pixel_shuffle(torch.einsum("kb,bcyx->ckyx", bands.new_tensor(_HAAR), bands), 2)[:, 0]


def wavelet_view(image: Tensor, random: np.random.Generator, levels: int = 2) -> Tensor:
    """Rescale each detail band and add noise to it: the texture changes, and every border stays where it is."""
    bands = haar(image)
    bands[1:] *= image.new_tensor(random.uniform(0, 2, (3, 1, 1, 1)))
    bands[1:] += torch.randn_like(bands[1:]) * random.uniform(0, 0.03)
    if levels > 1:
        bands[0] = 2 * wavelet_view(bands[0] / 2, random, levels - 1)
    return inverse_haar(bands).clamp(0, 1)
