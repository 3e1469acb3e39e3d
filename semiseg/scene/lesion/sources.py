"""A photograph from a volume that is already in the scene."""

from pathlib import Path

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.photo import SUFFIXES, Photo, read_photo, to_bytes
from semiseg.scene.images import Node, nodes_of, read_matrix, voxels_of
from semiseg.scene.study import referenced_nodes


def source_nodes(scene: Node) -> list[Node]:
    """The colour volumes, and the grey ones of one slice, that are not part of a study."""
    taken = referenced_nodes(scene)
    return [
        node
        for node in nodes_of(scene, "vtkMRMLScalarVolumeNode")
        if node not in taken
        and not (node.GetHideFromEditors() or node.IsA("vtkMRMLLabelMapVolumeNode"))
        and node.GetImageData()
        and (node.IsA("vtkMRMLVectorVolumeNode") or node.GetImageData().GetDimensions()[2] == 1)
    ]


def photo_from_node(node: Node) -> Photo:
    """Its spacing is never a calibration: Slicer takes it from a picture's print resolution."""
    voxels = voxels_of(node.GetImageData())
    if len(voxels) != 1:
        raise SemiSegError(f"{node.GetName()} is a stack of {len(voxels)} pictures; use Open image on the one you mean")
    storage = node.GetStorageNode()
    path = Path((storage and storage.GetFileName()) or "")
    if path.suffix.lower() in SUFFIXES and path.is_file() and not node.GetModifiedSinceRead():
        photo = read_photo(path)  # Slicer's reader ignores the camera's rotation
        if sorted(photo.shape) == sorted(voxels.shape[1:3]):
            return photo
    pixels = np.atleast_3d(voxels[0] if voxels.dtype == np.uint8 else to_bytes(voxels[0]))
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1].repeat(3, 2)
    steps = -read_matrix(node.GetIJKToRASMatrix)[:2, :2]  # to the right and downwards in an axial view
    if abs(steps[0, 1]) > abs(steps[0, 0]):
        pixels, steps = pixels.swapaxes(0, 1), steps[:, ::-1]
    return Photo(pixels=np.flip(pixels, tuple(np.flatnonzero(steps.diagonal()[::-1] < 0))).copy())
