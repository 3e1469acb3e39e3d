"""A picture of the contours on every slice, at end-diastole and end-systole."""

import math
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from semiseg.cardiac.frame import bounding_box
from semiseg.cardiac.intensity import to_unit_range
from semiseg.cardiac.labels import LV, MYOCARDIUM, STRUCTURES
from semiseg.cardiac.measure import NOTICE
from semiseg.faults import Metrics
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array

_TILE_PX = 240
_COLUMNS = 6
_LINE_PX = 26
_NUMBER_PX = 22
_MARGIN_MM = 15.0
_EMPTY = (255, 255, 255, 0)  # white on paper, and clear over black


def contour_sheets(cine: Cine, labels: Cine, metrics: Metrics) -> dict[str, Image.Image]:
    """For each phase, its title and a picture of all its slices, numbered from 1."""
    phases = {name: metrics[f"{name.lower()}_frame"] for name in ("ED", "ES")}
    own = {name: frame for name in phases if (frame := metrics[f"rv_{name.lower()}_frame"]) != phases[name]}
    phases |= {f"RV {name}": frame for name, frame in own.items()}
    shown = {f"{name}, frame {frame}": frame for name, frame in phases.items() if frame is not None} or {"Frame 0": 0}
    frames, slices, spacing = list(shown.values()), cine.pixels.shape[1], cine.geometry.pixel_spacing_mm
    box = bounding_box(labels.pixels[frames], margin=round(_MARGIN_MM / min(spacing)))
    pixels, marks = (source.pixels[..., box[0], box[1]][frames] for source in (cine, labels))
    # By the heart's own brightness: fat near the coil would leave it dark.
    low, high = np.nanpercentile(pixels, 0.5), np.nanpercentile(pixels[marks > 0] if marks.any() else pixels, 99.5)
    grey = (255 * to_unit_range(pixels, (low, high if high > low else low + 1))).astype(np.uint8)
    height_mm, width_mm = np.multiply(grey.shape[2:], spacing)
    size = _TILE_PX, max(1, round(_TILE_PX * min(2, height_mm / width_mm)))

    font, sheets = ImageFont.load_default(_NUMBER_PX), {}
    for phase, title in enumerate(shown):
        sheets[title] = sheet = Image.new("RGBA", (_COLUMNS * size[0], math.ceil(slices / _COLUMNS) * size[1]), _EMPTY)
        draw = ImageDraw.Draw(sheet)
        for index in range(slices):
            left, top = index % _COLUMNS * size[0], index // _COLUMNS * size[1]
            sheet.paste(_tile(grey[phase, index], marks[phase, index], size), (left, top))
            draw.text((left + 4, top + 2), str(index + 1), "white", font, stroke_width=1, stroke_fill="black")
    return sheets


def draw_contours(sheets: Mapping[str, Image.Image], metrics: Metrics) -> Image.Image:
    """The sheets as one picture that explains itself."""
    height = _LINE_PX + sum(_LINE_PX + sheet.height for sheet in sheets.values())
    picture = Image.new("RGB", (_COLUMNS * _TILE_PX, height))
    draw = ImageDraw.Draw(picture)
    font = ImageFont.load_default(16)
    left, top = 6.0, _LINE_PX
    heading = [("SYNTHETIC PHANTOM", (255, 220, 0))] if metrics["synthetic"] else []
    for text, colour in [*heading, *((s.name, s.colour) for s in STRUCTURES), (NOTICE, (190, 190, 190))]:
        draw.text((left, 4), text, colour, font)
        left += draw.textlength(text, font) + 24
    for title, sheet in sheets.items():
        draw.text((6, top + 4), title, "white", font)
        picture.paste(sheet, (0, top + _LINE_PX), sheet)
        top += _LINE_PX + sheet.height
    return picture


def _tile(grey: Array, labels: Array, size: tuple[int, int]) -> Image.Image:
    tile = Image.fromarray(grey).resize(size, Image.Resampling.BICUBIC).convert("RGB")
    for structure in STRUCTURES:
        if not (region := labels == structure.value).any():
            continue
        if structure is MYOCARDIUM:  # its inner border is the LV's line
            region |= labels == LV.value
        mask = Image.fromarray(region.astype(np.uint8) * 255)
        inside = np.asarray(mask.resize(size, Image.Resampling.BILINEAR)) > 127
        padded = np.pad(inside, 2)  # a line of two pixels still shows in print
        core = padded[:-4, 2:-2] & padded[4:, 2:-2] & padded[2:-2, :-4] & padded[2:-2, 4:]
        tile.paste(structure.colour, mask=Image.fromarray(inside & ~core))
    return tile
