"""The module without its panel. docs/slicer.md shows it in use from Slicer's Python console."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import slicer

from semiseg.imaging.cases import Case
from semiseg.imaging.cine import Cine, Subject
from semiseg.scene.cardiac.editor import CardiacEditor
from semiseg.scene.cardiac.sources import cine_from_node, source_nodes
from semiseg.scene.images import Node
from semiseg.worker import files
from SemiSegLib.job import Job
from SemiSegLib.logic import Logic
from SemiSegLib.widgets import timer
from SemiSegLib.worker import Worker

_SURFACE_PAUSE_MS = 30


class CardiacSemiSegLogic(Logic[CardiacEditor]):
    editor_type = CardiacEditor

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._surface_timer = timer(_SURFACE_PAUSE_MS, self._make_a_surface)

    def source_nodes(self) -> list[Node]:
        return source_nodes(slicer.mrmlScene)

    def image_from_node(self, node: Node) -> Cine:
        return replace(cine_from_node(node), subject=_dicom_subject(node))

    def open_cine(self, source: str | Path | Case, series: Sequence[int] = ()) -> Job:
        """A file, a folder or a zip. The job's result is the new study's editor. If it fails because several
        studies or series fit, its `choices` say what to pass here."""
        source = source if isinstance(source, Case) else Path(source).absolute()
        return self.open("Reading", partial(files.open_cine, source=source, series=series))

    def add_phantom(self) -> Job:
        return self.open("Drawing the phantom", files.draw_phantom)

    def _add(self, opened: files.Opened) -> CardiacEditor:
        editor = super()._add(opened)
        editor.seen_frames.update(opened.origin.filed.approved_frames if opened.origin.filed else ())
        for cine in opened.long_axes:
            editor.study.add_long_axis(cine)
        return editor

    def update(self) -> None:
        super().update()
        if not self._surface_timer.active:
            self._surface_timer.start()

    def _make_a_surface(self) -> None:
        # A pending update goes first, and starts this timer again.
        idle = slicer.util.mainWindow() and not self._update_timer.active and not slicer.mrmlScene.IsBatchProcessing()
        if idle and any(editor.make_a_surface() for editor in self.workspace.editors):
            self._surface_timer.start()


def _dicom_subject(node: Node) -> Subject:
    """From the tags of a node that Slicer loaded from DICOM."""
    first = node.GetNthDataNode(0) if node.IsA("vtkMRMLSequenceNode") else node
    uids = (node.GetAttribute("DICOM.instanceUIDs") or first.GetAttribute("DICOM.instanceUIDs") or "").split()
    database, storage = getattr(slicer, "dicomDatabase", None), node.GetStorageNode()
    path = database.fileForInstance(uids[0]) if uids and database else storage and storage.GetFileName()
    if not path or not os.path.isfile(path):
        return Subject()
    import pydicom

    from semiseg.imaging.dicom.subject import subject_of

    if not pydicom.misc.is_dicom(path):
        return Subject()
    with warnings.catch_warnings(action="ignore"):
        return subject_of(pydicom.dcmread(path, stop_before_pixels=True))
