"""The module without its panel. docs/slicer.md shows it in use from Slicer's Python console."""

import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import qt
import slicer

import semiseg.scene
from semiseg.errors import SemiSegError, explain
from semiseg.imaging.cine import Subject
from semiseg.scene.editor import Editor
from semiseg.scene.images import Node
from semiseg.scene.sources import cine_from_node
from semiseg.scene.workspace import Workspace
from semiseg.worker.messages import Message, pack_cine, unpack_cine
from SemiSegLib.install_plan import Plan
from SemiSegLib.installer import Installation
from SemiSegLib.job import Job
from SemiSegLib.process import connect
from SemiSegLib.settings import setting
from SemiSegLib.widgets import timer
from SemiSegLib.worker import Worker

_RECOVERY_DELAY_MS = 700
_SURFACE_PAUSE_MS = 30


def recovery_folder() -> Path:
    if named := os.environ.get("SEMISEG_RECOVERY_DIR"):
        return Path(named)
    return Path(qt.QStandardPaths.writableLocation(qt.QStandardPaths.AppLocalDataLocation), "SemiSeg", "recovery")


class CardiacSemiSegLogic:
    """Keeps the scene's studies measured and protected, and runs one job at a time in the worker."""

    _shared: ClassVar["CardiacSemiSegLogic | None"] = None

    @classmethod
    def shared(cls) -> "CardiacSemiSegLogic":
        """The application's one instance."""
        if cls._shared is None:
            cls._shared = cls(Worker())
        return cls._shared

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.job: Job | None = None  # the latest
        self.cuda_build: bool | None = None  # of the worker's torch, once it is warm
        self.recovery_problem = ""
        self.source_names: dict[Node, str] = {}  # for the panel only: names are never saved
        self.listeners: list[Callable[[], None]] = []
        self._update_timer = timer(0, self.update)
        self._recovery_timer = timer(_RECOVERY_DELAY_MS, self._protect)
        self._surface_timer = timer(_SURFACE_PAUSE_MS, self._make_a_surface)
        scene = slicer.mrmlScene
        self.workspace = Workspace(scene, recovery_folder(), self.wake)
        self.workspace.borders = False  # until the panel shows
        scene.AddObserver(scene.StartCloseEvent, lambda *_: self.cancel())
        connect(slicer.app, "aboutToQuit()", self._quit)
        terminology = Path(semiseg.scene.__file__).with_name("terminology.json")
        slicer.modules.terminologies.logic().LoadTerminologyFromFile(str(terminology))
        self._update_timer.start()

    @property
    def busy(self) -> bool:
        return bool(self.job and self.job.running)

    def open_cine(self, path: str | Path) -> Job:
        """A file or a folder, read in the worker. The job's result is the new study's `Editor`."""
        path = Path(path).absolute()
        return self._submit("Reading", {"task": "read", "path": str(path)}, lambda reply: self._add(reply, path.name))

    def add_phantom(self) -> Job:
        return self._submit("Drawing the phantom", {"task": "phantom"}, lambda reply: self._add(reply, ""))

    def _add(self, reply: Message, name: str) -> Editor:
        editor = self.workspace.add(unpack_cine(reply))
        self.source_names[editor.study.node] = name
        return editor

    def add_from_node(self, node: Node) -> Editor:
        """A study of a copy of a sequence, multi-volume or volume that is in the scene."""
        editor = self.workspace.add(replace(cine_from_node(node), subject=_dicom_subject(node)))
        editor.study.node.SetNodeReferenceID("source", node.GetID())
        return editor

    def segment(self, editor: Editor, *, replace_edits: bool = False) -> Job:
        """Run the model. Frames that are edited, even while it runs, are kept unless `replace_edits`."""

        def take(reply: Message) -> Editor:
            self.workspace.update()
            if editor not in self.workspace.editors:
                raise SemiSegError("the cine was removed from the scene while the model ran")
            editor.take_model_labels(reply["labels"], reply["model"], replace_edits=replace_edits)
            if not editor.metrics["edited"]:
                editor.study.frame = editor.metrics["ed_frame"] or 0
            return editor

        return self._submit(
            "Segmenting", {"task": "segment", **_model_options(), **pack_cine(editor.study.cine())}, take
        )

    def warm_up(self, *, as_job: bool = False) -> Job:
        """Load the model and run it once, so that the next click need not wait. Only `as_job` makes the logic busy."""

        def take(reply: Message) -> None:
            self.cuda_build = reply["cuda_build"]

        request = {"task": "warm", **_model_options()}
        if as_job:
            return self._submit("Loading the model", request, take)
        job = Job("Loading the model")
        job.listeners.append(self._announce)
        self.worker.submit(job, request, take)
        return job

    def install(self, plan: Plan) -> Job:
        self._check_idle()
        self.worker.stop()  # Windows cannot replace a library that is loaded
        return self._follow(Installation(plan))

    def cancel(self) -> None:
        if self.busy and not isinstance(self.job, Installation):
            self.worker.stop()

    def _check_idle(self) -> None:
        if self.job and self.job.running:
            raise SemiSegError(f"{self.job.title} is still under way")

    def _submit(self, title: str, request: Message, take: Callable[[Message], Any]) -> Job:
        self._check_idle()
        job = self._follow(Job(title))
        self.worker.submit(job, request, take)
        return job

    def _follow(self, job: Job) -> Job:
        self.job = job
        job.listeners.append(self._announce)
        self._announce()
        return job

    def wake(self) -> None:
        self._update_timer.start()

    def update(self) -> None:
        """Take in the edits made so far. It runs by itself whenever Slicer is idle after a change."""
        self.workspace.update()
        self.source_names = {node: name for node, name in self.source_names.items() if node.GetScene()}
        for idle in (self._recovery_timer, self._surface_timer):
            if not idle.active:
                idle.start()
        self._announce()

    def _announce(self) -> None:
        for listener in list(self.listeners):
            listener()

    def _protect(self) -> None:
        before, self.recovery_problem = self.recovery_problem, ""
        try:
            self.workspace.protect()
        except OSError as error:
            self.recovery_problem = f"Edits are not protected against a crash ({explain(error)}). Save the scene."
        if before != self.recovery_problem:
            self._announce()

    def _make_a_surface(self) -> None:
        # A pending update goes first, and starts this timer again.
        idle = slicer.util.mainWindow() and not self._update_timer.active and not slicer.mrmlScene.IsBatchProcessing()
        if idle and any(editor.make_a_surface() for editor in self.workspace.editors):
            self._surface_timer.start()

    def _quit(self) -> None:
        self.listeners.clear()
        self.worker.stop()
        self.workspace.release()
        if isinstance(self.job, Installation):
            self.job.finish_step()


def _model_options() -> Message:
    return {"model": setting("cardiac_model"), "device": setting("device")}


def _dicom_subject(node: Node) -> Subject:
    """From the tags of a node that Slicer loaded from DICOM."""
    first = node.GetNthDataNode(0) if node.IsA("vtkMRMLSequenceNode") else node
    uids = (node.GetAttribute("DICOM.instanceUIDs") or first.GetAttribute("DICOM.instanceUIDs") or "").split()
    database, storage = getattr(slicer, "dicomDatabase", None), node.GetStorageNode()
    path = database.fileForInstance(uids[0]) if uids and database else storage and storage.GetFileName()
    if not path or not os.path.isfile(path):
        return Subject()
    import pydicom
    from semiseg.imaging.dicom_image import subject_values

    if not pydicom.misc.is_dicom(path):
        return Subject()
    with warnings.catch_warnings(action="ignore"):
        return Subject.from_source(**subject_values(pydicom.dcmread(path, stop_before_pixels=True)))
