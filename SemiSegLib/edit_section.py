"""Correcting the contours, and seeing where the model is unsure of them."""

from typing import TYPE_CHECKING, Any

import qt

from semiseg.scene.editor import Editor
from SemiSegLib.process import connect
from SemiSegLib.segment_editor import EmbeddedEditor
from SemiSegLib.views import layers_node
from SemiSegLib.widgets import Widget, button, column, row

if TYPE_CHECKING:
    from SemiSegLib.panel import Panel

_OVERLAY_OPACITY = 0.5


class EditSection:
    def __init__(self, panel: "Panel[Any]", *buttons: Widget, overlay: str, segments: int) -> None:
        """`overlay` names the map of uncertainty."""
        run = panel.run
        self.undo = button("Undo", "Ctrl+Z", run, lambda: panel.require_editor().undo())
        self.redo = button("Redo", "Ctrl+Y", run, lambda: panel.require_editor().redo())
        self.overlay = qt.QCheckBox(overlay)
        self.overlay.toolTip = "The brighter the yellow, the less sure the model was"
        connect(self.overlay, "toggled(bool)", lambda _: panel.logic.wake())
        self.tools = EmbeddedEditor(
            undo=self.undo.click, redo=self.redo.click, stroke_begins=panel.stop_playback, segments=segments
        )
        self.widget = column(row(self.undo, self.redo, *buttons), self.overlay, self.tools.widget)

    def show(self, editor: Editor) -> None:
        self.undo.enabled, self.redo.enabled = editor.can_undo, editor.can_redo
        study, widget = editor.study, self.tools.widget
        if widget.segmentationNode() is not study.segmentation or widget.sourceVolumeNode() is not study.volume:
            self.tools.attach(study.segmentation, study.volume, study.structures[-1].key, study.brush_size)
        self.overlay.visible = study.has_overlay
        layers, overlay = layers_node(), study.overlay() if self.overlay.checked else None
        if overlay or layers.GetForegroundVolumeID() == study.node.GetNodeReferenceID("overlay"):
            layers.SetForegroundVolumeID(overlay.GetID() if overlay else None)
        if overlay and not layers.GetForegroundOpacity():
            layers.SetForegroundOpacity(_OVERLAY_OPACITY)
