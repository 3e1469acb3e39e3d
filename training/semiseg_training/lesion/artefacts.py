"""What another clinic's camera might add to a picture.

Images are square (3, row, column) and targets (1, row, column), from 0 to 1, on any device.
"""

import math

import numpy as np
import torch
from torch import Tensor

from semiseg.imaging.geometry import Array
from semiseg_training.lesion.views import exposed
from semiseg_training.smoothing import smooth_noise, smoothed

Random = np.random.Generator


def _inked(image: Tensor, points: Array, width_px: float, colour: Array, opacity: float) -> Tensor:
    """Draw lines given as dense (row, column) points."""
    canvas, places = torch.zeros_like(image[0]), points.reshape(-1, 2).round().astype(int)
    rows, columns = torch.tensor(places[((places >= 0) & (places < len(canvas))).all(1)].T, device=image.device)
    canvas[rows, columns] = 1
    cover = (smoothed(canvas, width_px, width_px) * 2.5 * width_px).clamp(max=1) * opacity
    return image.lerp(image.new_tensor(colour)[:, None, None], cover)


def hair(image: Tensor, random: Random) -> Tensor:
    size, count = image.shape[-1], int(40 ** random.random()) + 1
    start = random.uniform(-0.1, 1.1, (count, 1, 2)) * size
    sweep = random.normal(0, 0.4 * size, 2) + random.normal(0, 0.3 * size, (count, 1, 2))
    along = np.linspace(-0.5, 0.5, 2 * size)[:, None]
    points = start + sweep * along + random.normal(0, 0.4 * size, (count, 1, 2)) * along**2
    shade = random.uniform(0.7, 0.95) if random.random() < 0.2 else random.uniform(0.02, 0.3)
    colour = shade * np.array([1, 0.85, 0.75])
    return _inked(image, points, random.uniform(0.35, 0.9), colour, random.uniform(0.6, 1))


def ruler(image: Tensor, random: Random) -> Tensor:
    size, angle = image.shape[-1], random.uniform(0, 2 * math.pi)
    along, across = np.array([math.cos(angle), math.sin(angle)]), np.array([-math.sin(angle), math.cos(angle)])
    ticks = np.arange(-15, 16)[:, None, None]
    lengths = np.where(ticks % 5, 1, 2) * random.uniform(0.02, 0.05) * np.linspace(0, 1, size // 4)[:, None]
    points = 0.5 + across * (random.uniform(0.15, 0.42) + lengths) + along * ticks * random.uniform(0.012, 0.04)
    return _inked(image, points * size, random.uniform(0.4, 0.9), np.full(3, random.choice((0, 0, 0.95))), 0.9)


def flatten(image: Tensor, target: Tensor, random: Random) -> Tensor:
    """Fades the texture, until only a blot on the skin's colour may be left. Not for a tiny or a huge lesion."""
    inside, outside = ((image * part).sum((1, 2), keepdim=True) / part.sum() for part in (target, 1 - target))
    width_px, share = random.uniform(0.1, 2), target.mean()
    flat = outside.lerp(inside * random.uniform(0.4, 0.9), smoothed(target, width_px, width_px))
    return torch.where((share > 0.002) & (share < 0.8), image.lerp(flat, min(1.0, random.uniform(0.6, 1.4))), image)


def _distances(image: Tensor, centre: Array, radii: Array, power: float) -> Tensor:
    """Raised to `power`, and 1 on an outline that is round for 2 and nearly square for 20."""
    places = np.arange(image.shape[-1]) / image.shape[-1]
    down, across = image.new_tensor(np.abs((places - centre[:, None]) / radii[:, None]) ** power)
    return torch.add(down[:, None], across)


def patch(image: Tensor, target: Tensor, random: Random) -> Tensor:
    """It lies at the rim, and never hides the lesion."""
    centre = random.permutation([random.choice((0, 1)), random.random()])
    cover = (_distances(image, centre, random.uniform(0.12, 0.3, 2), random.choice((2, 20))) < 1) & (target < 0.01)
    return torch.where(cover, image.new_tensor(random.random((3, 1, 1))), image)


def uneven_light(image: Tensor, random: Random) -> Tensor:
    light = (smooth_noise(image[:1], 3, random) * random.uniform(0.1, 0.35)).exp()
    return exposed(image ** (1.4 ** random.uniform(-1, 1)) * light)


def blur(image: Tensor, random: Random) -> Tensor:
    return smoothed(image, *random.uniform(0.3, 1.6, 2))


def aperture(image: Tensor, random: Random) -> Tensor:
    """A dermatoscope's or an endoscope's round field: 1 inside, falling to near 0 outside."""
    centre = random.normal(0.5, 0.02, 2)
    radii = random.uniform(0.4, 0.68) * random.permutation([1, random.uniform(0.7, 1)])
    inward = 1 - _distances(image, centre, radii, 2).sqrt()
    return (inward / math.pow(0.25, random.uniform(1, 3)) + 0.5).clamp(random.uniform(0, 0.12), 1)
