"""A cine from nodes that are already in the scene."""

import numpy as np
import slicer

from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine, check_size
from semiseg.imaging.geometry import LPS_TO_RAS, Array
from semiseg.imaging.units import times_ms
from semiseg.scene.images import Node, nodes_of, read_matrix, voxels_of
from semiseg.scene.study import referenced_nodes


def source_nodes(scene: Node) -> list[Node]:
    """The sequences, multi-volumes and volumes that could be a cine and are not part of a study."""
    taken = referenced_nodes(scene)
    sequences = [
        node
        for node in nodes_of(scene, "vtkMRMLSequenceNode")
        if node.GetNumberOfDataNodes() and _is_image(node.GetNthDataNode(0))
    ]
    volumes = [
        node for node in nodes_of(scene, "vtkMRMLScalarVolumeNode") if _is_image(node) and not _sequence_of(node)
    ]
    return [node for node in sequences + volumes if node not in taken and not node.GetHideFromEditors()]


def _is_image(node: Node) -> bool:
    others = ("vtkMRMLLabelMapVolumeNode", "vtkMRMLTensorVolumeNode")  # vector volumes are tensor volumes
    return bool(node.IsA("vtkMRMLScalarVolumeNode") and not any(map(node.IsA, others)))


def _browsers(node: Node) -> list[Node]:
    return nodes_of(node.GetScene(), "vtkMRMLSequenceBrowserNode")


def _sequence_of(volume: Node) -> Node:
    return next(filter(None, (browser.GetSequenceNode(volume) for browser in _browsers(volume))), None)


def shown_volume(node: Node) -> Node:
    """The volume that stands for a node in the views: itself, a sequence's proxy, or None."""
    if node is None or not node.IsA("vtkMRMLSequenceNode"):
        return node if node and _is_image(node) else None
    playing = (browser for browser in _browsers(node) if browser.IsSynchronizedSequenceNode(node, True))
    return next(filter(None, (browser.GetProxyNode(node) for browser in playing)), None)


def cine_from_node(node: Node) -> Cine:
    """In world coordinates: a parent transform is applied. A sequence's proxy stands for the whole sequence."""
    sequence = node if node.IsA("vtkMRMLSequenceNode") else _sequence_of(node)
    frames = (
        [sequence.GetNthDataNode(index) for index in range(sequence.GetNumberOfDataNodes())] if sequence else [node]
    )
    if not frames or not all(
        _is_image(frame) and frame.GetImageData() and frame.GetImageData().GetNumberOfPoints() for frame in frames
    ):
        raise SemiSegError(f"{node.GetName()} does not hold grey-value images")
    arrays = [voxels_of(frame.GetImageData()) for frame in frames]
    affines = [read_matrix(frame.GetIJKToRASMatrix) for frame in frames]
    for index, (array, affine) in enumerate(zip(arrays, affines, strict=True)):
        if array.shape != arrays[0].shape or not np.allclose(affine, affines[0], atol=0.01):
            raise SemiSegError(
                f"frame {index} of {node.GetName()} is not on the grid of frame 0; use Open cine on its files"
            )
    check_size((len(arrays), *arrays[0].shape))
    if arrays[0].ndim == 3:
        voxels = np.stack(arrays)
    elif not sequence and node.GetAttribute("MultiVolume.NumberOfFrames"):
        voxels = np.moveaxis(arrays[0], -1, 0).copy()
    else:
        raise SemiSegError(f"{node.GetName()} has several values in each voxel, but is no multi-volume")
    affine = LPS_TO_RAS @ _to_world(shown_volume(node)) @ affines[0]
    return Cine.from_stored(voxels, affine, frame_times_ms=_frame_times(sequence or node, len(voxels)))


def _to_world(node: Node) -> Array:
    parent = node and node.GetParentTransformNode()
    if not parent:
        return np.eye(4)
    if not parent.IsTransformToWorldLinear():
        raise SemiSegError(
            f"{node.GetName()} is under a non-linear transform; harden it, or use Open cine on its files"
        )
    return read_matrix(lambda matrix: slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(parent, None, matrix))


def _frame_times(node: Node, count: int) -> tuple[float, ...] | None:
    if labels := node.GetAttribute("MultiVolume.FrameLabels"):
        values, unit = labels.split(","), node.GetAttribute("MultiVolume.FrameIdentifyingDICOMTagUnits")
    elif node.IsA("vtkMRMLSequenceNode") and node.GetIndexType() == node.NumericIndex:
        values, unit = [node.GetNthIndexValue(index) for index in range(count)], node.GetIndexUnit()
    else:
        return None
    return times_ms(values, unit or "") if len(values) == count else None
