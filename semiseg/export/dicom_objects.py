"""A result as DICOM objects that a clinic can file beside the study. They name the patient."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from pydicom.uid import generate_uid

from semiseg.cardiac.result import CardiacResult
from semiseg.export.dicom_report import make_report
from semiseg.export.dicom_seg import make_segmentation
from semiseg.export.dicom_sources import check_sources, read_study

REPORT_FILE = "measurements.dcm"


def write_dicom_objects(folder: Path, result: CardiacResult, frames: Sequence[int]) -> None:
    """A Segmentation for each of these frames, and a measurement report."""
    check_sources(result.cine, result.labels)
    # The libraries warn of flaws in the source's values, and quote the patient's name when they do.
    with warnings.catch_warnings(action="ignore"):
        study, series_uid = read_study(result.cine.dicom_images[0][0]), generate_uid(None)
        segmentations = {frame: make_segmentation(result, frame, study, series_uid) for frame in frames}
        objects = {f"segmentation-{frame:03}.dcm": item for frame, item in segmentations.items()}
        objects[REPORT_FILE] = make_report(result.cine, segmentations, result.metrics, study)
        for name, item in objects.items():
            item.SpecificCharacterSet = "ISO_IR 192"  # the highdicom in Slicer 5.12 has no argument for it
            item.save_as(folder / name, enforce_file_format=True)
