"""Choosing an image and running the model."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import qt
import slicer

from semiseg.scene.images import Node
from semiseg.scene.study import study_nodes
from SemiSegLib.job_view import JobView
from SemiSegLib.process import connect
from SemiSegLib.widgets import Widget, button, chooser, column, menu_button, row

if TYPE_CHECKING:
    from SemiSegLib.panel import Panel


class InputSection:
    def __init__(self, panel: "Panel[Any]", sources: dict[str, Callable[[], object]], *beside: Widget) -> None:
        """`sources` are the ways to open an image, and the widgets stand `beside` their button."""
        self._panel, run, self._beside = panel, panel.run, beside
        self._choices: list[tuple[Node, str]] = []
        sources = sources | {"Result of a batch run...": self._open_result}
        self.open = menu_button(f"Open {panel.noun}", "Read it with SemiSeg's own reader", run, sources)
        self.chooser = chooser()
        self.chooser.toolTip = f"The {panel.noun} to work on"
        self.chooser.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        connect(self.chooser, "activated(int)", lambda index: run(lambda: panel.choose(self._choices[index][0])))
        self.segment = button("Segment", "Let the model draw the contours", run, self._segment)
        self.segment.setMinimumHeight(34)
        self.replace_edits = qt.QCheckBox("Replace my edits too")
        self.replace_edits.toolTip = "Otherwise what you edited stays as it is. Undo brings it back either way."
        self.job = JobView(run, panel.cancel)
        self.widget = column(
            row(self.open, *beside), self.chooser, row(self.segment, self.replace_edits), self.job.widget
        )

    def _open_result(self) -> None:
        if folder := self._panel.ask.folder("The folder of one case's result"):
            self._panel.open_result(folder)

    def _segment(self) -> None:
        replace_edits, self.replace_edits.checked = self.replace_edits.checked, False
        self._panel.segment(replace_edits=replace_edits)

    def choices(self) -> list[Node]:
        """The studies, then what else in the scene could become one."""
        logic, choices = self._panel.logic, []
        for node in study_nodes(slicer.mrmlScene, logic.task):
            source = node.GetNodeReference("source")
            origin = source.GetName() if source else logic.origin(node).name
            choices.append((node, f"{origin} ({node.GetName()})" if origin else node.GetName()))
        choices += [(node, f"In the scene: {node.GetName()}") for node in logic.source_nodes()]
        if choices != self._choices or not self.chooser.count:
            self._choices = choices
            self.chooser.clear()
            self.chooser.addItems([title for _, title in choices] or [f"Press Open {self._panel.noun}, then Segment"])
        return [node for node, _ in choices]

    def show(self) -> None:
        panel, nodes = self._panel, [node for node, _ in self._choices]
        editor, idle = panel.editor, not panel.logic.busy
        self.chooser.currentIndex = nodes.index(panel.chosen) if panel.chosen in nodes else 0
        self.chooser.enabled = bool(nodes)
        for widget in (self.open, *self._beside):
            widget.enabled = idle
        self.segment.enabled = idle and bool(nodes) and panel.chosen not in panel.logic.workspace.problems
        self.segment.text = "Segment again" if editor and editor.metrics["model"] else "Segment"
        self.replace_edits.visible = bool(editor and editor.metrics["edited"])
        self.job.show(panel.logic.job)
