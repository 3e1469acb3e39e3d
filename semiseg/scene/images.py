"""numpy arrays and LPS matrices to and from VTK's images and RAS matrices."""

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
    """Copy (k, j, i) voxels into a vtkImageData."""
    image.SetDimensions(voxels.shape[::-1])
    native = np.ascontiguousarray(voxels, voxels.dtype.newbyteorder("="))
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(native.ravel(), deep=True))
    return image


def oriented_image(voxels: Array, affine: Array) -> Any:
    image = fill_image(slicer.vtkOrientedImageData(), voxels)
    image.SetImageToWorldMatrix(to_matrix(affine))
    return image


def voxels_of(image: Any) -> Array:
    """A view as (k, j, i), with a last axis if the voxels have several components."""
    values = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars())
    return np.asarray(values.reshape(*image.GetDimensions()[::-1], *values.shape[1:]))
