"""A segmented cine with its metrics, and the files that it becomes."""

from dataclasses import dataclass
from pathlib import Path

from semiseg.cardiac.frame import summarise_frame
from semiseg.cardiac.label_file import LABELS_FILE, write_labels
from semiseg.cardiac.measure import Reading, measure_frames
from semiseg.cardiac.view_check import check_short_axis
from semiseg.faults import Metrics
from semiseg.files import write_json
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array
from semiseg.results import METRICS_FILE

CONTOURS_FILE = "contours.png"


@dataclass(frozen=True, eq=False)
class CardiacResult:
    cine: Cine
    labels: Cine
    reading: Reading
    metrics: Metrics

    def write(self, folder: Path) -> None:
        from semiseg.report.cardiac import cardiac_report
        from semiseg.report.contours import contour_sheets, draw_contours
        from semiseg.report.page import REPORT_FILE

        write_labels(folder / LABELS_FILE, self.labels, self.reading, self.metrics)
        write_json(folder / METRICS_FILE, self.metrics)
        sheets = contour_sheets(self.cine, self.labels, self.metrics)
        draw_contours(sheets, self.metrics).save(folder / CONTOURS_FILE, compress_level=1)
        (folder / REPORT_FILE).write_text(cardiac_report(self.metrics, sheets), encoding="utf-8")


def assess(cine: Cine, labels: Array, model: str) -> CardiacResult:
    """Measure a model's labels, or refuse them if they show no heart in short axis."""
    reading, frames = Reading.of(cine, model=model), [summarise_frame(frame) for frame in labels]
    check_short_axis(cine, labels, frames)
    return CardiacResult(cine, cine.with_pixels(labels), reading, measure_frames(frames, cine.geometry, reading))
