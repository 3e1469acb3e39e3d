"""A scene's studies of one task, each with its editor and its recovery file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import slicer
from vtkmodules.vtkCommonCore import vtkCommand

from semiseg.errors import SemiSegError, explain
from semiseg.imaging.geometry import Array
from semiseg.scene.editor import Editor
from semiseg.scene.images import Node
from semiseg.scene.import_guard import ImportGuard
from semiseg.scene.observers import Observers
from semiseg.scene.recovery import recovery_files
from semiseg.scene.safeguard import Safeguard
from semiseg.scene.study import Study, study_nodes
from semiseg.scene.table import show_problem

_SEGMENT_EVENTS = (
    "SourceRepresentationModified",
    "SegmentAdded",
    "SegmentRemoved",
    "SegmentModified",
    "SegmentsOrderModified",
)


E = TypeVar("E", bound=Editor)


class Workspace(Generic[E]):
    """`wake` is called on any event that may matter, also in the middle of a stroke. It should arrange for
    `update` to be called once control is back in the event loop."""

    def __init__(
        self, scene: Node, editor_type: type[E], recovery_folder: Path, wake: Callable[[], None] = lambda: None
    ) -> None:
        self.scene, self.recovery_folder, self._wake = scene, recovery_folder, wake
        self._editor_type, self.study_type = editor_type, editor_type.study_type
        self.problems: dict[Node, str] = {}  # the studies that cannot be measured, by their node
        self.borders = True  # off while another module edits, whose own undo would be taken for erasing
        self._entries: dict[Node, Safeguard] = {}
        self._observers, self._guard = Observers(), ImportGuard(scene)
        self._observe(scene, [scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent])
        self._observers.add(scene, [scene.StartCloseEvent], self.release)

    def _observe(self, subject: Node, events: list[int]) -> None:
        self._observers.add(subject, events, self._stir)

    def _stir(self) -> None:
        self._wake()

    @property
    def editors(self) -> list[E]:
        return [cast(E, entry.editor) for node, entry in self._entries.items() if node not in self.problems]

    def add(self, image: Any) -> E:
        """A study of a cine or a photograph, with empty segments."""
        return cast(E, self._enter(self.study_type.create(self.scene, image)).editor)

    def add_result(self, result: Any, drawn: Array | None = None) -> E:
        """A study of a stored result. `drawn` is the model's labels, if the result was edited since."""
        study = self.study_type.create(self.scene, self.study_type.image_of(result))
        study.take_result(result, drawn)
        return cast(E, self._enter(study).editor)

    def remove(self, editor: Editor) -> None:
        """Take a study out of the scene. Unsaved edits stay in its recovery file."""
        self._entries[editor.study.node].protect()
        del self._entries[editor.study.node]
        editor.study.remove()

    def unsaved(self, editor: Editor) -> bool:
        return self._entries[editor.study.node].unsaved

    def kept(self, editor: Editor, changes: int) -> None:
        """The study, as it was after that many of the editor's `changes`, is stored outside the scene."""
        if entry := self._entries.get(editor.study.node):
            entry.kept(changes)

    def _enter(self, study: Study) -> Safeguard:
        entry = self._entries[study.node] = Safeguard(self._editor_type(study), self._own_folder)
        for path in self.recoverable(entry.editor):
            if entry.already_has(path):  # it was saved after all
                path.unlink(missing_ok=True)
        return entry

    def update(self) -> None:
        """Find new and removed studies, and settle each one's edits."""
        if self.scene.IsBatchProcessing():
            return
        nodes = study_nodes(self.scene, self.study_type.task)
        self._entries = {node: entry for node, entry in self._entries.items() if node in nodes}
        before, self.problems = self.problems, {}
        self._observers.remove(lambda subject: subject is not self.scene and not subject.GetScene())
        for node in nodes:
            try:
                editor = (self._entries.get(node) or self._enter(self.study_type(node))).editor
                self._follow(editor)
                if node in before:
                    editor.study.refresh()
            except Exception as error:  # one broken study must not leave the others' numbers stale
                self.problems[node] = explain(error)
                show_problem(node.GetNodeReference("table"), node.GetNodeReference("curves"), self.problems[node])

    def _follow(self, editor: Editor) -> None:
        study = editor.study
        self._observe(study.node, [vtkCommand.ModifiedEvent])
        for subject, events in editor.watched().items():
            self._observe(subject, [vtkCommand.ModifiedEvent, *events])
        editor.repair()
        self._observe(study.segmentation, [getattr(slicer.vtkSegmentation, name) for name in _SEGMENT_EVENTS])
        editor.settle(borders=self.borders)

    @property
    def _own_folder(self) -> Path:
        return self.recovery_folder / self.study_type.task

    def protect(self) -> None:
        """Bring the recovery files up to date."""
        for entry in self._entries.values():
            entry.protect()

    def release(self) -> None:
        """The scene is closing. The recovery files of what was saved go; the others stay, to be offered back."""
        try:
            self.protect()
        finally:
            self._entries = {}

    def recoverable(self, editor: Editor | None = None) -> list[Path]:
        """The files that no open study is writing: all of them, or those of one study's image. The newest first."""
        own = [entry.path for entry in self._entries.values()]
        digest = editor.study.digest if editor else ""
        return [path for path in recovery_files(self._own_folder, digest) if path not in own]

    def recover(self, editor: Editor, path: Path) -> None:
        """Put a file's edits into a study, as a step that can be undone."""
        if path not in self.recoverable(editor):
            raise SemiSegError(f"those edits belong to another {editor.study.noun}")
        self._entries[editor.study.node].take_over(path)
