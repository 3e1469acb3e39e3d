"""A map of the model's uncertainty, as a volume to lay over the image."""

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkImageData

from semiseg.imaging.geometry import Array
from semiseg.scene.images import Node, fill_image, to_matrix

_HIDDEN_BELOW = 40  # of 255


def add_overlay(scene: Node, name: str, saved: bool) -> Node:
    volume = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name)
    volume.CreateDefaultDisplayNodes()
    display = volume.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeYellow")
    display.AutoWindowLevelOff()
    display.SetWindowLevelMinMax(-130, 180)
    display.SetThreshold(_HIDDEN_BELOW, 255)
    display.ApplyThresholdOn()
    for node in (volume, display):
        node.SetSaveWithScene(saved)
    return volume


def fill_overlay(volume: Node, values: Array, shape: tuple[int, ...], affine: Array) -> None:
    """`values` (slice, row, column), from 0 to 255, span the same field as the grid of `shape` and `affine`."""
    steps = np.divide(shape, values.shape)[::-1]
    to_grid = np.diag([*steps, 1.0])
    to_grid[:3, 3] = (steps - 1) / 2
    volume.SetIJKToRASMatrix(to_matrix(affine @ to_grid))
    volume.SetAndObserveImageData(fill_image(vtkImageData(), values))
