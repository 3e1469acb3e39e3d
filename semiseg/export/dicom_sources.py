"""What a new DICOM object takes from the images that it describes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.valuerep import DA, TM

from semiseg import __version__
from semiseg.cardiac.result import CardiacResult
from semiseg.errors import SemiSegError
from semiseg.imaging.cases import find_cases
from semiseg.imaging.cine import Cine
from semiseg.imaging.dicom.image import Image, read_images
from semiseg.imaging.dicom.source import Opener
from semiseg.imaging.dicom.tags import reading
from semiseg.imaging.geometry import POSITION_TOLERANCE_MM

NAME = "SemiSeg"
EQUIPMENT: dict[str, Any] = {
    "manufacturer": NAME,
    "manufacturer_model_name": NAME,
    "software_versions": __version__,
    "device_serial_number": "0",
}
_MAY_BE_EMPTY = ("PatientID", "PatientName", "PatientSex", "AccessionNumber", "StudyID", "ReferringPhysicianName")
_COPIED = (
    "IssuerOfPatientID",
    "StudyDescription",
    "PatientIdentityRemoved",
    "DeidentificationMethod",
    "DeidentificationMethodCodeSequence",
    "LossyImageCompression",
    "LossyImageCompressionRatio",
    "LossyImageCompressionMethod",
)


def with_source(result: CardiacResult, path: Path, series: Sequence[int] = ()) -> CardiacResult:
    """A result that was kept without its DICOM files, as in a saved scene, with its cine read from `path` again.

    The pixels must be the result's own: a grid alone could be another patient's.
    """
    cause = f"{path} holds no DICOM images" if path.exists() else f"there is nothing at {path}"
    for case in (case for case in find_cases(path) if case.dicom_files):
        try:
            cine = case.read(series)
            _check_grid(cine, result.labels)
        except SemiSegError as error:
            cause = str(error)
            continue
        if np.array_equal(cine.pixels, result.cine.pixels):
            return replace(result, cine=cine)
        cause = f"the images in {path} are not those that were segmented"
    raise SemiSegError(f"DICOM objects refer to their source images, but {cause}")


def _check_grid(cine: Cine, labels: Cine) -> None:
    if labels.pixels.shape != cine.pixels.shape:
        ours, theirs = (" x ".join(map(str, item.pixels.shape)) for item in (labels, cine))
        raise SemiSegError(f"the labels have {ours} frames, slices, rows and columns, and the DICOM images {theirs}")
    # At the far corners too: a spacing that is slightly off adds up over the pixels.
    _, _, rows, columns = cine.pixels.shape
    corners = np.array([[0, 0], [columns, 0], [0, rows]]) @ (labels.geometry.affine - cine.geometry.affine)[:3, :2].T
    apart = labels.geometry.slice_origins_mm - cine.geometry.slice_origins_mm + corners[:, None]
    if (distance := np.linalg.norm(apart, axis=-1).max()) > POSITION_TOLERANCE_MM:
        raise SemiSegError(f"the labels lie up to {distance:.2f} mm off the grid of the DICOM images")


def check_sources(cine: Cine, labels: Cine) -> None:
    if not cine.dicom_images:
        raise SemiSegError("DICOM objects refer to their source images, and this cine was not read from DICOM files")
    _check_grid(cine, labels)
    images = [image for phase in cine.dicom_images for image in phase]
    present, rejected = read_images(list(dict.fromkeys(image.source for image in images)))
    if rejected:
        raise SemiSegError(f"the source images are needed for DICOM objects, but {rejected[0].cause}")
    if not {(image.source, image.uid) for image in images} <= {(image.source, image.uid) for image in present}:
        raise SemiSegError("the source images have changed since they were read")
    named = all(image.uid and image.sop_class and image.frame_of_reference for image in images)
    if not named or len({image.uid for image in images}) < len({image.source for image in images}):
        raise SemiSegError("the source images lack a frame of reference or UIDs of their own, so nothing can cite them")


def read_study(image: Image) -> Dataset:
    """The patient and the study. What is invalid there, as an anonymiser's dates often are, is left empty."""
    with Opener() as opener, reading(image.source), opener.open(image.source) as file:
        source, study = pydicom.dcmread(file, stop_before_pixels=True, force=True), Dataset()
        for keyword in (*_MAY_BE_EMPTY, "StudyInstanceUID", *(name for name in _COPIED if source.get(name))):
            value = source.get(keyword)
            setattr(study, keyword, str(value or "") if keyword.endswith("Name") else value)
        for keyword, kind in (("PatientBirthDate", DA), ("StudyDate", DA), ("StudyTime", TM)):
            try:
                setattr(study, keyword, str(kind(source.get(keyword) or "") or ""))
            except ValueError:
                setattr(study, keyword, "")
    # One for the whole series, although an anonymiser may have given each image its own.
    study.FrameOfReferenceUID = image.frame_of_reference
    if study.PatientSex not in ("M", "F", "O"):
        study.PatientSex = ""
    return study


def as_dataset(image: Image, study: Dataset) -> Dataset:
    """As much of an image as it takes to cite it."""
    data = Dataset()
    data.update(study)
    data.SOPClassUID, data.SOPInstanceUID, data.SeriesInstanceUID = image.sop_class, image.uid, image.series.uid
    data.Modality = "MR"
    return data
