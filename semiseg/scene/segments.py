"""One frame's labels to and from a vtkSegmentation. Segments are told apart by their IDs alone."""

from typing import Any

import numpy as np
import slicer

from semiseg.cardiac.frame import Fault
from semiseg.cardiac.labels import STRUCTURES, Structure
from semiseg.imaging.geometry import Array
from semiseg.scene.images import oriented_image, voxels_of

TERMINOLOGY = "SemiSeg"  # the context's name in terminology.json
_LABELMAP = "Binary labelmap"
_RESAMPLING_TOLERANCE = 0.03


def write_segments(segmentation: Any, labels: Array, affine: Array) -> None:
    """Set the three structures, restoring any that was deleted or renamed. Segments that the user added stay."""
    image = oriented_image(labels.astype(np.uint8), affine)
    segmentation.SetSourceRepresentationName(_LABELMAP)
    converter = slicer.vtkSegmentationConverter
    segmentation.SetConversionParameter(
        converter.GetReferenceImageGeometryParameterName(), converter.SerializeImageGeometry(image)
    )
    for structure in STRUCTURES:
        if segmentation.GetSegment(structure.key):
            segmentation.RemoveSegment(structure.key)
    for structure in STRUCTURES:
        segment = slicer.vtkSegment()
        segment.SetName(structure.name)
        segment.SetColor(*(part / 255 for part in structure.colour))
        segment.SetTerminology(_terminology(structure))
        segment.SetLabelValue(structure.value)
        segment.AddRepresentation(_LABELMAP, image)
        segmentation.AddSegment(segment, structure.key)


def _terminology(structure: Structure) -> str:
    kind = f"SCT^{structure.snomed_code}^{structure.snomed_meaning}"
    return f"{TERMINOLOGY}~SCT^123037004^Anatomical Structure~{kind}~^^~Anatomic codes - DICOM master list~^^~^^"


def revision(segmentation: Any) -> tuple[object, ...]:
    """Differs whenever `read_segments` could give another answer."""
    state = []
    for segment_id in segmentation.GetSegmentIDs():
        segment = segmentation.GetSegment(segment_id)
        source = segment.GetRepresentation(segmentation.GetSourceRepresentationName())
        state.append((segment_id, segment.GetName(), segment.GetLabelValue(), source and source.GetMTime()))
    return tuple(state)


def read_segments(segmentation: Any, shape: tuple[int, ...], affine: Array) -> tuple[Array, tuple[Fault, ...]]:
    """The labels on the cine's grid, and all that makes them differ from what the user sees."""
    if segmentation.GetSourceRepresentationName() != _LABELMAP:
        segmentation.CreateRepresentation(_LABELMAP)
    labels, faults = np.zeros(shape, np.uint8), []
    grid = oriented_image(labels, affine)
    layers: dict[int, tuple[Array, Array, float]] = {}
    for structure in STRUCTURES:
        segment = segmentation.GetSegment(structure.key)
        if segment is None:
            faults.append(Fault("segment_deleted", f"The segment {structure.name} was deleted", (structure,)))
            continue
        if segment.GetName() != structure.name:
            text = f'The segment now called "{segment.GetName()}" is still measured as {structure.name}'
            another = any(
                segment.GetName().casefold() in (s.name.casefold(), s.key) for s in STRUCTURES if s != structure
            )
            faults.append(Fault("segment_renamed", text, (structure,) if another else ()))
        image = segment.GetRepresentation(_LABELMAP)
        if image is None or image.IsEmpty():
            continue
        if (key := image.GetMTime()) not in layers:  # segments usually share one image; no two share a time
            layers[key] = (
                voxels_of(image),
                _on_grid(image, grid),
                np.prod(image.GetSpacing()) / np.prod(grid.GetSpacing()),
            )
        own, resampled, voxel_ratio = layers[key]
        mask = resampled == segment.GetLabelValue()
        expected = np.count_nonzero(own == segment.GetLabelValue()) * voxel_ratio
        if abs(np.count_nonzero(mask) - expected) > _RESAMPLING_TOLERANCE * expected:
            faults.append(
                Fault("segment_off_grid", f"{structure.name} no longer lies on the cine's grid", (structure,))
            )
        under = labels[mask]
        for other in STRUCTURES:
            if (under == other.value).any():
                faults.append(
                    Fault("segments_overlap", f"{other.name} and {structure.name} overlap", (other, structure))
                )
        labels[mask] = structure.value
    for segment_id in segmentation.GetSegmentIDs():
        if segment_id not in (structure.key for structure in STRUCTURES):
            name = segmentation.GetSegment(segment_id).GetName()
            faults.append(Fault("segment_added", f'The added segment "{name}" is not measured'))
    return labels, tuple(faults)


def _on_grid(image: Any, grid: Any) -> Array:
    """By position, not by index: Slicer crops a labelmap to its content, and may reverse its slices on loading."""
    resampled = slicer.vtkOrientedImageData()
    slicer.vtkOrientedImageDataResample.ResampleOrientedImageToReferenceOrientedImage(image, grid, resampled)
    if resampled.GetExtent() != grid.GetExtent():  # wholly outside
        return np.zeros_like(voxels_of(grid))
    return voxels_of(resampled).copy()
