"""Correcting the contours."""

from typing import TYPE_CHECKING

from CardiacSemiSegLib.layout import slice_node
from semiseg.cardiac.labels import LV, STRUCTURES, Structure
from semiseg.errors import SemiSegError
from semiseg.scene.editor import Editor
from semiseg.scene.views import shown_slice
from SemiSegLib.segment_editor import EmbeddedEditor
from SemiSegLib.widgets import button, column, row

if TYPE_CHECKING:
    from CardiacSemiSegLib.panel import Panel


class EditSection:
    def __init__(self, panel: "Panel") -> None:
        self._panel, run = panel, panel.run
        self.undo = button("Undo", "In any frame (Ctrl+Z)", run, lambda: panel.require_editor().undo())
        self.redo = button("Redo", "Ctrl+Y", run, lambda: panel.require_editor().redo())
        tip = "Remove {} from the slice that is shown, in this frame"
        self.clear_one = button("Clear segment", tip.format("the selected structure"), run, self._clear_one)
        self.clear_all = button("Clear slice", tip.format("all three structures"), run, self._clear_all)
        self.tools = EmbeddedEditor(undo=self.undo.click, redo=self.redo.click, stroke_begins=panel.stop_playback)
        self.widget = column(row(self.undo, self.redo, self.clear_one, self.clear_all), self.tools.widget)

    def _clear_one(self) -> None:
        selected = [structure for structure in STRUCTURES if structure.key == self.tools.widget.currentSegmentID()]
        if not selected:
            raise SemiSegError("select one of the three structures first")
        self._clear(selected)

    def _clear_all(self) -> None:
        self._clear(list(STRUCTURES))

    def _clear(self, structures: list[Structure]) -> None:
        editor = self._panel.require_editor()
        self._panel.stop_playback()
        editor.clear_slice(shown_slice(slice_node(), editor.study), structures)

    def show(self, editor: Editor) -> None:
        self.undo.enabled, self.redo.enabled = editor.can_undo, editor.can_redo
        study, widget = editor.study, self.tools.widget
        if widget.segmentationNode() is not study.segmentation or widget.sourceVolumeNode() is not study.volume:
            self.tools.attach(study.segmentation, study.volume, LV.key)
