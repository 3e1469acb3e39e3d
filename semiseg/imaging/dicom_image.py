"""One classic DICOM image."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels.processing import apply_modality_lut

from semiseg.errors import SemiSegError, first_line
from semiseg.imaging.cine import check_size
from semiseg.imaging.geometry import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class DicomImage:
    uid: str
    series: str
    series_number: str
    instance: float
    trigger_ms: float | None
    origin_mm: Array
    steps_mm: Array  # to the next column, and to the next row
    subject: dict[str, float | None]
    pixels: Array


def study_of(path: Path) -> str | None:
    """What groups files into a case. It includes the patient, as anonymisers can give several studies one UID."""
    tags = ["StudyInstanceUID", "PatientID", "SeriesInstanceUID"]
    try:
        with warnings.catch_warnings(action="ignore"):
            data = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=tags, force=True)
            # The series' UID comes later in the file: without it, the study's may have been cut short.
            return f"{data.StudyInstanceUID}/{data.get('PatientID', '')}" if "SeriesInstanceUID" in data else None
    except Exception:  # `read_image` reports the cause
        return None


def read_image(path: Path) -> DicomImage | None:
    """None for an object that is no slice, such as a report or a screenshot."""
    try:
        # pydicom warns of harmless flaws, and quotes patient data when it does.
        with warnings.catch_warnings(action="ignore"):
            if not path.stat().st_size:
                raise SemiSegError("is empty")
            return _parse(pydicom.dcmread(path, force=True))
    except SemiSegError as error:
        raise SemiSegError(f"{path.name} {error}") from error
    except Exception as error:  # a damaged file can make pydicom raise nearly anything
        raise SemiSegError(f"{path.name} is truncated, damaged or cannot be decoded ({first_line(error)})") from error


def _number(data: pydicom.Dataset, keyword: str) -> float | None:
    try:
        return float(data.get(keyword))
    except (TypeError, ValueError):
        return None


def subject_values(data: pydicom.Dataset) -> dict[str, float | None]:
    """For `Subject.from_source`."""
    height_m, interval_ms = _number(data, "PatientSize"), _number(data, "NominalInterval")
    return {
        "height_cm": height_m and round(100 * height_m, 1),
        "weight_kg": _number(data, "PatientWeight"),
        "heart_rate_bpm": _number(data, "HeartRate") or (interval_ms and round(60_000 / interval_ms, 1)),
    }


def _parse(data: pydicom.Dataset) -> DicomImage | None:
    kind = data.get("SOPClassUID")
    if not kind:
        raise SemiSegError("is truncated or not DICOM")
    if kind in (pydicom.uid.EnhancedMRImageStorage, pydicom.uid.LegacyConvertedEnhancedMRImageStorage):
        raise SemiSegError("is an enhanced multi-frame image; export the series as classic DICOM")
    if kind != pydicom.uid.MRImageStorage and not ("ImagePositionPatient" in data and "PixelData" in data):
        return None
    if "PixelData" not in data:
        raise SemiSegError("is truncated: it has no pixels")
    for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"):
        if not data.get(keyword):
            raise SemiSegError(f"has no {keyword}, without which nothing can be measured")
    if data.get("Modality", "MR") != "MR":
        raise SemiSegError(f"has the modality {data.Modality}, not MR")
    if data.SamplesPerPixel != 1 or (_number(data, "NumberOfFrames") or 1) > 1:
        raise SemiSegError("is a colour or multi-frame image, not a classic MR slice")
    check_size((data.Rows, data.Columns))
    data.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)  # the standard's default
    pixels = apply_modality_lut(data.pixel_array, data)
    if pixels.dtype.kind == "f" or data.PhotometricInterpretation == "MONOCHROME1":
        pixels = pixels.astype(np.float32) * (-1 if data.PhotometricInterpretation == "MONOCHROME1" else 1)
    between_rows, between_columns = map(float, data.PixelSpacing)
    directions = np.array(data.ImageOrientationPatient, float).reshape(2, 3)
    return DicomImage(
        uid=str(data.get("SOPInstanceUID", "")),
        series=str(data.get("SeriesInstanceUID", "")),
        series_number=str(data.get("SeriesNumber") or "without a number"),
        instance=_number(data, "InstanceNumber") or 0,
        trigger_ms=_number(data, "TriggerTime"),
        origin_mm=np.array(data.ImagePositionPatient, float),
        steps_mm=directions / np.linalg.norm(directions, axis=1)[:, None] * [[between_columns], [between_rows]],
        subject=subject_values(data),
        pixels=pixels,
    )
