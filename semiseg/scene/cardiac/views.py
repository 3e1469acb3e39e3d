"""Slice views that show the short axis, one acquired slice at a time."""

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.geometry import LPS_TO_RAS, Array
from semiseg.scene.cardiac.study import CardiacStudy
from semiseg.scene.images import Node, aim_view, read_matrix

# A short axis is read from the apex: the patient's left and back to the right, the head and front upwards (LPS).
_RIGHT, _UP = np.array([1.0, 0.5, 0.0]), np.array([0.0, -0.7, 1.0])
_HEART_VIEW_MM = 180.0


def heart_centre_lps(study: CardiacStudy) -> Array:
    """On a slice: the middle of the current frame's segments, or of the stack if there are none."""
    places = np.argwhere(study.frame_labels(study.frame))
    index = (places.min(0) + places.max(0)) // 2 if len(places) else np.array(study.shape[1:]) // 2
    return np.asarray(study.geometry.affine @ [*index[::-1], 1])[:3]


def towards_base_lps(study: CardiacStudy) -> Array:
    """The unit step through the slices towards the heart's wider end."""
    areas = np.trim_zeros(np.count_nonzero(study.frame_labels(study.frame), axis=(1, 2)))
    sign = -1 if areas @ np.linspace(-1, 1, len(areas)) < 0 else 1
    return np.asarray(sign * study.geometry.affine[:3, 2] / np.linalg.norm(study.geometry.affine[:3, 2]))


def show_short_axis(slice_node: Node, study: CardiacStudy) -> None:
    affine = study.geometry.affine
    first, second = (affine[:3, axis] / np.linalg.norm(affine[:3, axis]) for axis in (0, 1))
    right, other = sorted((first, second), key=lambda axis: -abs(axis @ _RIGHT))
    up = other - (other @ right) * right
    right, up = (
        axis / np.linalg.norm(axis) * (1 if axis @ aim >= 0 else -1) for axis, aim in ((right, _RIGHT), (up, _UP))
    )
    field_mm = max(np.multiply(study.shape[2:], study.geometry.pixel_spacing_mm))
    size_mm = _HEART_VIEW_MM if study.frame_labels(study.frame).any() else field_mm
    aim_view(slice_node, right, up, heart_centre_lps(study), (size_mm, size_mm))


def show_long_axis(slice_node: Node, study: CardiacStudy, volume: Node) -> None:
    """In the plane of one of the study's long-axis cines, with the base at the top."""
    affine = LPS_TO_RAS @ read_matrix(volume.GetIJKToRASMatrix)
    normal = _unit(np.cross(affine[:3, 0], affine[:3, 1]))
    base, centre = towards_base_lps(study), heart_centre_lps(study)
    up = _unit(base - (base @ normal) * normal)
    centre = centre - ((centre - affine[:3, 3]) @ normal) * normal
    aim_view(slice_node, np.cross(up, normal), up, centre, (_HEART_VIEW_MM, _HEART_VIEW_MM))


def go_to_slice(slice_node: Node, study: CardiacStudy, index: int) -> None:
    slice_node.JumpSliceByOffsetting(*(LPS_TO_RAS @ study.affine @ (0, 0, index, 1))[:3])


def _unit(vector: Array) -> Array:
    return np.asarray(vector / np.linalg.norm(vector))


def shown_slice(slice_node: Node, study: CardiacStudy) -> int:
    """The index of the slice that a view shows."""
    view = LPS_TO_RAS @ read_matrix(lambda matrix: matrix.DeepCopy(slice_node.GetSliceToRAS()))
    across = np.linalg.solve(study.geometry.affine, view)[2]
    if np.abs(across[:2]).max() * _HEART_VIEW_MM > 0.5:
        raise SemiSegError("the view is not on the short axis; press Reset views")
    index = round(across[3])
    if not 0 <= index < study.shape[1]:
        raise SemiSegError("the view is outside the stack of slices")
    return int(index)
