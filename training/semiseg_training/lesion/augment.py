"""Random views of a photograph: how it is framed, and what another clinic's camera might add to it."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from semiseg.imaging.geometry import Array
from semiseg_training.lesion.views import exposed, grey, jitter

Random = np.random.Generator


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


def random_view(image: Array, mask: Array, size_px: int, settings: Augmentation, random: Random) -> tuple[Array, Array]:
    """From square bytes to a (row, column, 3) image and a soft (row, column) target, both from 0 to 1."""
    image, target = _frame(image, mask, size_px, settings, random)
    if random.random() < settings.flat_share and 0.002 < target.mean() < 0.8:
        image = _flatten(image, target, random)
    if random.random() < settings.patch_share:
        image = _patch(image, target, random)
    for share, change in (
        (settings.hair_share, _hair),
        (settings.ruler_share, _ruler),
        (settings.camera_share, _uneven_light),
        (settings.camera_share, _blur),
    ):
        if random.random() < share:
            image = change(image, random)
    if random.random() < 0.85:
        image = jitter(image, settings.colour, random)
    if random.random() < settings.camera_share / 8:
        image = grey(image)
    if random.random() < settings.dark_corner_share:
        light = _aperture(size_px, random)
        image, target = image * light[..., None], target * (light > 0.25)
    if random.random() < settings.camera_share:
        image = image + random.standard_normal(image.shape, np.float32) * random.uniform(0.005, 0.04)
    return image.clip(0, 1).astype(np.float32), target


def _frame(image: Array, mask: Array, size_px: int, settings: Augmentation, random: Random) -> tuple[Array, Array]:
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
    grid = functional.affine_grid(torch.from_numpy(affine[None]).float(), [1, 4, size_px, size_px], False)
    source = torch.from_numpy(np.concatenate([image, mask[..., None]], -1)).permute(2, 0, 1)[None] / 255
    padding = str(random.choice(("zeros", "reflection")))
    view = functional.grid_sample(source, grid, padding_mode=padding, align_corners=False)[0].permute(1, 2, 0).numpy()
    if far and padding == "reflection":  # mirrored copies would crowd the view, so the rim's colour goes on instead
        outside = (grid[0].abs().amax(-1, keepdim=True) * 6 - 5).clamp(0, 1).numpy()
        rim = np.median(image[::8, ::8][mask[::8, ::8] == mask.min()], 0) / 255
        view = view * (1 - outside) + np.append(rim, 0).astype(np.float32) * outside
    return np.ascontiguousarray(view[..., :3]), view[..., 3]


def _inked(image: Array, points: Array, width_px: float, colour: Array, opacity: float) -> Array:
    """Draw lines given as dense (row, column) points."""
    canvas, places = np.zeros(image.shape[:2], np.float32), points.reshape(-1, 2).round().astype(int)
    canvas[tuple(places[((places >= 0) & (places < len(image))).all(1)].T)] = 1
    cover = (ndimage.gaussian_filter(canvas, width_px) * 2.5 * width_px).clip(0, 1)[..., None] * opacity
    inked: Array = image * (1 - cover) + colour.astype(np.float32) * cover
    return inked


def _hair(image: Array, random: Random) -> Array:
    size, count = len(image), int(40 ** random.random()) + 1
    start = random.uniform(-0.1, 1.1, (count, 1, 2)) * size
    sweep = random.normal(0, 0.4 * size, 2) + random.normal(0, 0.3 * size, (count, 1, 2))
    along = np.linspace(-0.5, 0.5, 2 * size)[:, None]
    points = start + sweep * along + random.normal(0, 0.4 * size, (count, 1, 2)) * along**2
    shade = random.uniform(0.7, 0.95) if random.random() < 0.2 else random.uniform(0.02, 0.3)
    colour = shade * np.array([1, 0.85, 0.75])
    return _inked(image, points, random.uniform(0.35, 0.9), colour, random.uniform(0.6, 1))


def _ruler(image: Array, random: Random) -> Array:
    size, angle = len(image), random.uniform(0, 2 * math.pi)
    along, across = np.array([math.cos(angle), math.sin(angle)]), np.array([-math.sin(angle), math.cos(angle)])
    ticks = np.arange(-15, 16)[:, None, None]
    lengths = np.where(ticks % 5, 1, 2) * random.uniform(0.02, 0.05) * np.linspace(0, 1, size // 4)[:, None]
    points = 0.5 + across * (random.uniform(0.15, 0.42) + lengths) + along * ticks * random.uniform(0.012, 0.04)
    return _inked(image, points * size, random.uniform(0.4, 0.9), np.full(3, random.choice((0, 0, 0.95))), 0.9)


def _flatten(image: Array, target: Array, random: Random) -> Array:
    """Fades the texture, until only a blot on the skin's colour may be left."""
    inside, outside = (np.average(image, (0, 1), weights) for weights in (target, 1 - target))
    cover = ndimage.gaussian_filter(target, random.uniform(0, 2))[..., None]
    flat = cover * inside * random.uniform(0.4, 0.9) + (1 - cover) * outside
    return np.asarray(image + min(1.0, random.uniform(0.6, 1.4)) * (flat - image), np.float32)


def _patch(image: Array, target: Array, random: Random) -> Array:
    """It lies at the rim, and never hides the lesion."""
    centre = random.permutation([random.choice((0, 1)), random.random()])[:, None, None]
    offsets = np.abs(np.indices(target.shape) / len(target) - centre) / random.uniform(0.12, 0.3, (2, 1, 1))
    cover = ((offsets ** random.choice((2, 20))).sum(0) < 1) & (target < 0.01)
    return np.where(cover[..., None], random.random(3, np.float32), image)


def _uneven_light(image: Array, random: Random) -> Array:
    knots = torch.from_numpy(random.standard_normal((1, 1, 3, 3), np.float32)) * random.uniform(0.1, 0.35)
    light = functional.interpolate(knots, image.shape[:2], mode="bicubic", align_corners=True).exp()
    return exposed(image ** (1.4 ** random.uniform(-1, 1)) * light[0, 0, ..., None].numpy())


def _blur(image: Array, random: Random) -> Array:
    return np.asarray(ndimage.gaussian_filter(image, (*random.uniform(0.3, 1.6, 2), 0)))


def _aperture(size_px: int, random: Random) -> Array:
    """A dermatoscope's or an endoscope's round field: 1 inside, falling to near 0 outside."""
    offsets = np.indices((size_px, size_px), np.float32) / size_px - random.normal(0.5, 0.02, (2, 1, 1))
    radii = random.uniform(0.4, 0.68) * random.permutation([1, random.uniform(0.7, 1)])[:, None, None]
    distance = np.sqrt(((offsets / radii) ** 2).sum(0))
    light: Array = ((1 - distance) / 0.25 ** random.uniform(1, 3) + 0.5).clip(random.uniform(0, 0.12), 1)
    return light.astype(np.float32)
