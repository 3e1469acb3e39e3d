"""Boxes around burnt-in text, which a dataset's copy of the image leaves blank."""

from itertools import product

import numpy as np

from semiseg.imaging.geometry import LPS_TO_RAS
from semiseg.scene.images import Node, read_matrix
from semiseg.scene.study import Study


def add_box(study: Study) -> Node:
    """An empty box for the user to place."""
    box = study.node.GetScene().AddNewNodeByClass("vtkMRMLMarkupsROINode", "Masked text")
    box.CreateDefaultDisplayNodes()
    box.GetDisplayNode().SetPropertiesLabelVisibility(False)
    box.GetDisplayNode().SetFillOpacity(0.6)
    study.node.AddNodeReferenceID("hidden", box.GetID())
    return box


def boxes_of(study: Study) -> list[tuple[int, int, int, int]]:
    """The left, top, right and bottom, in pixels, of each one that was placed. They err on the large side."""
    boxes = []
    for box in study.parts("hidden"):
        if np.count_nonzero(size := np.array(box.GetSize())) >= 2:
            to_world = read_matrix(lambda matrix, box=box: matrix.DeepCopy(box.GetObjectToWorldMatrix()))
            corners = np.array([[*(size * signs / 2), 1] for signs in product((-1, 1), repeat=3)])
            pixels = np.linalg.solve(study.affine, LPS_TO_RAS @ to_world @ corners.T)[:2]
            (left, top), (right, bottom) = np.floor(pixels.min(1)).astype(int), np.ceil(pixels.max(1)).astype(int) + 1
            boxes.append((int(left), int(top), int(right), int(bottom)))
    return boxes
