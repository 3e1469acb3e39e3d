"""A picture of the contours on every slice, at end-diastole and end-systole."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from semiseg.cardiac.frame import bounding_box
from semiseg.cardiac.intensity import to_unit_range
from semiseg.cardiac.labels import STRUCTURES
from semiseg.cardiac.measure import NOTICE, Metrics
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array

_TILE_PX = 240
_COLUMNS = 6
_LINE_PX = 26
_MARGIN_MM = 15.0


def draw_contours(cine: Cine, labels: Cine, metrics: Metrics) -> Image.Image:
    phases = {name: metrics[f"{name.lower()}_frame"] for name in ("ED", "ES")}
    shown = {f"{name}, frame {frame}": frame for name, frame in phases.items() if frame is not None} or {"Frame 0": 0}
    frames, slices, spacing = list(shown.values()), cine.pixels.shape[1], cine.geometry.pixel_spacing_mm
    box = bounding_box(labels.pixels[frames], margin=round(_MARGIN_MM / min(spacing)))
    pixels, marks = (source.pixels[..., box[0], box[1]][frames] for source in (cine, labels))
    low, high = np.nanpercentile(pixels, (0.5, 99.5))
    grey = (255 * to_unit_range(pixels, (low, high if high > low else low + 1))).astype(np.uint8)
    height_mm, width_mm = np.multiply(grey.shape[2:], spacing)
    size = _TILE_PX, max(1, round(_TILE_PX * min(2, height_mm / width_mm)))

    block_px = _LINE_PX + math.ceil(slices / _COLUMNS) * size[1]
    picture = Image.new("RGB", (_COLUMNS * _TILE_PX, _LINE_PX + len(shown) * block_px))
    draw = ImageDraw.Draw(picture)
    font = ImageFont.load_default(16)
    left = 6.0
    heading = [("SYNTHETIC PHANTOM", (255, 220, 0))] if cine.synthetic else []
    for text, colour in [*heading, *((s.name, s.colour) for s in STRUCTURES), (NOTICE, (190, 190, 190))]:
        draw.text((left, 4), text, colour, font)
        left += draw.textlength(text, font) + 24
    for phase, title in enumerate(shown):
        top = _LINE_PX + phase * block_px
        draw.text((6, top + 4), title, "white", font)
        for index in range(slices):
            corner = index % _COLUMNS * size[0], top + _LINE_PX + index // _COLUMNS * size[1]
            picture.paste(_tile(grey[phase, index], marks[phase, index], size), corner)
            draw.text(
                (corner[0] + 4, corner[1] + 2), str(index + 1), "white", font, stroke_width=1, stroke_fill="black"
            )
    return picture


def _tile(grey: Array, labels: Array, size: tuple[int, int]) -> Image.Image:
    tile = Image.fromarray(grey).resize(size, Image.Resampling.BICUBIC).convert("RGB")
    for structure in STRUCTURES:
        mask = Image.fromarray((labels == structure.value).astype(np.uint8) * 255)
        inside = np.asarray(mask.resize(size, Image.Resampling.BILINEAR)) > 127
        padded = np.pad(inside, 1)
        core = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
        tile.paste(structure.colour, mask=Image.fromarray(inside & ~core))
    return tile
