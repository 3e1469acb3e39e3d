"""Single-frame colour DICOM."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels.processing import apply_color_lut

from semiseg.errors import SemiSegError, first_line
from semiseg.imaging.photo import Photo, check_size, to_bytes

# In these, Pixel Spacing is a distance on the patient. Converters fill it elsewhere from a print resolution.
_CALIBRATED = (uid.DermoscopicPhotographyImageStorage, uid.VLPhotographicImageStorage, uid.VLEndoscopicImageStorage)


def read_dicom_photo(path: Path) -> Photo:
    with _reading():
        dataset = pydicom.dcmread(path, defer_size="1 MB")
        if "PixelData" not in dataset:
            raise SemiSegError("this DICOM file holds no picture")
        if (frames := int(dataset.get("NumberOfFrames") or 1)) > 1:
            raise SemiSegError(f"it is a video of {frames} frames; save the frame that you mean by itself")
        if dataset.PhotometricInterpretation.startswith("MONOCHROME"):
            raise SemiSegError(f"it is a greyscale {dataset.get('Modality', 'DICOM')} image, not a colour photograph")
        check_size(dataset.Columns, dataset.Rows)
        pixels = dataset.pixel_array
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, dataset)[..., :3]
        spacing = np.atleast_1d(np.array(dataset.get("PixelSpacing") or 1, float))
        known = dataset.get("SOPClassUID") in _CALIBRATED and 0 < spacing[0] < 1
    if known and not np.allclose(spacing, spacing[0], rtol=0.005):
        raise SemiSegError(f"its pixels are not square ({spacing[0]:g} x {spacing[-1]:g} mm)")
    return Photo(
        pixels=pixels if pixels.dtype == np.uint8 else to_bytes(pixels),
        mm_per_pixel=float(spacing.mean()) if known else None,
    )


def dicom_patient(path: Path) -> str | None:
    """Who a DICOM photograph is of, if it says."""
    with _reading():
        return str(pydicom.dcmread(path, stop_before_pixels=True).get("PatientID") or "").strip() or None


@contextmanager
def _reading() -> Iterator[None]:
    try:
        # pydicom warns of harmless flaws, and quotes patient data when it does.
        with warnings.catch_warnings(action="ignore"):
            yield
    except (SemiSegError, MemoryError, PermissionError):
        raise
    except Exception as error:  # a damaged file can make pydicom raise nearly anything
        raise SemiSegError(f"its DICOM content cannot be read: {first_line(error)}") from error
