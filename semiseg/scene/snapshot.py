"""A frame's segments as plain data, for undo and recovery. Unlike labels, it holds overlaps and added segments."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer

from semiseg.imaging.geometry import LPS_TO_RAS, Array
from semiseg.scene.images import oriented_image, read_matrix, voxels_of

LABELMAP = "Binary labelmap"
SURFACE = "Closed surface"


@dataclass(frozen=True, kw_only=True)
class SegmentState:
    id: str
    name: str
    colour: list[float]
    terminology: str
    value: int
    layer: int


@dataclass(frozen=True, eq=False)
class Layer:
    voxels: Array  # (k, j, i)
    start: list[int]  # the (i, j, k) of the first voxel
    affine: Array

    @classmethod
    def cropped(cls, voxels: Array, affine: Array, start: tuple[int, ...] = (0, 0, 0)) -> "Layer":
        """Only the part that holds anything: Slicer's tools take time by a labelmap's size."""
        filled = [np.flatnonzero(voxels.any(others)) for others in ((1, 2), (0, 2), (0, 1))]
        box = tuple(slice(places[0], places[-1] + 1) if len(places) else slice(0, 0) for places in filled)
        start = start if len(filled[0]) else (0, 0, 0)
        return cls(
            voxels[box].copy(), [int(first + part.start) for first, part in zip(start, box[::-1], strict=True)], affine
        )

    def to_image(self) -> Any:
        image = oriented_image(self.voxels, self.affine)
        image.SetExtent(
            [
                first + end
                for first, size in zip(self.start, self.voxels.shape[::-1], strict=True)
                for end in (0, size - 1)
            ]
        )
        return image


@dataclass(frozen=True, eq=False)
class Snapshot:
    segments: list[SegmentState]
    layers: list[Layer]

    def same_as(self, other: "Snapshot") -> bool:
        return self.segments == other.segments and all(
            ours.start == theirs.start
            and np.array_equal(ours.voxels, theirs.voxels)
            and (not ours.voxels.size or np.allclose(ours.affine, theirs.affine))
            for ours, theirs in zip(self.layers, other.layers, strict=True)
        )


def take_snapshot(segmentation: Any) -> Snapshot:
    if segmentation.GetSourceRepresentationName() != LABELMAP:
        segmentation.CreateRepresentation(LABELMAP)
    states, images = [], list[Any]()
    for segment_id in segmentation.GetSegmentIDs():
        segment = segmentation.GetSegment(segment_id)
        image = segment.GetRepresentation(LABELMAP)
        if image not in images:
            images.append(image)
        states.append(
            SegmentState(
                id=segment_id,
                name=segment.GetName(),
                colour=[round(part, 4) for part in segment.GetColor()],
                terminology=segment.GetTerminology(),
                value=segment.GetLabelValue(),
                layer=images.index(image),
            )
        )
    return Snapshot(states, [_layer_of(image) for image in images])


def _layer_of(image: Any) -> Layer:
    if image is None or image.IsEmpty():
        return Layer(np.zeros((0, 0, 0), np.uint8), [0, 0, 0], np.eye(4))
    return Layer.cropped(
        voxels_of(image), LPS_TO_RAS @ read_matrix(image.GetImageToWorldMatrix), image.GetExtent()[::2]
    )


def restore_snapshot(segmentation: Any, snapshot: Snapshot) -> None:
    """Segments that exist are changed in place, so that the editor keeps its selection. Surfaces are dropped."""
    if segmentation.GetSourceRepresentationName() != LABELMAP:
        segmentation.SetSourceRepresentationName(LABELMAP)
    segmentation.RemoveRepresentation(SURFACE)
    for segment_id in set(segmentation.GetSegmentIDs()) - {state.id for state in snapshot.segments}:
        segmentation.RemoveSegment(segment_id)
    images = [layer.to_image() for layer in snapshot.layers]
    for index, state in enumerate(snapshot.segments):
        segment = segmentation.GetSegment(state.id) or slicer.vtkSegment()
        segment.SetName(state.name)
        segment.SetColor(*state.colour)
        segment.SetTerminology(state.terminology)
        segment.SetLabelValue(state.value)
        segment.AddRepresentation(LABELMAP, images[state.layer])
        if not segmentation.GetSegment(state.id):
            segmentation.AddSegment(segment, state.id)
        if segmentation.GetSegmentIndex(state.id) != index:
            segmentation.SetSegmentIndex(state.id, index)
    for image in images:
        image.Modified()
