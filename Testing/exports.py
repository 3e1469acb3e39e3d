"""Turns a clean series into the forms that scanners and archives export. A study is a list of slices of data sets."""

import copy
import io
import subprocess
import warnings
import zipfile

import numpy as np
import pydicom
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from forms import as_dicom
from semiseg.imaging.geometry import Geometry

SHORT_AXIS = np.array([[0.77038, 0.618446, 0.155046], [-0.15161, 0.41389, -0.897613]])  # rows, columns


def in_short_axis(geometry):
    """The same grid, lying in the patient as a short-axis stack does."""
    move = np.eye(4)
    move[:3, :3], move[:3, 3] = np.array([*SHORT_AXIS, np.cross(*SHORT_AXIS)]).T, (-98, -211, 142)
    return Geometry.regular(move @ geometry.affine, len(geometry.slice_origins_mm))


def normal(data):
    return np.cross(*np.array(data.ImageOrientationPatient, float).reshape(2, 3))


def load(folder):
    places = {}
    with warnings.catch_warnings(action="ignore"):
        for data in map(pydicom.dcmread, folder.iterdir()):
            places.setdefault(round(normal(data) @ np.array(data.ImagePositionPatient, float), 1), []).append(data)
    return [sorted(places[place], key=lambda data: data.TriggerTime) for place in sorted(places)]


def of_cine(folder, cine, **tags):
    return load(as_dicom(folder, cine, **tags))


def flat(slices):
    return [data for images in slices for data in images]


def changed(images, **tags):
    """New instances. A tag's value may be a function of the image; None removes it."""
    copies = []
    for data in images:
        item = Dataset()
        item.update({element.tag: copy.copy(element) for element in data})
        item.file_meta = pydicom.FileMetaDataset()
        item.file_meta.TransferSyntaxUID = data.file_meta.TransferSyntaxUID
        item.SOPInstanceUID = uid.generate_uid()
        for keyword, value in tags.items():
            item.pop(keyword, None)
            if value is not None:
                setattr(item, keyword, value(data) if callable(value) else value)
        copies.append(item)
    return copies


def series(images, number, **tags):
    return changed(images, SeriesNumber=number, SeriesInstanceUID=uid.generate_uid(), **tags)


def spoiled(images, **tags):
    """Other pixels, so that to take these images by mistake shows."""
    return changed(images, PixelData=lambda data: data.pixel_array[::-1].tobytes(), **tags)


def slower(factor):
    return lambda data: round(data.TriggerTime * factor, 3)


def moved(step_mm):
    return lambda data: (np.array(data.ImagePositionPatient, float) + step_mm).round(4).tolist()


def long_axis(images, degrees):
    """The orientation of a plane through the long axis."""
    along_row, along_column = np.array(images[0].ImageOrientationPatient, float).reshape(2, 3)
    across = np.cos(np.radians(degrees)) * along_row + np.sin(np.radians(degrees)) * along_column
    return np.append(across, normal(images[0])).round(6).tolist()


def save(folder, images, name=lambda index: f"{index}.dcm"):
    for index, data in enumerate(images):
        (folder / name(index)).parent.mkdir(parents=True, exist_ok=True)
        data.save_as(folder / name(index), enforce_file_format=True)
    return folder


def zipped(folder):
    with zipfile.ZipFile(folder.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder.parent))
        archive.writestr("__MACOSX/._0.dcm", "a resource fork")
    return folder.with_suffix(".zip")


def converted(folder, *command):
    """Rewritten by one of DCMTK's programs."""
    for path in folder.iterdir():
        subprocess.run([*command, path, path], check=True, capture_output=True)
    return folder


def _item(**tags):
    data = Dataset()
    data.update(tags)
    return [data]


def enhanced(images, **tags):
    """One Enhanced MR file, with each value only where that class keeps it."""
    first = images[0]
    moved_tags = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness", "TriggerTime")
    gone = dict.fromkeys((*moved_tags, "HeartRate", "NominalInterval", "NominalCardiacTriggerDelayTime"))
    (data,) = changed([first], **gone, CardiacNumberOfImages=None, SOPClassUID=uid.EnhancedMRImageStorage, **tags)
    data.NumberOfFrames, data.PixelData = len(images), b"".join(image.PixelData for image in images)
    data.SharedFunctionalGroupsSequence = _item(
        PlaneOrientationSequence=_item(ImageOrientationPatient=first.ImageOrientationPatient),
        PixelMeasuresSequence=_item(PixelSpacing=first.PixelSpacing, SliceThickness=first.SliceThickness),
    )
    data.PerFrameFunctionalGroupsSequence = [
        _item(
            PlanePositionSequence=_item(ImagePositionPatient=image.ImagePositionPatient),
            CardiacSynchronizationSequence=_item(
                NominalCardiacTriggerDelayTime=float(image.TriggerTime), RRIntervalTimeNominal=60_000 / image.HeartRate
            ),
            PixelValueTransformationSequence=_item(RescaleSlope=image.get("RescaleSlope", 1), RescaleIntercept=0),
            MRImageFrameTypeSequence=_item(ComplexImageComponent=image.get("ComplexImageComponent", "MAGNITUDE")),
        )[0]
        for image in images
    ]
    return data


def other_series(slices):
    """The rest of a cardiac study. Series 21 to 23 are the long-axis cines."""
    middle, three = slices[len(slices) // 2], flat(slices[1:4])
    stills, axial = [images[0] for images in slices], [1, 0, 0, 0, 1, 0]
    images = series(stills[:3], 1, ImageOrientationPatient=axial, TriggerTime=None)
    for number, degrees in ((21, 0), (22, 60), (23, 120)):
        images += series(middle, number, ImageOrientationPatient=long_axis(middle, degrees), TriggerTime=slower(1.2))
    images += series(spoiled(stills), 30, ScanningSequence=["GR", "IR"], CardiacNumberOfImages=1)  # late enhancement
    images += series(spoiled(middle), 31, InversionTime=lambda data: data.TriggerTime)  # its scout
    images += series(spoiled(stills[:3]), 32, ImageType=["DERIVED", "PRIMARY", "T1 MAP"])
    images += series(spoiled(three), 33, TriggerTime=slower(60))  # perfusion
    images += series(spoiled(three), 34, SeriesDescription="SA tagging")
    images += series(spoiled(middle), 35, ImageType=["DERIVED", "PRIMARY", "P"])  # flow
    images += series(spoiled(middle), 36, SequenceName="*fl2d1r3")  # its magnitude
    images += series(spoiled(middle), 37, FlipAngle=7)  # an inversion scout that no other tag gives away
    no_slice = dict.fromkeys(("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"))
    images += series(stills[:1], 98, SOPClassUID=uid.SecondaryCaptureImageStorage, **no_slice)
    return images + series(stills[:1], 99, SOPClassUID=uid.BasicTextSRStorage, Modality="SR", PixelData=None)


def jpeg_2000(image):
    """Encoded by Pillow, which writes only unsigned values."""
    stream = io.BytesIO()
    Image.fromarray(image.pixel_array.astype(np.uint16)).save(stream, "JPEG2000", no_jp2=True, irreversible=False)
    (data,) = changed([image], PixelRepresentation=0, PixelData=encapsulate([stream.getvalue()]))
    data["PixelData"].VR, data.file_meta.TransferSyntaxUID = "OB", uid.JPEG2000Lossless
    return data
