"""One frame's labels as a DICOM Segmentation."""

from collections.abc import Sequence

import highdicom
import numpy as np
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.valuerep import format_number_as_ds

from semiseg import __version__
from semiseg.cardiac.labels import STRUCTURES, Structure
from semiseg.cardiac.result import CardiacResult
from semiseg.export.dicom_sources import EQUIPMENT, NAME, as_dataset
from semiseg.imaging.cine import Cine
from semiseg.imaging.dicom.image import Image
from semiseg.imaging.dicom.slices import grouped
from semiseg.imaging.geometry import Array

SERIES_NUMBER = 9001
_PHASES = {"ed_frame": "ED", "es_frame": "ES", "rv_ed_frame": "RV ED", "rv_es_frame": "RV ES"}


def code_of(structure: Structure) -> Code:
    return Code(structure.snomed_code, "SCT", structure.snomed_meaning)


def make_segmentation(result: CardiacResult, frame: int, study: Dataset, series_uid: str) -> Dataset:
    """Segments count from 1 over the structures that the frame has."""
    cine, labels, images = result.cine, result.labels.pixels[frame], result.cine.dicom_images[frame]
    model, edited = result.metrics["model"], result.metrics["edited"]
    phase = "".join(f", {name}" for key, name in _PHASES.items() if result.metrics[key] == frame)
    present = [structure for structure in STRUCTURES if (labels == structure.value).any()]
    numbers = np.zeros(max(structure.value for structure in STRUCTURES) + 1, np.uint8)
    numbers[[structure.value for structure in present]] = range(1, len(present) + 1)
    segmentation = highdicom.seg.Segmentation(
        source_images=[_stand_in(cine, images[0], index, study) for index in range(len(images))],
        pixel_array=numbers[labels],
        segmentation_type="BINARY",
        segment_descriptions=[_describe(item, int(numbers[item.value]), model, edited) for item in present],
        series_instance_uid=series_uid,
        series_number=SERIES_NUMBER,
        series_description=f"{NAME} ventricles (research only)",
        sop_instance_uid=uid.generate_uid(None),
        instance_number=frame + 1,
        content_label=f"FRAME_{frame}",
        content_description=f"Frame {frame}{phase}",
        **EQUIPMENT,
    )
    _cite(segmentation, images)
    if cine.geometry.evenly_spaced and len(images) > 1:
        measures = segmentation.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
        measures.SpacingBetweenSlices = measures.SliceThickness
    return segmentation


def _describe(structure: Structure, number: int, model: str | None, edited: bool) -> highdicom.seg.SegmentDescription:
    algorithm = model and highdicom.AlgorithmIdentificationSequence(
        name=NAME, family=codes.DCM.ArtificialIntelligence, version=__version__, parameters={"model": model}
    )
    return highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=structure.name,
        segmented_property_category=codes.SCT.AnatomicalStructure,
        segmented_property_type=code_of(structure),
        algorithm_type="MANUAL" if not model else "SEMIAUTOMATIC" if edited else "AUTOMATIC",
        algorithm_identification=algorithm or None,
        display_color=highdicom.color.CIELabColor.from_rgb(*structure.colour),
    )


def _stand_in(cine: Cine, first: Image, index: int, study: Dataset) -> Dataset:
    """highdicom wants one series of classic images; a stack may be many series, or some frames of many files."""
    data, geometry = as_dataset(first, study), cine.geometry
    steps = geometry.affine[:3, :2].T
    data.SOPClassUID, data.SOPInstanceUID = uid.MRImageStorage, f"1.{index}"
    data.Rows, data.Columns = cine.pixels.shape[2:]
    data.ImagePositionPatient = _decimals(geometry.slice_origins_mm[index])
    data.ImageOrientationPatient = _decimals((steps / np.linalg.norm(steps, axis=1)[:, None]).ravel())
    data.PixelSpacing = _decimals(np.array(geometry.pixel_spacing_mm))
    # Viewers take a voxel's depth from here, and a label stands for the whole distance to the next slice.
    (data.SliceThickness,) = _decimals(np.array([geometry.slice_distance_mm]))
    return data


def _decimals(values: Array) -> list[str]:
    return [format_number_as_ds(value) for value in values.round(7).tolist()]


def _cite(segmentation: Dataset, images: Sequence[Image]) -> None:
    """Put the true images in place of the stand-ins."""
    sources = [
        group.DerivationImageSequence[0].SourceImageSequence[0]
        for group in segmentation.PerFrameFunctionalGroupsSequence
    ]
    # All are looked up before any is changed: the frames of one slice share their item.
    cited = [images[int(source.ReferencedSOPInstanceUID.removeprefix("1."))] for source in sources]
    for source, image in zip(sources, cited, strict=True):
        source.update(_reference(image))
        if image.frame is not None:
            source.ReferencedFrameNumber = image.frame + 1
    del segmentation.SourceImageSequence  # each frame names its own
    segmentation.ReferencedSeriesSequence = []
    for same_series in grouped(images, lambda image: image.series.uid):
        series = Dataset()
        series.SeriesInstanceUID = same_series[0].series.uid
        series.ReferencedInstanceSequence = [
            _reference(same[0]) for same in grouped(same_series, lambda item: item.uid)
        ]
        segmentation.ReferencedSeriesSequence.append(series)


def _reference(image: Image) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = image.sop_class, image.uid
    return item
