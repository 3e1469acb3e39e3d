"""Decoding the images of a stack."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels.decoders.base import get_decoder

from semiseg.errors import SemiSegError
from semiseg.imaging.cine import check_size
from semiseg.imaging.dicom.image import Image
from semiseg.imaging.dicom.slices import grouped
from semiseg.imaging.dicom.source import Opener
from semiseg.imaging.dicom.tags import reading
from semiseg.imaging.geometry import Array


def read_pixels(phases: Sequence[Sequence[Image]]) -> Array:
    """(frame, slice, row, column), with each image's rescale applied."""
    shape = (len(phases), len(phases[0]), *phases[0][0].grid.shape)
    check_size(shape)
    places = [(frame, index, image) for frame, phase in enumerate(phases) for index, image in enumerate(phase)]
    pixels = None
    with Opener() as opener:
        for same_file in grouped(places, lambda place: place[2].source):
            source = same_file[0][2].source
            with reading(source), opener.open(source) as file:
                data = pydicom.dcmread(file, force=True)
                stored = _decode(data).reshape(-1, *shape[2:])
                sign = -1 if data.PhotometricInterpretation == "MONOCHROME1" else 1
                for frame, index, image in same_file:
                    values, (slope, intercept) = stored[image.frame or 0], image.rescale
                    if (slope, intercept, sign) != (1, 0, 1):
                        values = (sign * (values * float(slope) + intercept)).astype(np.float32)
                    if pixels is None:
                        pixels = np.empty(shape, values.dtype.newbyteorder("="))
                    pixels = pixels.astype(np.promote_types(pixels.dtype, values.dtype), copy=False)
                    pixels[frame, index] = values
    return np.asarray(pixels)


def _decode(data: pydicom.Dataset) -> Array:
    if "PixelData" not in data:
        raise SemiSegError("is truncated: it has no pixels")
    check_size((data.get("NumberOfFrames") or 1, data.Rows, data.Columns))
    if "TransferSyntaxUID" not in data.file_meta:
        data.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian  # the standard's default
    syntax = data.file_meta.TransferSyntaxUID
    if syntax in uid.JPEGTransferSyntaxes:
        return _decode_jpeg(data)
    try:
        available = get_decoder(syntax).is_available
    except NotImplementedError:
        available = False
    if not available:
        raise SemiSegError(f"is compressed as {syntax.name}, which cannot be decoded; export it uncompressed")
    return data.pixel_array


def _decode_jpeg(data: pydicom.Dataset) -> Array:
    """pydicom has no decoder for lossless or 12-bit JPEG, and SimpleITK's reads only from a file."""
    from semiseg.imaging.itk import complaints, itk

    # The pixels alone go into that file: nothing that names the patient, and no rescale for SimpleITK to apply.
    bare = pydicom.Dataset()
    for keyword in ("Rows", "Columns", "BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation", "PixelData"):
        bare[keyword] = data[keyword]
    bare.NumberOfFrames, bare.SamplesPerPixel = data.get("NumberOfFrames") or 1, 1
    bare.PhotometricInterpretation = "MONOCHROME2"
    bare.SOPClassUID, bare.SOPInstanceUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage, uid.generate_uid()
    bare.ensure_file_meta()
    bare.file_meta.TransferSyntaxUID = data.file_meta.TransferSyntaxUID
    with tempfile.TemporaryDirectory(prefix="semiseg-") as folder:
        bare.save_as(Path(folder, "pixels.dcm"), enforce_file_format=True)
        # It also complains of sound files, while it tries its decoders for 8, 12 and 16 bits in turn.
        with complaints(fatal="Corrupt|Premature"):
            image = itk.ReadImage(str(Path(folder, "pixels.dcm")), imageIO="GDCMImageIO")
    return np.asarray(itk.GetArrayFromImage(image))
