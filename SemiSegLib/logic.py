"""What both modules do without their panels. docs/slicer.md shows it in use from Slicer's Python console."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import qt
import slicer

import semiseg.scene
from semiseg.errors import SemiSegError, explain
from semiseg.models.card import BUNDLED
from semiseg.scene.editor import Editor
from semiseg.scene.images import Node
from semiseg.scene.workspace import Workspace
from semiseg.worker import files, models
from semiseg.worker.files import Opened, Origin
from semiseg.worker.messages import Question
from SemiSegLib.install_plan import Plan
from SemiSegLib.installer import Installation
from SemiSegLib.job import Job
from SemiSegLib.process import connect
from SemiSegLib.settings import setting
from SemiSegLib.widgets import timer
from SemiSegLib.worker import Call, Worker, shared_worker

E = TypeVar("E", bound=Editor)

_RECOVERY_DELAY_MS = 700


def recovery_folder() -> Path:
    if named := os.environ.get("SEMISEG_RECOVERY_DIR"):
        return Path(named)
    return Path(qt.QStandardPaths.writableLocation(qt.QStandardPaths.AppLocalDataLocation), "SemiSeg", "recovery")


class Logic(Generic[E]):
    """Keeps the scene's studies of one task measured and protected, and runs one job at a time in the worker."""

    editor_type: type[E]
    _shared: ClassVar[dict[type, Any]] = {}

    @classmethod
    def shared(cls) -> Self:
        """The application's one instance."""
        if cls not in cls._shared:
            cls._shared[cls] = cls(shared_worker())
        return cls._shared[cls]  # type: ignore[no-any-return]

    def __init__(self, worker: Worker) -> None:
        self.worker, self.task = worker, self.editor_type.study_type.task
        self.job: Job | None = None  # the latest
        self.cuda_build: bool | None = None  # of the worker's torch, once it is warm
        self.recovery_problem = ""
        self.listeners: list[Callable[[], None]] = []
        self._origins: dict[Node, Origin] = {}
        self._update_timer = timer(0, self.update)
        self._recovery_timer = timer(_RECOVERY_DELAY_MS, self._protect)
        scene = slicer.mrmlScene
        self.workspace = Workspace(scene, self.editor_type, recovery_folder(), self.wake)
        self.workspace.borders = False  # until the panel shows
        scene.AddObserver(scene.StartCloseEvent, lambda *_: self.cancel())
        connect(slicer.app, "aboutToQuit()", self._quit)
        terminology = Path(semiseg.scene.__file__).with_name("terminology.json")
        slicer.modules.terminologies.logic().LoadTerminologyFromFile(str(terminology))
        self._update_timer.start()

    def source_nodes(self) -> list[Node]:
        """What is in the scene and could become a study."""
        raise NotImplementedError

    def image_from_node(self, node: Node) -> Any:
        raise NotImplementedError

    @property
    def busy(self) -> bool:
        return bool(self.job and self.job.running)

    @property
    def model(self) -> models.ModelChoice:
        return models.ModelChoice(self.task, setting(f"{self.task}_model"), setting("device"))

    def origin(self, node: Node) -> Origin:
        """Of a study's node."""
        return self._origins.setdefault(node, Origin())

    def open(self, title: str, call: Call) -> Job:
        """`call` reads in the worker. The job's result is the new study's editor, or the call's `Question`."""
        return self.submit(title, call, lambda answer: answer if isinstance(answer, Question) else self._add(answer))

    def _add(self, opened: Opened) -> E:
        editor = (
            self.workspace.add_result(opened.result, opened.drawn)
            if opened.result
            else self.workspace.add(opened.image)
        )
        editor.study.uncertainty = opened.uncertainty
        self._origins[editor.study.node] = opened.origin
        return editor

    def add_from_node(self, node: Node) -> E:
        """A study of a copy of one of the `source_nodes`."""
        editor = self.workspace.add(self.image_from_node(node))
        editor.study.node.SetNodeReferenceID("source", node.GetID())
        return editor

    def open_result(self, folder: str | Path, moved_to: Path | None = None) -> Job:
        """A case's folder from a batch run. `moved_to` is its input, if that is no longer where the run found it."""
        call = partial(files.open_result, task=self.task, folder=Path(folder).absolute(), moved_to=moved_to)
        return self.open("Reading", call)

    def segment(self, editor: E, *, replace_edits: bool = False) -> Job:
        """Run the model. Frames that are edited, even while it runs, are kept unless `replace_edits`."""

        def take(drawing: models.Drawing) -> E:
            self.workspace.update()
            if editor not in self.workspace.editors:
                raise SemiSegError(f"the {editor.study.noun} was removed from the scene while the model ran")
            editor.take_model_labels(drawing.labels, drawing.model, replace_edits=replace_edits, **drawing.run)
            if drawing.uncertainty is not None:
                editor.study.uncertainty = drawing.uncertainty
            if not editor.metrics["edited"]:
                editor.study.go_to(editor.metrics.get("ed_frame") or 0)
            return editor

        choice, filed = self.model, self.origin(editor.study.node).filed
        if filed and choice.model in ("", *BUNDLED[self.task]):  # a dataset knows which one it builds on
            choice = replace(choice, model=filed.bundled_model)
        return self.submit("Segmenting", partial(models.segment, choice=choice, image=editor.study.image()), take)

    def save_result(self, editor: E) -> Job:
        """Over the batch result that the study was opened from."""
        origin = self.origin(editor.study.node)
        if not origin.result_folder:
            raise SemiSegError("the study was not opened from a result; export it")

        def saved(answer: Origin, changes: int) -> None:
            origin.result_files, origin.saved_changes = answer.result_files, changes

        return self._write(editor, files.save_result, saved)

    def export(self, editor: E, folder: str | Path, formats: Sequence[str] = ()) -> Job:
        """Labels, metrics and report, into a new folder within `folder`. The job's result is that new folder."""
        name = self.origin(editor.study.node).name or editor.study.node.GetName()
        return self._write(editor, partial(files.export_result, folder=Path(folder, name).absolute(), formats=formats))

    def _write(self, editor: E, call: Callable[..., Any], then: Callable[[Any, int], None] = lambda *_: None) -> Job:
        """Unless `call` fails or has a question, the edits so far count as saved, and `then` gets their count."""
        self.update()
        study = editor.study
        if not (editor.metrics["model"] or editor.metrics["edited"]):
            raise SemiSegError(f"the {study.noun} has no contours yet; press Segment")
        origin, changes = replace(self.origin(study.node), filed=None), editor.changes

        def take(answer: Any) -> Any:
            if not isinstance(answer, Question):
                self.workspace.kept(editor, changes)
                then(answer, changes)
            return answer

        call = partial(call, result=study.result(), drawn=study.drawn(), origin=origin)
        return self.submit("Writing", call, take, cancellable=False)

    def warm_up(self, *, as_job: bool = False) -> Job:
        """Load the model and run it once, so that the next click need not wait. Only `as_job` makes the logic busy."""

        def take(cuda_build: bool) -> None:
            self.cuda_build = cuda_build

        call = partial(models.warm, choice=self.model)
        return (self.submit if as_job else self.submit_quietly)("Loading the model", call, take)

    def install(self, plan: Plan) -> Job:
        self._check_idle()
        self.worker.stop()  # Windows cannot replace a library that is loaded
        return self._follow(Installation(plan))

    def cancel(self) -> None:
        if self.job and self.job.running and self.job.cancellable:
            self.worker.cancel(self.job)

    def _check_idle(self) -> None:
        for logic in (self, *self._shared.values()):
            if logic.job and logic.job.running and (logic is self or isinstance(logic.job, Installation)):
                raise SemiSegError(f"{logic.job.title} is still under way")

    def submit(
        self, title: str, call: Call, take: Callable[[Any], Any] = lambda answer: answer, *, cancellable: bool = True
    ) -> Job:
        """`take` makes the job's result from what the call returns in the worker."""
        self._check_idle()
        job = self._follow(Job(title, cancellable=cancellable))
        self.worker.submit(job, call, take)
        return job

    def submit_quietly(self, title: str, call: Call, take: Callable[[Any], Any]) -> Job:
        """A job that leaves the logic free for the user's next one."""
        job = Job(title)
        job.listeners.append(self.announce)
        self.worker.submit(job, call, take)
        return job

    def _follow(self, job: Job) -> Job:
        self.job = job
        job.listeners.append(self.announce)
        self.announce()
        return job

    def wake(self) -> None:
        self._update_timer.start()

    def update(self) -> None:
        """Take in the edits made so far. It runs by itself whenever Slicer is idle after a change."""
        self.workspace.update()
        self._origins = {node: origin for node, origin in self._origins.items() if node and node.GetScene()}
        if not self._recovery_timer.active:
            self._recovery_timer.start()
        self.announce()

    def announce(self) -> None:
        for listener in list(self.listeners):
            listener()

    def _protect(self) -> None:
        before, self.recovery_problem = self.recovery_problem, ""
        try:
            self.workspace.protect()
        except OSError as error:
            self.recovery_problem = f"Edits are not protected against a crash ({explain(error)}). Save the scene."
        if before != self.recovery_problem:
            self.announce()

    def _quit(self) -> None:
        self.listeners.clear()
        self.worker.stop()
        self.workspace.release()
        if isinstance(self.job, Installation):
            self.job.finish_step()
