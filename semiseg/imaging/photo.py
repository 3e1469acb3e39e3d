"""Photographs and their masks, as cameras and people save them."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from semiseg.errors import SemiSegError, about
from semiseg.files import replacing
from semiseg.imaging.geometry import Array

MAX_PIXELS = 100_000_000
SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".dcm")
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
_LEAST_SIDE_PX = 32
_MOST_LABELS = 16
_DIMMEST_DEEP_COLOUR = 32  # of 255
_MM_PER_PIXEL_LIMITS = (1e-5, 10.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class Photo:
    pixels: Array  # (row, column, 3) bytes, upright
    mm_per_pixel: float | None = None

    def __post_init__(self) -> None:
        if self.pixels.dtype != np.uint8 or self.pixels.shape[2:] != (3,):
            raise SemiSegError(f"a photo is (row, column, 3) bytes, got {self.pixels.shape} of {self.pixels.dtype}")
        check_size(*self.shape[::-1])
        check_calibration(self.mm_per_pixel)

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise SemiSegError(f"it has {width} x {height} pixels, over the limit of {MAX_PIXELS // 10**6} megapixels")
    if min(width, height) < _LEAST_SIDE_PX:
        raise SemiSegError(f"it has {width} x {height} pixels; each side needs at least {_LEAST_SIDE_PX}")


def check_calibration(mm_per_pixel: float | None) -> None:
    low, high = _MM_PER_PIXEL_LIMITS
    if mm_per_pixel is not None and not low <= mm_per_pixel <= high:
        raise SemiSegError(f"a pixel must measure {low:g} to {high:g} mm, got {mm_per_pixel:g}")


def has_dicom_preamble(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def read_photo(path: str | Path) -> Photo:
    path = Path(path)
    with about(path):
        if has_dicom_preamble(path):
            from semiseg.imaging.photo_dicom import read_dicom_photo

            return read_dicom_photo(path)
        with _upright(path) as picture:
            pixels = _colours(picture)
            # Pillow keeps only the upper byte of a 16-bit colour, which leaves too little of a camera's 10 or 12 bits.
            if picture.info["deep_colour"] and pixels.max() < _DIMMEST_DEEP_COLOUR:
                raise SemiSegError("its 16-bit colours fill only the lowest bits; save it with 8 bits or stretch them")
            return Photo(pixels=pixels)


def read_mask(path: str | Path, shape: tuple[int, int] | None = None) -> Array:
    """A boolean mask. Black, or transparent, is the background; a soft edge is cut halfway."""
    with about(path), _upright(Path(path)) as picture:
        if shape and picture.size != shape[::-1]:
            sizes = (*picture.size, *shape[::-1])
            raise SemiSegError("the mask has {} x {} pixels, but its picture {} x {}".format(*sizes))
        alpha = np.asarray(picture.convert("RGBA").getchannel("A")) if picture.has_transparency_data else None
        if alpha is not None and alpha.min() == 0 and not np.asarray(picture.convert("RGB"))[alpha > 0].any():
            return np.asarray(alpha > alpha.max() / 2)  # black, drawn on a transparent layer
        values = _colours(picture).max(2) if picture.mode != "L" or alpha is not None else np.asarray(picture)
        top = int(values.max())
        if top <= _MOST_LABELS:  # label values, not shades
            return np.asarray(values > 0)
        mask: Array = values > top / 2
        between = (values > 0.1 * top) & (values < 0.8 * top)
        area, full = np.count_nonzero(mask), np.count_nonzero(values > 0.97 * top)
        shaded = 0.1 * top < values.min() < top or np.count_nonzero(between) > area / 4 or full < area / 2
        if shaded or _has_flat_patch(values, between & ~mask):
            raise SemiSegError("it is no mask: it has more shades than a background and a lesion")
        return mask


def _has_flat_patch(values: Array, among: Array) -> bool:
    """Tells a region in a shade of its own from a soft edge, whose shade changes from pixel to pixel."""
    rows, columns = np.nonzero(among[:-3, :-3])
    patches = np.array([values[rows + down, columns + across] for down in range(4) for across in range(4)])
    return bool((patches == patches[0]).all(0).any())


def write_mask(path: Path, mask: Array) -> None:
    with replacing(path) as partial:
        Image.fromarray(mask * np.uint8(255)).save(partial, "PNG", compress_level=1)


def to_bytes(values: Array) -> Array:
    """Deep samples as bytes. Cameras put 10, 12 or 14 bits in 16, so the depth is the least that holds them."""
    values = np.nan_to_num(values, posinf=0).clip(0)
    top = float(values.max())
    depths = (1,) * (values.dtype.kind == "f") + (8, 10, 12, 14, 16)
    full = next((2**bits - 1 for bits in depths if top < 2**bits - 0.5), top)
    return np.asarray((values * np.float32(255 / full)).round().clip(0, 255), np.uint8)


@contextmanager
def _upright(path: Path) -> Iterator[Image.Image]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow's own size limit, and damaged metadata
        try:
            with Image.open(path, formats=_FORMATS) as picture:
                check_size(*picture.size)
                _refuse_several(picture)
                picture.info["deep_colour"] = any(re.search(r"RGB\w?;16[BLN]", str(tile[3])) for tile in picture.tile)
                ImageOps.exif_transpose(picture, in_place=True)
                yield picture
        except UnidentifiedImageError as error:
            cause = "it is not a JPEG, PNG, TIFF, BMP, WebP or DICOM picture" if path.stat().st_size else "it is empty"
            raise SemiSegError(cause) from error
        except Image.DecompressionBombError as error:
            raise SemiSegError(f"it is over the limit of {MAX_PIXELS // 10**6} megapixels") from error
        except (SyntaxError, EOFError, TypeError) as error:
            raise SemiSegError(f"it is damaged: {error}") from error


def _refuse_several(picture: Image.Image) -> None:
    """A phone's JPEG carries extra frames, and a TIFF smaller previews; those are still one picture."""
    if picture.format != "MPO" and getattr(picture, "is_animated", False):
        width = picture.width
        if sum(frame.width >= width for frame in ImageSequence.Iterator(picture)) > 1:
            raise SemiSegError("it holds several pictures; save the one that you mean by itself")
        picture.seek(0)


def _colours(picture: Image.Image) -> Array:
    if picture.mode in ("I", "F") or picture.mode.startswith("I;16"):
        return np.repeat(to_bytes(np.asarray(picture))[..., None], 3, 2)
    if picture.mode == "CMYK" and (profile := picture.info.get("icc_profile")):
        from PIL import ImageCms

        try:
            srgb = ImageCms.createProfile("sRGB")
            return np.asarray(ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB"))
        except ImageCms.PyCMSError as error:
            raise SemiSegError(f"its colour profile is damaged: {error}") from error
    if picture.has_transparency_data:  # what is transparent becomes dark, like the rim of a dermatoscope's field
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture.convert("RGBA"))
    return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
