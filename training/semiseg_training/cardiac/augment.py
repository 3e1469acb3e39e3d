"""Random crops of slices, and patches pasted between them. All of it runs on the network's device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from semiseg.cardiac.model import Preprocessing
from semiseg.imaging.geometry import Array
from semiseg_training.cardiac.appearance import Random
from semiseg_training.smoothing import smooth_noise


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """Every crop is also turned by any angle and mirrored half of the time."""

    centre_on_heart: bool = False  # where labels show it; otherwise on the field
    shift_mm: float = 0.0
    anywhere_share: float = 0.0  # of the crops, to teach the search what is not a heart
    zoom: float = 1.0  # up to this factor, either way
    stretch: float = 1.0
    elastic_mm: float = 0.0
    appearance: float = 0.0  # scales the chance of each change of appearance
    paste_share: float = 0.0  # of the crops, which get a patch of another one while a teacher's are among them


def random_grid(
    shape: Sequence[int],
    spacing_mm: Sequence[float],
    centre_px: Sequence[float],
    preprocessing: Preprocessing,
    settings: Augmentation,
    random: Random,
    device: torch.device,
) -> Tensor:
    """Where a crop's pixels lie in a slice, as `grid_sample` takes it."""
    size, extent = preprocessing.window_px, np.array(shape)
    centre = np.array(centre_px) if settings.centre_on_heart else (extent - 1) / 2
    if random.random() < settings.anywhere_share:
        centre = random.uniform(0.1, 0.9, 2) * extent
    angle = random.uniform(0, 2 * math.pi)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    scales = settings.zoom ** random.uniform(-1, 1) * settings.stretch ** random.uniform(-1, 1, 2)
    scales[0] *= random.choice((-1, 1))
    matrix = 2 * turn * scales / (np.array(spacing_mm) * extent)[:, None]
    origin = matrix @ random.triangular(-1, 0, 1, 2) * settings.shift_mm + (2 * centre + 1) / extent - 1
    steps_mm = (torch.arange(size, device=device) - (size - 1) / 2) * preprocessing.pixel_mm
    offsets_mm = torch.stack(torch.meshgrid(steps_mm, steps_mm, indexing="ij"))
    if settings.elastic_mm:
        offsets_mm += smooth_noise(offsets_mm, 5, random) * (settings.elastic_mm * random.random())
    affine = offsets_mm.new_tensor(np.vstack([matrix.T, origin])[:, [1, 0]])
    return (offsets_mm.permute(1, 2, 0) @ affine[:2] + affine[2])[None]


def crop_image(image: Array, grid: Tensor) -> Tensor:
    source = torch.tensor(image, device=grid.device).float()[None, None]
    return functional.grid_sample(source, grid, mode="bicubic", align_corners=False)[0, 0].clamp(0, 1)


def crop_labels(labels: Array, grid: Tensor, classes: int) -> Tensor:
    """Each class's share of each pixel: soft borders keep their place between the pixels."""
    masks = torch.tensor(labels, device=grid.device) == torch.arange(1, classes, device=grid.device)[:, None, None]
    shares = functional.grid_sample(masks[None].float(), grid, align_corners=False)[0]
    return torch.cat([1 - shares.sum(0, keepdim=True), shares])


def paste_patches(images: Tensor, targets: Tensor, share: float, random: Random) -> None:
    """CutMix, in place: some crops take a box of any crop, with its target."""
    originals, size = (images.clone(), targets.clone()), images.shape[-1]
    for taker in np.flatnonzero(random.random(len(images)) < share):
        sides, giver = (random.uniform(0.3, 0.7, 2) * size).astype(int), random.integers(len(images))
        rows, columns = (
            slice(first, first + side) for first, side in zip(random.integers(size - sides), sides, strict=True)
        )
        for new, old in zip((images, targets), originals, strict=True):
            new[taker, ..., rows, columns] = old[giver, ..., rows, columns]
