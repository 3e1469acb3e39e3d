"""Blurs and smooth random fields, for augmenting square (batch or colour, row, column) images on any device."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


def smooth_noise(like: Tensor, knots: int, random: np.random.Generator) -> Tensor:
    coarse = like.new_tensor(random.standard_normal((1, len(like), knots, knots)))
    return functional.interpolate(coarse, size=like.shape[1:], mode="bicubic", align_corners=True)[0]


def centred_places(images: Tensor) -> Tensor:
    return torch.arange(images.shape[-1], device=images.device) - images.shape[-1] / 2


def smoothed(images: Tensor, down_px: Tensor | float, across_px: Tensor | float) -> Tensor:
    """By Gaussians of these deviations, which may be one for each image."""
    places = centred_places(images)
    down, across = ((-(((places[:, None] - places) / width) ** 2) / 2).clamp(min=-30) for width in (down_px, across_px))
    return down.softmax(-1) @ images @ across.softmax(-1).mT
