"""Random views of a slice: where the crop lies, and how another scanner might have shown it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from semiseg.cardiac.model import Preprocessing
from semiseg.imaging.geometry import Array

Random = np.random.Generator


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


def random_grid(
    shape: Sequence[int],
    spacing_mm: Sequence[float],
    centre_px: Sequence[float],
    preprocessing: Preprocessing,
    settings: Augmentation,
    random: Random,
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
    offsets_mm = (np.indices((size, size)) - (size - 1) / 2) * preprocessing.pixel_mm
    offsets_mm += random.triangular(-1, 0, 1, (2, 1, 1)) * settings.shift_mm
    offsets_mm += _smooth_noise(2, 5, size, random) * settings.elastic_mm * random.random()
    places = np.einsum("ij,jrc->rci", turn * scales, offsets_mm) / np.array(spacing_mm) + centre
    return torch.from_numpy(((2 * places + 1) / extent - 1)[None, ..., ::-1].astype(np.float32))


def crop_image(image: Array, grid: Tensor) -> Array:
    source = torch.from_numpy(image.astype(np.float32))[None, None]
    return functional.grid_sample(source, grid, mode="bicubic", align_corners=False)[0, 0].clamp(0, 1).numpy()


def crop_labels(labels: Array, grid: Tensor, classes: int) -> Tensor:
    """Each class's share of each pixel: soft borders keep their place between the pixels."""
    masks = torch.from_numpy((labels == np.arange(1, classes)[:, None, None]).astype(np.float32))
    shares = functional.grid_sample(masks[None], grid, align_corners=False)[0]
    return torch.cat([1 - shares.sum(0, keepdim=True), shares])


def change_appearance(image: Array, strength: float, random: Random) -> Array:
    for chance, change in _CHANGES:
        if random.random() < chance * strength:
            image = change(image, random)
    return image.astype(np.float32)


def _smooth_noise(channels: int, knots: int, size: int, random: Random) -> Array:
    coarse = torch.from_numpy(random.standard_normal((1, channels, knots, knots), np.float32))
    return functional.interpolate(coarse, size=size, mode="bicubic", align_corners=True)[0].numpy()


def _gamma(image: Array, random: Random) -> Array:
    return np.asarray(image ** (1.7 ** random.uniform(-1, 1)))


def _contrast_curve(image: Array, random: Random) -> Array:
    levels = np.cumsum([0, *random.uniform(0.2, 1, 5)])
    return np.asarray(np.interp(image, np.linspace(0, image.max() + 1e-6, 6), levels / levels[-1] * image.max()))


def _coil_shading(image: Array, random: Random) -> Array:
    return np.asarray(image * np.exp(_smooth_noise(1, 3, len(image), random)[0] * random.uniform(0.1, 0.4)))


def _dark_band(image: Array, random: Random) -> Array:
    """The off-resonance band of balanced SSFP."""
    angle, places = random.uniform(0, math.pi), np.indices(image.shape) - len(image) / 2
    across = places[0] * math.cos(angle) + places[1] * math.sin(angle) + random.uniform(-0.4, 0.4) * len(image)
    across += 4 * _smooth_noise(1, 3, len(image), random)[0]
    return np.asarray(image * (1 - random.uniform(0.3, 0.8) * np.exp(-((across / random.uniform(1.5, 5)) ** 2))))


def _ghost(image: Array, random: Random) -> Array:
    return image + random.uniform(0.05, 0.25) * np.roll(image, random.integers(3, 30), int(random.integers(2)))


def _blur(image: Array, random: Random) -> Array:
    return np.asarray(ndimage.gaussian_filter(image, random.uniform(0.3, 1.3, 2)))


def _sharpen(image: Array, random: Random) -> Array:
    return np.asarray(np.maximum(image + random.uniform(0.3, 1.5) * (image - ndimage.gaussian_filter(image, 1)), 0))


def _rician_noise(image: Array, random: Random) -> Array:
    noise = ndimage.gaussian_filter(random.standard_normal((2, *image.shape)), random.uniform(0, 0.8), axes=(1, 2))
    real, imaginary = noise / noise.std() * image.std() * random.uniform(0.03, 0.3)
    return np.asarray(np.hypot(image + real, imaginary))


_CHANGES: tuple[tuple[float, Callable[[Array, Random], Array]], ...] = (
    (0.6, _gamma),
    (0.3, _contrast_curve),
    (0.4, _coil_shading),
    (0.08, _dark_band),
    (0.1, _ghost),
    (0.25, _blur),
    (0.15, _sharpen),
    (0.3, _rician_noise),
)
