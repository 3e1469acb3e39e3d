"""How another scanner might have shown a crop. Images are (batch, row, column), near 0 to 1, on any device."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, fft

from semiseg.imaging.geometry import Array
from semiseg_training.smoothing import centred_places, smooth_noise, smoothed

Random = np.random.Generator


def change_appearance(images: Tensor, strength: Array | float, random: Random) -> Tensor:
    """Each image gets each change by chance, and `strength` scales the chances."""
    images = images.clone()
    for chance, change in _CHANGES:
        if chosen := np.flatnonzero(random.random(len(images)) < chance * strength).tolist():
            images[chosen] = change(images[chosen], random)
    return images


def _each(images: Tensor, random: Random, low: float, high: float) -> Tensor:
    return images.new_tensor(random.uniform(low, high, (len(images), 1, 1)))


def _top(images: Tensor) -> Tensor:
    return images.amax((1, 2), keepdim=True) + 1e-6


def _gamma(images: Tensor, random: Random) -> Tensor:
    return images.pow(1.8 ** _each(images, random, -1, 1))


def _contrast_curve(images: Tensor, random: Random) -> Tensor:
    slopes, top = [_each(images, random, 0.2, 1) for _ in range(5)], _top(images)
    parts = (slope * (5 * images / top - step).clamp(0, 1) for step, slope in enumerate(slopes))
    return top * sum(parts) / sum(slopes)


def _narrow_window(images: Tensor, random: Random) -> Tensor:
    floor, ceiling = (_top(images) * _each(images, random, *shares) for shares in ((0, 0.1), (0.5, 1)))
    return (images.minimum(ceiling) - floor).relu()


def _coil_shading(images: Tensor, random: Random) -> Tensor:
    return images * (smooth_noise(images, 3, random) * _each(images, random, 0.1, 0.45)).exp()


def _flow_shading(images: Tensor, random: Random) -> Tensor:
    return images * (smooth_noise(images, 10, random) * _each(images, random, 0.05, 0.2)).exp()


def _dark_bands(images: Tensor, random: Random) -> Tensor:
    """The off-resonance bands of balanced SSFP."""
    angle, places, period = _each(images, random, 0, math.pi), centred_places(images), _each(images, random, 45, 200)
    across = places[:, None] * angle.cos() + places * angle.sin() + 4 * smooth_noise(images, 3, random)
    across = (across + period * _each(images, random, 0, 1)) % period - period / 2
    nearness = (across / _each(images, random, 1.5, 5)).square().clamp(max=30)
    return images * (1 - _each(images, random, 0.3, 0.85) * (-nearness).exp())


def _ghost(images: Tensor, random: Random) -> Tensor:
    shifted = images.roll(int(random.integers(3, 30)), int(random.integers(1, 3)))
    return images + _each(images, random, 0.05, 0.25) * shifted


def _motion(images: Tensor, random: Random) -> Tensor:
    """The lines of k-space see the heart at different places."""
    lines = fft.fftfreq(images.shape[-1], device=images.device)
    pace, start = _each(images, random, 20, 350), _each(images, random, 0, 2 * math.pi)
    phase = 2 * math.pi * lines * _each(images, random, 0.4, 2.2) * (pace * lines + start).sin()
    moved: Tensor = fft.ifft(fft.fft(images) * torch.polar(torch.ones_like(phase), phase)).abs()
    return moved


def _blur(images: Tensor, random: Random) -> Tensor:
    return smoothed(images, _each(images, random, 0.3, 1.3), _each(images, random, 0.3, 1.3))


def _sharpen(images: Tensor, random: Random) -> Tensor:
    width = _each(images, random, 0.8, 2)
    return (images + _each(images, random, 0.3, 1.5) * (images - smoothed(images, width, width))).relu()


def _rician_noise(images: Tensor, random: Random) -> Tensor:
    grain, level = _each(images, random, 0.1, 0.8), images.std((1, 2), keepdim=True) * _each(images, random, 0.03, 0.35)
    noise = smoothed(torch.randn(2, *images.shape, device=images.device), grain, grain)
    real, imaginary = noise / noise.std((2, 3), keepdim=True) * level
    return torch.hypot(images + real, imaginary)


_CHANGES: tuple[tuple[float, Callable[[Tensor, Random], Tensor]], ...] = (
    (0.6, _gamma),
    (0.3, _contrast_curve),
    (0.4, _coil_shading),
    (0.12, _flow_shading),
    (0.14, _dark_bands),
    (0.08, _ghost),
    (0.1, _motion),
    (0.25, _blur),
    (0.18, _sharpen),
    (0.3, _rician_noise),
    (0.1, _narrow_window),
)
