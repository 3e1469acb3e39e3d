"""A cine's report.html. It is made from the metrics and pixels alone, so it can hold no name or path."""

from collections.abc import Mapping

from PIL import Image

from semiseg.cardiac.labels import STRUCTURES
from semiseg.cardiac.measure import CONVENTION
from semiseg.faults import Metrics, warning_texts
from semiseg.report.bullseye import bullseye_caption, bullseyes
from semiseg.report.page import Html, columns, figure, legend, note, page, picture, section, table
from semiseg.report.table import HEADINGS, table_rows
from semiseg.report.volume_plot import volume_plot

_PLOTS_IN_A_ROW = 3
_SUBJECT = (
    ("Height", "height_cm", "{:g} cm"),
    ("Weight", "weight_kg", "{:g} kg"),
    ("BSA", "bsa_m2", "{:.2f} m²"),
    ("Heart rate", "heart_rate_bpm", "{:.0f} /min"),
)


def cardiac_report(metrics: Metrics, sheets: Mapping[str, Image.Image]) -> str:
    """`sheets` are those of `contour_sheets`."""
    used = [f"{name} {form.format(metrics[key])}." for name, key, form in _SUBJECT if metrics[key] is not None]
    if metrics["dicom_series"]:
        used.append(f"DICOM series {', '.join(map(str, metrics['dicom_series']))}.")
    plots = [Html(plot) for plot in bullseyes(metrics).values()]
    wall = columns(*plots, *[""] * (_PLOTS_IN_A_ROW - len(plots))) if plots else Html()
    sections = [
        section(
            "Volumes and function",
            columns(
                table(HEADINGS, table_rows(metrics), numbers=(1, 2)),
                Html(volume_plot(metrics)),
            ),
            note(" ".join([*used, CONVENTION, "A value that the input cannot give is n/a, or a gap in a curve."])),
        ),
        section("Wall thickness and thickening", figure(wall, bullseye_caption(metrics))),
        section(
            "Contours",
            legend({structure.name: structure.colour for structure in STRUCTURES}),
            *(picture(sheet, title) for title, sheet in sheets.items()),
        ),
    ]
    return page(
        "Cardiac cine MRI" + ": a synthetic phantom, not a patient" * metrics["synthetic"],
        sections,
        model=metrics["model"],
        edited=metrics["edited"],
        warnings=warning_texts(metrics),
    )
