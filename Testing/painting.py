"""Edits through the logic behind Slicer's Segment Editor."""

import numpy as np
import slicer

from semiseg.scene.bundle import StandaloneScene
from semiseg.scene.images import oriented_image
from semiseg.scene.workspace import Workspace


def paint(study, segment_id, where, *, erase=False, overlap=False):
    """`where` indexes the current frame's (slice, row, column)."""
    scene = study.node.GetScene()
    node = scene.AddNewNodeByClass("vtkMRMLSegmentEditorNode")
    node.SetOverwriteMode(node.OverwriteNone if overlap else node.OverwriteAllSegments)
    editor = slicer.vtkSlicerSegmentEditorLogic()
    editor.SetMRMLScene(scene)
    editor.SetSegmentEditorNode(node)
    editor.SetSegmentationNode(study.segmentation)
    editor.SetSourceVolumeNode(study.volume)
    editor.SetCurrentSegmentID(segment_id)
    editor.UpdateReferenceGeometryImage()
    brush = np.zeros(study.shape[1:], np.uint8)
    brush[where] = 1
    mode = editor.ModificationModeRemove if erase else editor.ModificationModeAdd
    editor.ModifySegmentByLabelmap(
        study.segmentation, segment_id, oriented_image(brush, study.affine), mode, False, False
    )
    editor.SetSegmentEditorNode(None)
    scene.RemoveNode(node)


def new_workspace(editor_type, recovery_folder):
    """In a scene of its own. Those that share a recovery folder are like runs of Slicer."""
    home = StandaloneScene()
    workspace = Workspace(home.scene, editor_type, recovery_folder)
    workspace.home = home
    return workspace
