"""Slice views that show the short axis, one acquired slice at a time."""

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.geometry import LPS_TO_RAS, Array
from semiseg.scene.images import Node, read_matrix, to_matrix
from semiseg.scene.study import Study

# A short axis is read from the apex: the patient's left and back to the right, the head and front upwards (LPS).
_RIGHT, _UP = np.array([1.0, 0.5, 0.0]), np.array([0.0, -0.7, 1.0])
_HEART_VIEW_MM = 180.0


def heart_centre_lps(study: Study) -> Array:
    """On a slice: the middle of the current frame's segments, or of the stack if there are none."""
    places = np.argwhere(study.frame_labels(study.frame))
    index = (places.min(0) + places.max(0)) // 2 if len(places) else np.array(study.shape[1:]) // 2
    return np.asarray(study.geometry.affine @ [*index[::-1], 1])[:3]


def towards_base_lps(study: Study) -> Array:
    """The unit step through the slices towards the heart's wider end."""
    areas = np.trim_zeros(np.count_nonzero(study.frame_labels(study.frame), axis=(1, 2)))
    sign = -1 if areas @ np.linspace(-1, 1, len(areas)) < 0 else 1
    return np.asarray(sign * study.geometry.affine[:3, 2] / np.linalg.norm(study.geometry.affine[:3, 2]))


def show_short_axis(slice_node: Node, study: Study) -> None:
    affine = study.geometry.affine
    first, second = (affine[:3, axis] / np.linalg.norm(affine[:3, axis]) for axis in (0, 1))
    right, other = sorted((first, second), key=lambda axis: -abs(axis @ _RIGHT))
    up = other - (other @ right) * right
    right, up = (
        axis / np.linalg.norm(axis) * (1 if axis @ aim >= 0 else -1) for axis, aim in ((right, _RIGHT), (up, _UP))
    )
    view = np.eye(4)
    view[:3] = np.column_stack([right, up, np.cross(right, up), heart_centre_lps(study)])
    slice_node.GetSliceToRAS().DeepCopy(to_matrix(view))
    slice_node.SetXYZOrigin(0, 0, 0)
    field_mm = max(np.multiply(study.shape[2:], study.geometry.pixel_spacing_mm))
    size_mm = _HEART_VIEW_MM if study.frame_labels(study.frame).any() else field_mm
    width, height, _ = slice_node.GetDimensions()
    slice_node.SetFieldOfView(size_mm * width / min(width, height), size_mm * height / min(width, height), 1)
    slice_node.UpdateMatrices()


def shown_slice(slice_node: Node, study: Study) -> int:
    """The index of the slice that a view shows."""
    view = LPS_TO_RAS @ read_matrix(lambda matrix: matrix.DeepCopy(slice_node.GetSliceToRAS()))
    across = np.linalg.solve(study.geometry.affine, view)[2]
    if np.abs(across[:2]).max() * _HEART_VIEW_MM > 0.5:
        raise SemiSegError("the view is not on the short axis; press Reset views")
    index = round(across[3])
    if not 0 <= index < study.shape[1]:
        raise SemiSegError("the view is outside the stack of slices")
    return int(index)
