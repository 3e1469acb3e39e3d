"""What a new DICOM object takes from the images that it describes."""

from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.valuerep import DA, TM

from semiseg import __version__
from semiseg.errors import SemiSegError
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
    "specific_character_set": "ISO_IR 192",
}
_MAY_BE_EMPTY = ("PatientID", "PatientName", "PatientSex", "AccessionNumber", "StudyID", "ReferringPhysicianName")
_COPIED = ("IssuerOfPatientID", "StudyDescription", "PatientIdentityRemoved", "DeidentificationMethod")
_LOSSY = ("LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod")


def check_sources(cine: Cine, labels: Cine) -> None:
    if not cine.dicom_images:
        raise SemiSegError("DICOM objects refer to their source images, and this cine was not read from DICOM files")
    same_grid = labels.pixels.shape == cine.pixels.shape and all(
        np.allclose(getattr(labels.geometry, name), getattr(cine.geometry, name), atol=POSITION_TOLERANCE_MM)
        for name in ("affine", "slice_origins_mm")
    )
    if not same_grid:
        raise SemiSegError("the labels do not lie on the DICOM images; were those changed since they were segmented?")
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
        for keyword in (*_MAY_BE_EMPTY, "StudyInstanceUID", *(name for name in _COPIED + _LOSSY if source.get(name))):
            value = source.get(keyword)
            setattr(study, keyword, str(value or "") if keyword.endswith("Name") else value)
        for keyword, kind in (("PatientBirthDate", DA), ("StudyDate", DA), ("StudyTime", TM)):
            try:
                setattr(study, keyword, str(kind(source.get(keyword) or "") or ""))
            except ValueError:
                setattr(study, keyword, "")
    if study.PatientSex not in ("M", "F", "O"):
        study.PatientSex = ""
    return study


def as_dataset(image: Image, study: Dataset) -> Dataset:
    """As much of an image as it takes to cite it."""
    data = Dataset()
    data.update(study)
    data.SOPClassUID, data.SOPInstanceUID, data.SeriesInstanceUID = image.sop_class, image.uid, image.series.uid
    data.Modality, data.FrameOfReferenceUID = "MR", image.frame_of_reference
    return data
