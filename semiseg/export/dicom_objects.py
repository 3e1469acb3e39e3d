"""A result as DICOM objects that a clinic can file beside the study."""

import warnings
from contextlib import ExitStack
from pathlib import Path

from semiseg.cardiac.measure import Metrics
from semiseg.errors import SemiSegError
from semiseg.files import replacing
from semiseg.imaging.cine import Cine

REPORT_FILE = "measurements.dcm"
_PHASES = {"ed_frame": "ED", "es_frame": "ES", "rv_ed_frame": "RV ED", "rv_es_frame": "RV ES"}


def write_dicom_objects(folder: Path, cine: Cine, labels: Cine, metrics: Metrics, *, edited: bool) -> list[Path]:
    """A Segmentation for each labelled frame, and a measurement report. They name the patient.

    `cine` is as `read_cine` gave it. No file is replaced, and none is left if one cannot be written.
    """
    from pydicom.uid import generate_uid

    from semiseg.export.dicom_report import make_report
    from semiseg.export.dicom_seg import make_segmentation
    from semiseg.export.dicom_sources import check_sources, read_study

    check_sources(cine, labels)
    frames = [frame for frame, pixels in enumerate(labels.pixels) if pixels.any()]
    if not frames:
        raise SemiSegError("there are no labels to export")
    if earlier := sorted([*folder.glob(REPORT_FILE), *folder.glob("segmentation-*.dcm")]):
        raise SemiSegError(f"{earlier[0]} is from an earlier export; name another folder")
    study, series_uid = read_study(cine.dicom_images[0][0]), generate_uid(None)
    # The libraries warn of flaws in the source's values, and quote the patient's name when they do.
    with warnings.catch_warnings(action="ignore"), ExitStack() as files:
        segmentations = {
            frame: make_segmentation(
                cine,
                labels.pixels[frame],
                frame,
                study=study,
                series_uid=series_uid,
                phase="".join(f", {name}" for key, name in _PHASES.items() if metrics[key] == frame),
                model=metrics["model"],
                edited=edited,
            )
            for frame in frames
        }
        objects = {f"segmentation-{frame:03}.dcm": item for frame, item in segmentations.items()}
        report = make_report(cine, segmentations, metrics, study=study, edited=edited)
        folder.mkdir(parents=True, exist_ok=True)
        for name, item in (*objects.items(), (REPORT_FILE, report)):
            item.save_as(files.enter_context(replacing(folder / name)), enforce_file_format=True)
    return [folder / name for name in (*objects, REPORT_FILE)]
