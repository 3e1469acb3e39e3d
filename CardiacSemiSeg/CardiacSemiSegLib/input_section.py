"""Choosing a cine and running the model."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import qt
import slicer

from semiseg.scene.images import Node
from semiseg.scene.sources import source_nodes
from semiseg.scene.study import study_nodes
from SemiSegLib.job_view import JobView
from SemiSegLib.process import connect
from SemiSegLib.widgets import button, chooser, column, menu_button, row

if TYPE_CHECKING:
    from CardiacSemiSegLib.panel import Panel

_FILES = "Cines (*.nii *.nii.gz *.nrrd *.nhdr *.mha *.mhd);;All files (*)"


class InputSection:
    def __init__(self, panel: "Panel") -> None:
        self._panel, run = panel, panel.run
        self._choices: list[tuple[Node, str]] = []
        sources: dict[str, Callable[[], object]] = {
            "DICOM or ACDC folder...": self._open_folder,
            "NIfTI, NRRD or MetaImage file...": self._open_file,
        }
        self.open = menu_button("Open cine", "Read a short-axis cine with all of its frames", run, sources)
        self.phantom = button("Try the phantom", "A synthetic beating heart", run, panel.add_phantom)
        self.chooser = chooser()
        self.chooser.toolTip = "The cine to work on"
        self.chooser.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        connect(self.chooser, "activated(int)", lambda index: run(lambda: panel.choose(self._choices[index][0])))
        self.segment = button("Segment", "Draw the contours in every frame", run, self._segment)
        self.segment.setMinimumHeight(34)
        self.replace_edits = qt.QCheckBox("Replace my edits too")
        self.replace_edits.toolTip = "Otherwise edited frames stay as they are. Undo brings them back either way."
        self.job = JobView(run, panel.cancel)
        self.widget = column(
            row(self.open, self.phantom), self.chooser, row(self.segment, self.replace_edits), self.job.widget
        )

    def _open_file(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.widget, "Open cine", "", _FILES):
            self._panel.open_cine(path)

    def _open_folder(self) -> None:
        if path := qt.QFileDialog.getExistingDirectory(self.widget, "Open the folder of one cine"):
            self._panel.open_cine(path)

    def _segment(self) -> None:
        replace_edits, self.replace_edits.checked = self.replace_edits.checked, False
        self._panel.segment(replace_edits=replace_edits)

    def choices(self) -> list[Node]:
        """The studies, then what else in the scene could become one."""
        scene, choices = slicer.mrmlScene, []
        for node in study_nodes(scene):
            source = node.GetNodeReference("source")
            origin = source.GetName() if source else self._panel.logic.source_names.get(node)
            choices.append((node, f"{origin} ({node.GetName()})" if origin else node.GetName()))
        choices += [(node, f"In the scene: {node.GetName()}") for node in source_nodes(scene)]
        if choices != self._choices or not self.chooser.count:
            self._choices = choices
            self.chooser.clear()
            self.chooser.addItems([title for _, title in choices] or ["Open a short-axis cine, then press Segment"])
        return [node for node, _ in choices]

    def show(self) -> None:
        panel, nodes = self._panel, [node for node, _ in self._choices]
        editor, idle = panel.editor, not panel.logic.busy
        self.chooser.currentIndex = nodes.index(panel.chosen) if panel.chosen in nodes else 0
        self.chooser.enabled = bool(nodes)
        self.open.enabled = self.phantom.enabled = idle
        self.segment.enabled = idle and bool(nodes) and panel.chosen not in panel.logic.workspace.problems
        self.segment.text = "Segment again" if editor and editor.metrics["model"] else "Segment"
        self.replace_edits.visible = bool(editor and editor.metrics["edited"])
        self.job.show(panel.logic.job)
