"""The network's view of a slice: a resampled, standardised rectangle."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from semiseg.imaging.geometry import Array

_DEVIATION_FLOOR = 0.01  # of the unit range: keeps empty air from being amplified into texture


def standardise(images: Tensor) -> Tensor:
    """Zero mean and unit deviation for each image."""
    deviation, mean = torch.std_mean(images, dim=(-2, -1), keepdim=True)
    return (images - mean) / (deviation + _DEVIATION_FLOOR)


def standardise_locally(images: Tensor, size_px: int) -> Tensor:
    """Gives each part of a whole field the contrast that it would have in a window of its own."""
    values = images.cpu().numpy()
    mean, square = (ndimage.uniform_filter(power, size_px | 1, axes=(-2, -1)) for power in (values, values**2))
    deviation = np.sqrt(np.maximum(square - mean**2, 0))
    return torch.from_numpy((values - mean) / (deviation + _DEVIATION_FLOOR)).to(images.device)


def _cubic_weights(positions: Array, count: int, width: float) -> Tensor:
    """The matrix that samples `count` pixels at `positions`; a `width` above 1 smooths against aliasing."""
    reach = math.ceil(2 * width)
    first, last = min(0, math.floor(positions[0]) - reach), max(count, math.ceil(positions[-1]) + reach)
    distance = np.abs(positions[:, None] - np.arange(first, last)) / width
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = ((-0.5 * distance + 2.5) * distance - 4) * distance + 2
    weights = np.where(distance < 1, near, np.where(distance < 2, far, 0))
    weights /= weights.sum(1, keepdims=True)
    return torch.from_numpy(weights[:, -first : count - first].astype(np.float32))


@dataclass(frozen=True)
class Span:
    """A window along one axis of the slices, in their pixels."""

    centre: float
    size: int  # in the network's pixels
    step: float  # slice pixels for each of the network's
    count: int  # pixels that the slices have on this axis

    @classmethod
    def covering(cls, first: float, last: float, *, step: float, count: int, least: int, multiple: int) -> Self:
        size = math.ceil(max(least, (last - first) / step) / multiple) * multiple
        return cls((first + last) / 2, size, step, count)

    @property
    def positions(self) -> Array:
        return self.centre + (np.arange(self.size) - (self.size - 1) / 2) * self.step

    def _pixels(self, margin: float) -> slice:
        first, last = self.positions[[0, -1]]
        return slice(max(0, math.ceil(first - margin)), min(self.count, math.floor(last + margin) + 1))

    @property
    def inside(self) -> slice:
        """The slice pixels that the window labels."""
        return self._pixels(0)

    @property
    def source(self) -> slice:
        """The slice pixels that the window is made from."""
        return self._pixels(2 * max(1, self.step))

    def to_network(self) -> Tensor:
        source = self.source
        return _cubic_weights(self.positions - source.start, source.stop - source.start, max(1, self.step))

    def to_slice(self) -> Tensor:
        places = (np.arange(self.inside.start, self.inside.stop) - self.positions[0]) / self.step
        return _cubic_weights(places, self.size, 1)
