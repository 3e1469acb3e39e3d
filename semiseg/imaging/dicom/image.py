"""What the header says of each image: a classic file, or a frame of an enhanced one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydicom import Dataset
from pydicom.filereader import read_partial

from semiseg.errors import SemiSegError
from semiseg.imaging.dicom.source import Opener, Source, check_count
from semiseg.imaging.dicom.subject import Values, interval_ms, stated_values
from semiseg.imaging.dicom.tags import MR_CLASSES, Tags, reading, tag_of

_PIXEL_DATA = int(tag_of("PixelData"))
_SPOILED_FLIP_DEGREES = 20  # a balanced cine has 30 or more, even when lowered from slice to slice to limit heating
_GROUPS = [
    tag_of(f"{name}Sequence")
    for name in (
        *("PlanePosition", "PlaneOrientation", "PixelMeasures", "PixelValueTransformation", "FrameContent"),
        *("CardiacSynchronization", "MRImageFrameType", "MRModifier", "MRImagingModifier", "MREcho"),
        "MRTimingAndRelatedParameters",
        *("UnassignedSharedConvertedAttributes", "UnassignedPerFrameConvertedAttributes"),
    )
]
# Values of Image Type. The standard leaves those of classic images to the vendors.
_NOT_ANATOMY = re.compile(r"P|R|I|MAG|PHASE.*|REAL|IMAGINARY|VELOCITY.*|FLOW.*|(.*_)?PCA|.*MAP|PERFUSION|LOCALIZER")
# Nothing but its description tells a cine under stress or with a grid from a repeat of the plain one.
_VARIANTS = re.compile(r"stress|dobu|adeno|exerc|post|(?<![a-z])tag|grid")


class Series(NamedTuple):
    uid: str
    number: int  # 0 if it has none
    description: str  # can name the patient


class Contrast(NamedTuple):
    """Images belong in one stack only if they agree in this."""

    sequence: tuple[str, ...]
    derived: bool
    unfit: str  # why its tags rule it out as a cine


class Grid(NamedTuple):
    shape: tuple[int, int]
    steps_mm: tuple[float, ...]  # to the next column, then to the next row


@dataclass(frozen=True, eq=False, kw_only=True, slots=True)
class Image:
    source: Source
    frame: int | None  # in a multi-frame file, from 0
    uid: str
    sop_class: str
    series: Series
    frame_of_reference: str
    contrast: Contrast
    grid: Grid
    origin_mm: tuple[float, ...]
    thickness_mm: float | None
    instance: tuple[float, float, int]  # orders the images of a series
    acquisition: float
    acquired: str  # date and time
    trigger_ms: float | None
    interval_ms: float | None
    phases: int | None  # how many its slice should have
    rescale: tuple[float, float]
    subject: Values


class Rejected(NamedTuple):
    """A file that may have been an MR slice."""

    series_uid: str
    cause: str  # names the file
    damaged: bool


def read_images(sources: Sequence[Source]) -> tuple[list[Image], list[Rejected]]:
    """The distinct MR images. No pixels are read."""
    check_count(len(sources))
    images: dict[object, Image] = {}
    rejected, memory = [], dict[Any, Any]()
    with Opener() as opener:
        for source in sources:
            series, damaged = "", True
            try:
                with reading(source):
                    data, has_pixels = _read_header(source, opener)
                    tags = Tags(data, memory=memory)
                    series, kind = tags.text("SeriesInstanceUID"), tags.text("SOPClassUID")
                    if not series or (kind in MR_CLASSES and not has_pixels):
                        raise SemiSegError("is truncated or not DICOM")
                    damaged = False
                    if not tags.is_mr:
                        raise SemiSegError(f"has the modality {tags.text('Modality') or 'of no scanner'}, not MR")
                    if kind in MR_CLASSES or (has_pixels and "ImagePositionPatient" in data):
                        for image in _frames(source, data, tags, memory):
                            # A copy of a file counts once. Anonymisers can repeat a UID, so it does not decide alone.
                            images[image.uid, series, image.instance, image.trigger_ms, image.origin_mm] = image
            except SemiSegError as error:
                rejected.append(Rejected(series, str(error), damaged or not isinstance(error.__cause__, SemiSegError)))
            check_count(len(images))
    return list(images.values()), rejected


def _read_header(source: Source, opener: Opener) -> tuple[Dataset, bool]:
    has_pixels = False

    def at_pixels(tag: int, *_: object) -> bool:
        nonlocal has_pixels
        has_pixels = int(tag) == _PIXEL_DATA
        return has_pixels

    with opener.open(source) as file:
        return read_partial(file, at_pixels, force=True), has_pixels


def _frames(source: Source, data: Dataset, tags: Tags, memory: dict[Any, Any]) -> list[Image]:
    if (tags.number("SamplesPerPixel") or 1) != 1 or tags.text("PhotometricInterpretation") == "PALETTE COLOR":
        raise SemiSegError("is a colour image")
    count = int(tags.number("NumberOfFrames") or 1)
    # Some converters leave empty functional groups in a classic file.
    if count == 1 and tags.text("SOPClassUID") not in MR_CLASSES[1:]:
        return [_image(source, None, tags)]
    groups = data.get("PerFrameFunctionalGroupsSequence") or []
    if len(groups) != count:
        raise SemiSegError(f"has {count} frames, but the positions of {len(groups)}")
    shared = [item for group in data.get("SharedFunctionalGroupsSequence") or [] for item in _items(group)]
    return [
        _image(source, frame, Tags(*_items(group), *shared, data, memory=memory)) for frame, group in enumerate(groups)
    ]


def _items(group: Dataset) -> list[Dataset]:
    return [item for tag in _GROUPS if tag in group for item in group[tag].value[:1]]


def _image(source: Source, frame: int | None, tags: Tags) -> Image:
    sizes = {"ImagePositionPatient": 3, "ImageOrientationPatient": 6, "PixelSpacing": 2, "Rows": 1, "Columns": 1}
    values = {keyword: tags.numbers(keyword) for keyword in sizes}
    for keyword, size in sizes.items():
        if len(values[keyword]) != size or (size < 3 and min(values[keyword]) <= 0):
            raise SemiSegError(f"has no usable {keyword}, without which nothing can be measured")
    origin, directions, (between_rows, between_columns), (rows,), (columns,) = values.values()
    along_row, along_column = directions[:3], directions[3:]
    lengths = [sum(value**2 for value in direction) ** 0.5 for direction in (along_row, along_column)]
    skew = sum(a * b for a, b in zip(along_row, along_column, strict=True))
    if max(abs(skew), *(abs(length - 1) for length in lengths)) > 0.02:
        raise SemiSegError("has an ImageOrientationPatient that is not two unit vectors at right angles")
    steps = [value * between_columns / lengths[0] for value in along_row]
    steps += [value * between_rows / lengths[1] for value in along_column]
    description = tags.text("SeriesDescription", "ProtocolName")
    return Image(
        source=source,
        frame=frame,
        uid=tags.text("SOPInstanceUID"),
        sop_class=tags.text("SOPClassUID"),
        series=Series(tags.text("SeriesInstanceUID"), int(tags.number("SeriesNumber") or 0), description),
        frame_of_reference=tags.text("FrameOfReferenceUID"),
        contrast=_contrast(tags, description),
        grid=Grid((int(rows), int(columns)), tuple(steps)),
        origin_mm=origin,
        thickness_mm=tags.number("SliceThickness"),
        instance=(tags.number("InstanceNumber") or 0, tags.number("TemporalPositionIndex") or 0, frame or 0),
        acquisition=tags.number("FrameAcquisitionNumber", "AcquisitionNumber") or 0,
        acquired=tags.text("FrameAcquisitionDateTime", "AcquisitionDateTime")
        or tags.text("AcquisitionDate", "SeriesDate") + tags.text("AcquisitionTime", "SeriesTime"),
        trigger_ms=tags.number("TriggerTime", "NominalCardiacTriggerDelayTime")
        if frame is None
        else tags.number("NominalCardiacTriggerDelayTime", "TriggerTime"),
        interval_ms=interval_ms(tags),
        phases=int(tags.number("CardiacNumberOfImages") or 0) or None,
        rescale=(tags.number("RescaleSlope") or 1, tags.number("RescaleIntercept") or 0),
        subject=stated_values(tags),
    )


def _contrast(tags: Tags, description: str) -> Contrast:
    kind, scanning = tags.texts("FrameType") or tags.texts("ImageType"), tags.texts("ScanningSequence")
    unfit = ""
    if tags.text("PhaseContrast") == "YES" or any(
        map(_NOT_ANATOMY.fullmatch, (*kind[2:], *tags.texts("ComplexImageComponent")))
    ):
        unfit = "a map, flow or phase image, or a localiser"
    elif "IR" in scanning or tags.text("InversionRecovery") == "YES" or (tags.number("InversionTime") or 0) > 0:
        unfit = "an inversion or saturation recovery"
    elif tags.text("Tagging") in ("GRID", "LINE"):
        unfit = "tagged"
    sequence = (
        *kind[2:3],
        *scanning,
        # Siemens ends the name with the lines a heartbeat, which vary from slice to slice.
        re.sub(r"[\d_]+$", "", tags.text("SequenceName", "PulseSequenceName")),
        tags.text("EchoNumbers"),
        # Philips names no sequence, and marks neither an inversion scout nor a flow's magnitude. Their flip is low.
        str(0 < (tags.number("FlipAngle") or 0) <= _SPOILED_FLIP_DEGREES),
        *sorted(set(_VARIANTS.findall(description.lower()))),
    )
    return Contrast(sequence, kind[:1] == ("DERIVED",), unfit)
