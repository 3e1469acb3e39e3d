"""A photograph's report.html. It is made from the metrics and pixels alone, so it can hold no name or path."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from semiseg.faults import Metrics, warning_texts
from semiseg.imaging.geometry import Array
from semiseg.imaging.photo import Photo
from semiseg.lesion.labels import FINDINGS
from semiseg.report import lesion_table
from semiseg.report.page import legend, note, page, paragraph, picture, section, table

_PICTURE_PX = 1000, 700
_SHAPE_NOTE = "Asymmetry is 0 for a shape with two mirror axes; compactness is 1 for a disc."


def lesion_report(photo: Photo, mask: Array, metrics: Metrics) -> str:
    structure, scale = FINDINGS[metrics["finding"]], metrics["mm_per_pixel"]
    headings, rows = lesion_table.table(metrics)
    calibration = f"A pixel measures {scale:.4g} mm." if scale else "Not calibrated, so sizes are in pixels."
    sections = [
        section(
            "Measurements",
            paragraph(f"{lesion_table.headline(metrics)}."),
            table(headings, rows, numbers=range(1, len(headings) - 1)),
            note(f"{calibration} {_SHAPE_NOTE}"),
        ),
        section(
            "Contours",
            legend({structure.name: structure.colour}),
            picture(draw_contours(photo, mask, metrics), f"{metrics['width_px']} x {metrics['height_px']} pixels"),
        ),
    ]
    return page(
        f"{structure.name} photograph",
        sections,
        model=metrics["model"],
        edited=metrics["edited"],
        warnings=warning_texts(metrics),
    )


def draw_contours(photo: Photo, mask: Array, metrics: Metrics) -> Image.Image:
    zoom = min(np.divide(_PICTURE_PX, photo.shape[::-1]))
    size = max(1, round(photo.shape[1] * zoom)), max(1, round(photo.shape[0] * zoom))
    shown, region = (
        Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR, reducing_gap=1)
        for pixels in (photo.pixels, mask * np.uint8(255))
    )
    inside = np.asarray(region) > 127
    line = inside & ~ndimage.binary_erosion(inside, iterations=2)
    shown.paste(FINDINGS[metrics["finding"]].colour, mask=Image.fromarray(line))
    if metrics["lesion_count"] > 1:
        draw, font = ImageDraw.Draw(shown), ImageFont.load_default(24)
        for number, lesion in enumerate(metrics["lesions"][: lesion_table.MAX_COLUMNS], 1):
            place = lesion["centre_x_px"] * zoom, lesion["centre_y_px"] * zoom
            draw.text(place, str(number), "white", font, "mm", stroke_width=2, stroke_fill="black")
    return shown
