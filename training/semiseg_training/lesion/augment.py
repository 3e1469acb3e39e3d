"""Random views of a photograph, made on the network's device."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from semiseg.imaging.geometry import Array
from semiseg_training.lesion.artefacts import Random, aperture, blur, flatten, hair, patch, ruler, uneven_light
from semiseg_training.lesion.views import grey, jitter


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """Every view is also turned by right angles and mirrored. A share is the chance that a view gets that change."""

    zoom: float = 1.0  # up to this factor, either way
    turn_share: float = 0.0  # by any angle
    fill_share: float = 0.0  # zoomed until the lesion fills the frame
    far_share: float = 0.0  # seen from up to three times as far
    beside_share: float = 0.0  # a close-up of any place, often without the lesion
    colour: float = 0.0  # the strength of the colour jitter
    camera_share: float = 0.0  # each of: uneven light, blur, noise; and, less often, grey
    dark_corner_share: float = 0.0
    hair_share: float = 0.0
    ruler_share: float = 0.0
    patch_share: float = 0.0  # a coloured sticker, or an endoscope's inset
    flat_share: float = 0.0  # of evenly coloured lesions, which must not pass for patches


def random_view(
    pixels: Array, mask: Array, size_px: int, settings: Augmentation, random: Random, device: torch.device
) -> tuple[Tensor, Tensor]:
    """From square bytes to a (3, row, column) image and a soft (1, row, column) target, both from 0 to 1."""
    view = _frame(pixels, mask, size_px, settings, random, device)
    image, target = view[:3], view[3:]
    if random.random() < settings.flat_share:
        image = flatten(image, target, random)
    if random.random() < settings.patch_share:
        image = patch(image, target, random)
    for share, change in (
        (settings.hair_share, hair),
        (settings.ruler_share, ruler),
        (settings.camera_share, uneven_light),
        (settings.camera_share, blur),
    ):
        if random.random() < share:
            image = change(image, random)
    if random.random() < 0.85:
        image = jitter(image, settings.colour, random)
    if random.random() < settings.camera_share / 8:
        image = grey(image)
    if random.random() < settings.dark_corner_share:
        light = aperture(image, random)
        image, target = image * light, target * (light > 0.25)
    if random.random() < settings.camera_share:
        image = image + torch.randn_like(image) * random.uniform(0.005, 0.04)
    return image.clamp(0, 1), target


def _frame(
    image: Array, mask: Array, size_px: int, settings: Augmentation, random: Random, device: torch.device
) -> Tensor:
    """The frame is given by its centre and half-width, in units where the picture spans -1 to 1."""
    half = settings.zoom ** random.uniform(-1, 0.7) * 1.15 ** random.uniform(-1, 1, 2)
    centre = random.uniform(-1, 1, 2) * (np.abs(1 - half) + 0.08) * (settings.zoom > 1)
    chance = random.random()
    if chance < settings.fill_share and mask.any():
        first, last = np.array([np.flatnonzero(mask.any(axis))[[0, -1]] for axis in (0, 1)]).T * 2 / len(mask) - 1
        half = np.maximum((last - first) / 2 * random.uniform(0.75, 1.3), 0.25)
        centre = (first + last) / 2 + random.uniform(-0.15, 0.15, 2) * half
    elif chance > 1 - settings.beside_share:
        half, centre = half * random.uniform(0.25, 0.45), random.uniform(-0.7, 0.7, 2)
    far = settings.fill_share <= chance < settings.fill_share + settings.far_share
    if far:
        half, centre = half * random.uniform(1.5, 3), random.uniform(-0.8, 0.8, 2)
    angle = math.pi / 2 * (random.uniform(0, 4) if random.random() < settings.turn_share else random.integers(4))
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    affine = np.column_stack([half[:, None] * turn * (random.choice((-1, 1)), 1), centre])
    source = torch.from_numpy(np.dstack([image, mask])).to(device).permute(2, 0, 1)[None] / 255
    grid = functional.affine_grid(source.new_tensor(affine[None]), [1, 4, size_px, size_px], False)
    padding = str(random.choice(("zeros", "reflection")))
    view = functional.grid_sample(source, grid, padding_mode=padding, align_corners=False)[0]
    if far and padding == "reflection":  # mirrored copies would crowd the view, so the rim's colour goes on instead
        rim = np.median(image[::8, ::8][mask[::8, ::8] == mask.min()], 0) / 255
        view = view.lerp(view.new_tensor([*rim, 0])[:, None, None], (grid.abs().amax(-1) * 6 - 5).clamp(0, 1))
    return view
