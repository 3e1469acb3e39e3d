"""One frame's labels to and from its segments. Segments are told apart by their IDs alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import slicer
from scipy import ndimage

from semiseg.faults import Fault
from semiseg.imaging.geometry import Array
from semiseg.scene.images import Node, oriented_image
from semiseg.scene.snapshot import Layer, SegmentState, Snapshot, restore_snapshot
from semiseg.structure import Structure

TERMINOLOGY = "SemiSeg"  # the context's name in terminology.json
_RESAMPLING_TOLERANCE = 0.03


def start_segments(segmentation: Any, structures: Sequence[Structure], shape: tuple[int, ...], affine: Array) -> None:
    """Empty segments, and the grid that the editor paints on."""
    converter, empty = slicer.vtkSegmentationConverter, np.zeros(shape, np.uint8)
    restore_snapshot(segmentation, with_labels(Snapshot([], []), structures, empty, affine))
    grid = converter.SerializeImageGeometry(oriented_image(empty, affine))
    segmentation.SetConversionParameter(converter.GetReferenceImageGeometryParameterName(), grid)


def style_segmentation(node: Node, volume: Node, name: str) -> None:
    """Readers think in borders, so segments show as outlines."""
    node.SetName(f"{name} segmentation")
    node.SetNodeReferenceID(node.GetReferenceImageGeometryReferenceRole(), volume.GetID())
    node.GetDisplayNode().SetVisibility2DFill(False)
    node.GetDisplayNode().SetSliceIntersectionThickness(2)


def with_labels(snapshot: Snapshot, structures: Sequence[Structure], labels: Array, affine: Array) -> Snapshot:
    """The structures set to `labels`, any deleted one put back. Names, order and added segments stay."""
    states = {state.id: state for state in snapshot.segments}
    layers = [Layer.cropped(labels.astype(np.uint8, copy=False), affine)]
    values = {structure.key: structure.value for structure in structures}
    for structure in structures:
        states.setdefault(structure.key, new_state(structure))
    for key, state in states.items():
        if key in values:
            states[key] = replace(state, value=values[key], layer=0)
        else:
            shared = snapshot.layers[state.layer]
            states[key] = replace(state, layer=len(layers))
            layers.append(replace(shared, voxels=shared.voxels * (shared.voxels == state.value)))
    return Snapshot(list(states.values()), layers)


def new_state(structure: Structure) -> SegmentState:
    kind = f"SCT^{structure.snomed_code}^{structure.snomed_meaning}"
    return SegmentState(
        id=structure.key,
        name=structure.name,
        colour=[part / 255 for part in structure.colour],
        terminology=f"{TERMINOLOGY}~SCT^{structure.category}~{kind}~^^~~^^~^^",
        value=structure.value,
        layer=0,
    )


def revision(segmentation: Any) -> tuple[object, ...]:
    """Cheap to get, and differs whenever the segments' snapshot could."""
    state = []
    for segment_id in segmentation.GetSegmentIDs():
        segment = segmentation.GetSegment(segment_id)
        source = segment.GetRepresentation(segmentation.GetSourceRepresentationName())
        state.append(
            (segment_id, segment.GetName(), segment.GetColor(), segment.GetLabelValue(), source and source.GetMTime())
        )
    return tuple(state)


def labels_of(
    snapshot: Snapshot, structures: Sequence[Structure], shape: tuple[int, ...], affine: Array
) -> tuple[Array, tuple[Fault, ...]]:
    """The labels on the image's grid, and all that makes them differ from what the user sees."""
    states = {state.id: state for state in snapshot.segments}
    placed = [_on_grid(layer, shape, affine) for layer in snapshot.layers]
    labels, faults = np.zeros(shape, np.uint8), []
    for structure in structures:
        state, name = states.pop(structure.key, None), structure.name
        if state is None:
            faults.append(Fault("segment_deleted", f"The segment {name} was deleted", (structure,)))
            continue
        if state.name != name and len(structures) > 1:
            others = {word.casefold() for other in structures if other != structure for word in (other.name, other.key)}
            text = f'The segment now called "{state.name}" still stands for {name}'
            faults.append(Fault("segment_renamed", text, (structure,) if state.name.casefold() in others else ()))
        layer, mask = snapshot.layers[state.layer], placed[state.layer] == state.value
        voxel_ratio = abs(np.linalg.det(layer.affine) / np.linalg.det(affine))
        expected = np.count_nonzero(layer.voxels == state.value) * voxel_ratio
        if abs(np.count_nonzero(mask) - expected) > _RESAMPLING_TOLERANCE * expected:
            faults.append(Fault("segment_off_grid", f"{name} no longer lies on the image's grid", (structure,)))
        under = labels[mask]
        for other in structures if under.any() else ():
            if (under == other.value).any():
                faults.append(Fault("segments_overlap", f"{other.name} and {name} overlap", (other, structure)))
        labels[mask] = structure.value
    faults += [Fault("segment_added", f'The added segment "{state.name}" is not measured') for state in states.values()]
    return labels, tuple(faults)


def _on_grid(layer: Layer, shape: tuple[int, ...], affine: Array) -> Array:
    """By position, not by index: Slicer crops a labelmap to its content, and may reverse its slices on loading."""
    if not layer.voxels.size:
        return np.zeros(shape, np.uint8)
    to_layer = np.linalg.solve(layer.affine, affine)[:3]
    matrix, offset = to_layer[::-1, 2::-1], (to_layer[:, 3] - layer.start)[::-1]
    corner = np.rint(-offset).astype(int)
    if (
        np.allclose(matrix, np.eye(3), atol=1e-4)
        and (corner >= 0).all()
        and (corner + layer.voxels.shape <= shape).all()
    ):
        placed = np.zeros(shape, layer.voxels.dtype)
        placed[tuple(map(slice, corner, corner + layer.voxels.shape))] = layer.voxels
        return placed
    return np.asarray(ndimage.affine_transform(layer.voxels, matrix, offset, shape, order=0, mode="grid-constant"))


def without_slice(snapshot: Snapshot, segment_ids: list[str], index: int, affine: Array) -> Snapshot:
    """With those segments erased from one slice of the cine's grid, and all else as it is."""
    layers = []
    for number, layer in enumerate(snapshot.layers):
        values = [state.value for state in snapshot.segments if state.layer == number and state.id in segment_ids]
        to_slice = np.linalg.solve(affine, layer.affine)[2]
        k, j, i = np.ix_(*map(np.arange, layer.voxels.shape))
        slices = to_slice[0] * i + to_slice[1] * j + to_slice[2] * k + to_slice @ [*layer.start, 1]
        layers.append(
            replace(layer, voxels=layer.voxels * ~(np.isin(layer.voxels, values) & (np.rint(slices) == index)))
        )
    return Snapshot(snapshot.segments, layers)
