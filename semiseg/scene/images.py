"""numpy arrays and LPS matrices to and from VTK's images and RAS matrices."""

import math
from typing import Any

import numpy as np
import slicer
from vtkmodules.util import numpy_support
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from semiseg.imaging.geometry import LPS_TO_RAS, Array

Node = Any  # Slicer's classes carry no type information


def nodes_of(scene: Node, kind: str) -> list[Node]:
    nodes = scene.GetNodesByClass(kind)
    nodes.UnRegister(None)  # the collection is ours to free
    return list(nodes)


def references(node: Node, role: str) -> list[Node]:
    """Those that are still in the scene."""
    nodes = (node.GetNthNodeReference(role, index) for index in range(node.GetNumberOfNodeReferences(role)))
    return [found for found in nodes if found]


def to_matrix(affine: Array) -> Any:
    matrix = vtkMatrix4x4()
    matrix.DeepCopy((LPS_TO_RAS @ affine).ravel().tolist())
    return matrix


def read_matrix(getter: Any) -> Array:
    """Call one of Slicer's methods that fill in a matrix."""
    matrix = vtkMatrix4x4()
    getter(matrix)
    return np.array([[matrix.GetElement(row, column) for column in range(4)] for row in range(4)])


def fill_image(image: Any, voxels: Array) -> Any:
    """Copy (k, j, i) voxels, with a last axis if they have several components, into a vtkImageData."""
    image.SetDimensions(voxels.shape[2::-1])
    native = np.ascontiguousarray(voxels, voxels.dtype.newbyteorder("="))
    image.GetPointData().SetScalars(
        numpy_support.numpy_to_vtk(native.reshape(math.prod(voxels.shape[:3]), *voxels.shape[3:]), deep=True)
    )
    return image


def oriented_image(voxels: Array, affine: Array) -> Any:
    image = fill_image(slicer.vtkOrientedImageData(), voxels)
    image.SetImageToWorldMatrix(to_matrix(affine))
    return image


def voxels_of(image: Any) -> Array:
    """A view as (k, j, i), with a last axis if the voxels have several components."""
    values = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars())
    return np.asarray(values.reshape(*image.GetDimensions()[::-1], *values.shape[1:]))


def aim_view(slice_node: Node, right: Array, up: Array, centre: Array, size: tuple[float, float]) -> None:
    """The unit vectors and the centre are in LPS. A field of at least that width and height is shown."""
    view = np.eye(4)
    view[:3] = np.column_stack([right, up, np.cross(right, up), centre])
    slice_node.GetSliceToRAS().DeepCopy(to_matrix(view))
    slice_node.SetXYZOrigin(0, 0, 0)
    width, height, _ = slice_node.GetDimensions()
    scale = max(size[0] / width, size[1] / height)
    slice_node.SetFieldOfView(scale * width, scale * height, 1)
    slice_node.UpdateMatrices()
