"""Slice-wise inference: find the heart once, then segment a window around it in every frame."""

import math
from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from semiseg.cardiac.cleanup import remove_islands, ventricle_score
from semiseg.cardiac.intensity import intensity_range, liveliest_frame, to_unit_range
from semiseg.cardiac.model import CardiacModel
from semiseg.cardiac.result import CardiacResult, assess
from semiseg.cardiac.window import Span, standardise, standardise_locally
from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array

Progress = Callable[[int, int], None]  # frames done, frames in all
Window = tuple[Span, Span]  # rows, columns

FIELD_LIMITS_MM = (40.0, 1500.0)
_SEARCH_EVERY_MM = 25.0
_MARGIN_MM = 8.0
_GROWTHS = 2
_CANDIDATES = 3
_RIVAL_SHARE = 0.15  # of the first candidate's voxels


def segment_and_measure(cine: Cine, model: CardiacModel, progress: Progress | None = None) -> CardiacResult:
    return assess(cine, segment(cine, model, progress).pixels, model.identity)


def segment(cine: Cine, model: CardiacModel, progress: Progress | None = None) -> Cine:
    """Labels on the cine's own grid; all zero if there is no heart."""
    spacing_mm = cine.geometry.pixel_spacing_mm
    field_mm = np.multiply(cine.pixels.shape[2:], spacing_mm)
    if field_mm.min() < FIELD_LIMITS_MM[0] or field_mm.max() > FIELD_LIMITS_MM[1]:
        raise SemiSegError(
            f"its slices measure {field_mm[0]:.4g} x {field_mm[1]:.4g} mm, outside the {FIELD_LIMITS_MM[0]:g} to "
            f"{FIELD_LIMITS_MM[1]:g} mm of a heart scan; check the header's spacing"
        )
    probe = liveliest_frame(cine.pixels)
    limits = intensity_range(cine.pixels[probe])
    labels = np.zeros(cine.pixels.shape, np.uint8)
    turn, transposed = _canonical_turn(to_unit_range(cine.pixels[probe], limits), spacing_mm)
    stack = _Stack(turn(cine.pixels), spacing_mm[::-1] if transposed else spacing_mm, limits, model)

    depth_mm = float(cine.geometry.slice_gaps_mm.sum())
    count = cine.pixels.shape[1]
    candidates = stack.search(probe, _spread_slices(count, depth_mm)) or stack.search(probe, list(range(count)))
    # The search saw only some slices. All of them show which candidate is the heart, and its true extent.
    heart = max((stack.look_at(probe, place) for place in candidates), key=ventricle_score, default=labels[0])
    if heart.any():
        _label_all_frames(stack, heart.max(0) > 0, turn(labels), progress)
    return cine.with_pixels(labels)


def _label_all_frames(stack: "_Stack", heart: Array, labels: Array, progress: Progress | None) -> None:
    for growth in range(_GROWTHS + 1):
        rows, columns = stack.window_around(heart, _MARGIN_MM * (1 + 2 * growth))
        labels[:] = 0
        inside = labels[..., rows.inside, columns.inside]
        for frame, found in enumerate(stack.label(list(range(len(labels))), (rows, columns))):
            inside[frame] = found
            if progress:
                progress(frame + 1, len(labels))
        heart = np.zeros_like(heart)
        heart[rows.inside, columns.inside] = inside.any((0, 1))
        beyond = ndimage.binary_dilation(heart)
        beyond[rows.inside, columns.inside] = False
        if not beyond.any():  # the window cut nothing off
            return


def _canonical_turn(volume: Array, spacing_mm: tuple[float, float]) -> tuple[Callable[[Array], Array], bool]:
    """A flip and transposition decided by the picture alone, so every way to store it reaches the network alike."""
    skews = []
    for other_axes, spacing in zip(((0, 2), (0, 1)), spacing_mm, strict=True):
        profile = volume.sum(other_axes, dtype=np.float64)
        places = np.arange(len(profile)) * spacing
        skews.append(np.average((places - np.average(places, weights=profile)) ** 3, weights=profile))
    flips = tuple(axis for axis, skew in zip((-2, -1), skews, strict=True) if skew < 0)
    transposed = bool(abs(skews[0]) < abs(skews[1]))
    return lambda array: np.flip(array, flips).swapaxes(-1, -2 if transposed else -1), transposed


def _spread_slices(count: int, depth_mm: float) -> list[int]:
    """Some slices through the stack; the same ones whichever end it starts at."""
    wanted = max(2, math.ceil(depth_mm / _SEARCH_EVERY_MM))
    first_half = {(2 * step + 1) * count // (2 * wanted) for step in range((wanted + 1) // 2)}
    return sorted(first_half | {count - 1 - index for index in first_half})


class _Stack:
    """One cine's pixels before one model."""

    def __init__(
        self, pixels: Array, spacing_mm: tuple[float, float], limits: tuple[float, float], model: CardiacModel
    ) -> None:
        self.pixels, self.spacing_mm, self.limits, self.model = pixels, spacing_mm, limits, model

    def window_around(self, footprint: Array, margin_mm: float) -> Window:
        spans = []
        for axis, spacing in enumerate(self.spacing_mm):
            first, last = np.flatnonzero(footprint.any(1 - axis))[[0, -1]]
            spans.append(
                Span.covering(
                    first - margin_mm / spacing,
                    last + margin_mm / spacing,
                    step=self.model.preprocessing.pixel_mm / spacing,
                    count=footprint.shape[axis],
                    least=self.model.preprocessing.window_px,
                    multiple=self.model.network.architecture.size_multiple,
                )
            )
        return spans[0], spans[1]

    def search(self, frame: int, slices: list[int]) -> list[Array]:
        """The footprints of what may be the heart, in the whole field."""
        field = self.window_around(np.ones(self.pixels.shape[2:], bool), 0)
        size_px = self.model.preprocessing.window_px
        labels = np.stack(
            list(self._infer([(frame, index) for index in slices], field, lambda x: standardise_locally(x, size_px)))
        )
        footprints, least = list[Array](), 1.0
        for _ in range(_CANDIDATES):
            found = remove_islands(labels, self.spacing_mm)
            if np.count_nonzero(found) < least:
                break
            least = least if footprints else _RIVAL_SHARE * np.count_nonzero(found)
            footprints.append(self._in_field(found, field).max(0) > 0)
            labels[:, found.any(0)] = 0
        return footprints

    def look_at(self, frame: int, footprint: Array) -> Array:
        """A frame's labels from a wide window around a place."""
        wide = self.window_around(footprint, 3 * _MARGIN_MM)
        return self._in_field(next(self.label([frame], wide)), wide)

    def _in_field(self, labels: Array, window: Window) -> Array:
        whole = np.zeros((len(labels), *self.pixels.shape[2:]), np.uint8)
        whole[:, window[0].inside, window[1].inside] = labels
        return whole

    def label(self, frames: list[int], window: Window) -> Iterator[Array]:
        """Each frame's cleaned labels inside the window."""
        slices = range(self.pixels.shape[1])
        results = self._infer([(frame, index) for frame in frames for index in slices], window, standardise)
        for _ in frames:
            yield remove_islands(np.stack([next(results) for _ in slices]), self.spacing_mm)

    def _infer(
        self, images: list[tuple[int, int]], window: Window, normalise: Callable[[Tensor], Tensor]
    ) -> Iterator[Array]:
        """The labels of each (frame, slice). Logits are resampled, not labels, so borders keep their precision."""
        rows, columns = window
        device = self.model.device.torch_device
        rows_in, columns_in = (span.to_network().to(device) for span in window)
        rows_out, columns_out = (span.to_slice().to(device) for span in window)
        sources = self.pixels[..., rows.source, columns.source]
        size = max(1, self.model.batch_pixels // (rows.size * columns.size))
        for start in range(0, len(images), size):
            batch = to_unit_range(np.stack([sources[image] for image in images[start : start + size]]), self.limits)
            inputs = rows_in @ torch.from_numpy(np.ascontiguousarray(batch)).to(device) @ columns_in.T
            logits = rows_out @ self.model.logits(normalise(inputs)) @ columns_out.T
            yield from best_class(logits).cpu().numpy()


def best_class(logits: Tensor) -> Tensor:
    """`argmax(1)` as a count of the classes before the best, which a CPU does six times faster."""
    beaten = (logits.amax(1, keepdim=True) - logits[:, :-1]).sign_()
    return reduce(lambda count, earlier: count.add_(1).mul_(earlier), beaten.unbind(1)[::-1]).to(torch.uint8)
