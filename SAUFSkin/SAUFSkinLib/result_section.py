"""The headline numbers, the warnings and the calibration."""

from typing import TYPE_CHECKING

from semiseg.faults import warning_texts
from semiseg.report.lesion_table import headline
from semiseg.scene.images import Node
from semiseg.scene.lesion.editor import LesionEditor
from SemiSegLib.views import start_placing
from SemiSegLib.widgets import button, caption, column, label, notice, number_field, row, show_number, show_text

if TYPE_CHECKING:
    from SAUFSkinLib.panel import LesionPanel


class ResultSection:
    def __init__(self, panel: "LesionPanel") -> None:
        self._panel, run = panel, panel.run
        self._editor: LesionEditor | None = None
        self._placing: Node = None
        self.headline, self.warnings = label(style="font-size: 15px; font-weight: bold"), notice("#ffe9a8")
        tip = "Draw a line along a known length in this picture, such as a ruler"
        self.calibrate = button("Calibrate", tip, run, self._calibrate)
        self.length = number_field(run, "The length", self._set_length)
        self.remove = button("Remove", "Back to pixels", run, lambda: panel.require_editor().remove_calibration())
        self.reset_view = button("Reset view", "Show the whole picture", run, panel.reset_views)
        self.scale, self._line = label(), row(caption("Line's length (mm)"), self.length, self.remove)
        self.widget = column(self.headline, self.warnings, row(self.calibrate, self.reset_view), self._line, self.scale)

    def _calibrate(self) -> None:
        self._panel.edit.tools.widget.setActiveEffect(None)
        self._placing = self._panel.require_editor().new_ruler()
        start_placing(self._placing)

    def _set_length(self, length_mm: float | None) -> None:
        editor = self._panel.require_editor()
        if length_mm is None:
            editor.remove_calibration()
        else:
            editor.set_ruler_length(length_mm)

    def show(self, editor: LesionEditor) -> None:
        metrics, line = editor.metrics, editor.ruler
        show_text(self.headline, "" if metrics["lesion_count"] is None else headline(metrics))
        show_text(self.warnings, "\n".join(warning_texts(metrics)))
        show_number(self.length, editor.ruler_mm, same_study=editor is self._editor)
        self._editor, self._line.visible = editor, bool(line or metrics["mm_per_pixel"])
        if line and line is self._placing and line.GetNumberOfDefinedControlPoints() == 2:
            self._placing = None
            self.length.setFocus()  # or the length's digits would choose tools
        scale = metrics["mm_per_pixel"]
        lines = [f"A pixel is {scale:.4g} mm in this picture." if scale else "Not calibrated: sizes are in pixels."]
        lines += ["Click both ends of a known length, then type it above."] * bool(line and not editor.ruler_mm)
        self.scale.text = "\n".join(lines)
