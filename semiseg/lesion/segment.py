"""From a photograph of any size to a mask of that size."""

import numpy as np
import torch
from PIL import Image
from scipy import ndimage

from semiseg.imaging.geometry import Array
from semiseg.imaging.photo import Photo
from semiseg.lesion.measure import Reading, measure
from semiseg.lesion.model import LesionModel
from semiseg.lesion.result import LesionResult

_SMOOTHING_PX = 1.5  # of the network's pixels: hides their grid in an enlarged edge
_SPECK_SHARE = 0.1  # of the largest part
_SURE = 0.9


def segment_and_measure(photo: Photo, model: LesionModel) -> LesionResult:
    mask, reliability = segment(photo.pixels, model)
    reading = Reading(model=model.identity, finding=model.finding, mm_per_pixel=photo.mm_per_pixel)
    return LesionResult(photo, mask, reading, measure(mask, reading), reliability)


def network_view(pixels: Array, size_px: int) -> Array:
    """(row, column, 3) bytes resized to the network's square."""
    return np.array(Image.fromarray(pixels).resize((size_px, size_px), Image.Resampling.BICUBIC, reducing_gap=3))


def segment(pixels: Array, model: LesionModel) -> tuple[Array, Array]:
    """A boolean mask of the picture's size, and the reliability map at the network's."""
    view = torch.from_numpy(network_view(pixels, model.preprocessing.size_px)).permute(2, 0, 1) / 255
    probability, reliable = (tensor.numpy() for tensor in model.predict(view))
    return enlarge(without_specks(ndimage.gaussian_filter(probability, _SMOOTHING_PX)), pixels.shape[:2]), reliable


def without_specks(probability: Array) -> Array:
    """Beside the main part, keep those that are large or sure; and fill the small holes that glare and hair leave."""
    parts, count = ndimage.label(probability > 0.5, np.ones((3, 3)))
    if not count:
        return probability
    numbers, sizes = np.arange(1, count + 1), np.bincount(parts.ravel())[1:]
    sure = ndimage.maximum(probability, parts, numbers) >= _SURE
    kept = (sizes == sizes.max()) | (sure & (sizes >= _SPECK_SHARE**2 * sizes.max())) | (sizes >= sizes.max() / 2)
    inside = np.isin(parts, numbers[kept])
    holes, _ = ndimage.label(ndimage.binary_fill_holes(inside) & ~inside)
    filled = (holes > 0) & (np.bincount(holes.ravel())[holes] < _SPECK_SHARE * sizes.max())
    # Cubic interpolation overshoots, so a removed part's rim must go with it.
    removed = ndimage.binary_dilation((parts > 0) & ~inside, iterations=2) & ~inside
    filled |= ndimage.binary_dilation(filled, iterations=2) & inside
    return np.where(filled, 1, np.where(removed, 0, probability)).astype(np.float32)


def enlarge(probability: Array, shape: tuple[int, ...]) -> Array:
    """Interpolate, then threshold: the edge is a smooth curve at any size. Only the lesions' box is computed."""
    mask = np.zeros(shape, bool)
    for box in ndimage.find_objects(ndimage.binary_dilation(probability > 0.5, iterations=2).astype(np.uint8)):
        down, across = np.divide(shape, probability.shape)
        top, bottom = int(box[0].start * down), min(shape[0], int(np.ceil(box[0].stop * down)))
        left, right = int(box[1].start * across), min(shape[1], int(np.ceil(box[1].stop * across)))
        rows, columns = probability.shape
        source = (left / across, top / down, min(columns, right / across), min(rows, bottom / down))
        enlarged = Image.fromarray(probability).resize((right - left, bottom - top), Image.Resampling.BICUBIC, source)
        mask[top:bottom, left:right] = np.asarray(enlarged) > 0.5
    return mask
