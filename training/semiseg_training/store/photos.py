"""Photographs in the store: image.png, written from the bare pixels, and mask.png."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from semiseg.errors import SemiSegError
from semiseg.files import replacing
from semiseg.imaging.geometry import Array
from semiseg.imaging.photo import Photo, read_mask, read_photo, write_mask
from semiseg_training.store.kind import Facts, Kind, Match, turns

IMAGE_FILE, MASK_FILE = "image.png", "mask.png"
_THUMBNAIL_PX, _CLOSER_LOOK_PX = 6, 48
_SAME_LEVELS = 2.5  # the mean difference that saving again as JPEG, or resizing, stays under
_SAME_SCENE_CORRELATION, _SAME_PICTURE_CORRELATION = 0.8, 0.985


def _shrunk(pixels: Array, size_px: int) -> Array:
    return np.asarray(Image.fromarray(pixels).resize((size_px, size_px), Image.Resampling.BILINEAR), np.int16)


def _thumbnail(facts: Facts) -> Array:
    return np.frombuffer(bytes.fromhex(facts["thumbnail"]), np.uint8).reshape(_THUMBNAIL_PX, -1, 3).astype(np.int16)


def _detail_correlation(ours: Array, theirs: Array, shown: Array) -> float:
    """Two pale pictures can be close in colour, but not in their edges."""
    edges = [np.diff(picture.sum(2), axis=0)[shown[1:] & shown[:-1]] for picture in (ours, theirs)]
    if np.array_equal(*edges):
        return 1.0
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.corrcoef(*edges)[0, 1]))


class Photos:
    image_type = Photo

    def facts(self, image: Photo, keyed: Callable[[bytes], str]) -> Facts:
        return {
            "shape": [1, *image.shape],
            "mm_per_pixel": image.mm_per_pixel,
            "thumbnail": _shrunk(image.pixels, _THUMBNAIL_PX).astype(np.uint8).tobytes().hex(),
            "digests": [keyed(image.pixels.tobytes())],
        }

    def match(self, image: Photo, facts: Facts, folder: Path, stored: Facts) -> Match | None:
        if facts["digests"] == stored["digests"]:
            return Match([0], next(turns(2)))
        small, its_small = _thumbnail(facts), _thumbnail(stored)
        if abs(int(small.sum()) - int(its_small.sum())) > _SAME_LEVELS * small.size:
            return None
        close = [turn for turn in turns(2) if np.abs(turn(small) - its_small).mean() < _SAME_LEVELS]
        if not close:
            return None
        pixels = self.read_image(folder, stored).pixels
        ours, theirs = (_shrunk(picture, _CLOSER_LOOK_PX) for picture in (image.pixels, pixels))
        shown = (
            _shrunk(np.where(pixels.any(2), 0, 255).astype(np.uint8), _CLOSER_LOOK_PX) == 0
        )  # black may have been hidden
        correlation, turn = max(
            ((_detail_correlation(turn(ours), theirs, shown), turn) for turn in close), key=lambda fit: fit[0]
        )
        if not shown.any() or correlation < _SAME_SCENE_CORRELATION:
            return None
        if correlation < _SAME_PICTURE_CORRELATION:  # such as a video's next frame: the same patient, but other labels
            return Match([None], None)
        return Match([0], turn if turn(image.pixels).shape == pixels.shape else None)

    def hidden(self, image: Photo, mask: Array) -> Photo:
        return replace(image, pixels=image.pixels * ~mask[..., None])

    def write_image(self, folder: Path, image: Photo) -> None:
        with replacing(folder / IMAGE_FILE) as partial:
            Image.fromarray(image.pixels).save(partial, "PNG", compress_level=1)

    def read_image(self, folder: Path, facts: Facts) -> Photo:
        return replace(read_photo(folder / IMAGE_FILE), mm_per_pixel=facts["mm_per_pixel"])

    def framed(self, labels: Array) -> Array:
        if labels.dtype != bool and len(np.unique(labels[labels != 0])) > 1:
            raise SemiSegError("the mask holds more values than a background and a lesion")
        return labels.astype(bool)[None]

    def unframed(self, labels: Array) -> Array:
        return np.asarray(labels[0], bool)

    def check(self, labels: Array, frames: Sequence[int]) -> list[str]:
        if not frames:
            return []
        if not labels.any():
            return ["the mask is empty, so the picture would be learnt as showing no lesion"]
        corners = labels[0, [0, 0, -1, -1], [0, -1, 0, -1]]
        return ["the mask covers all four corners, as an inverted one does"] if corners.all() else []

    def write_labels(self, folder: Path, frame: int, labels: Array, facts: Facts) -> None:
        write_mask(folder / MASK_FILE, labels.astype(bool))

    def read_labels(self, folder: Path, frame: int, facts: Facts) -> Array | None:
        path = folder / MASK_FILE
        return read_mask(path, (facts["shape"][1], facts["shape"][2])) if path.exists() else None


KIND: Kind = Photos()
