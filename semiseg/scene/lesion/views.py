"""The slice view that shows a photograph."""

import numpy as np

from semiseg.scene.images import Node, aim_view
from semiseg.scene.lesion.study import LesionStudy


def show_upright(slice_node: Node, study: LesionStudy) -> None:
    """The whole picture, unmirrored."""
    rows, columns = study.shape[2:]
    centre = np.array([columns - 1, rows - 1, 0]) / 2
    aim_view(slice_node, np.array([1.0, 0, 0]), np.array([0, -1.0, 0]), centre, (columns, rows))
    slice_node.SetRulerType(slice_node.RulerTypeNone)  # it would call the pixels millimetres
