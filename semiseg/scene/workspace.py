"""All the studies of a scene, each with its editor and its recovery file."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import slicer
from vtkmodules.vtkCommonCore import vtkCommand

from semiseg.cardiac.measure import Reading
from semiseg.errors import SemiSegError, explain
from semiseg.imaging.cine import Cine
from semiseg.scene.editor import Editor
from semiseg.scene.images import Node
from semiseg.scene.metrics_nodes import show_problem
from semiseg.scene.observers import Observers
from semiseg.scene.recovery import read_recovery, recovery_files, write_recovery
from semiseg.scene.study import Study, study_nodes

_SEGMENT_EVENTS = (
    "SourceRepresentationModified",
    "SegmentAdded",
    "SegmentRemoved",
    "SegmentModified",
    "SegmentsOrderModified",
)


@dataclass
class _Entry:
    editor: Editor
    recovery: Path
    first_reading: Reading
    written_changes: int = 0


class Workspace:
    """`wake` is called on any event that may matter, also in the middle of a stroke. It should arrange for
    `update` to be called once control is back in the event loop."""

    def __init__(self, scene: Node, recovery_folder: Path, wake: Callable[[], None] = lambda: None) -> None:
        self.scene, self.recovery_folder, self._wake = scene, recovery_folder, wake
        self.problems: dict[Node, str] = {}  # the studies that cannot be measured, by their node
        self.borders = True  # off while another module edits, whose own undo would be taken for erasing
        self._entries: dict[Node, _Entry] = {}
        self._observers = Observers()
        self._observe(scene, [scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent])
        self._observers.add(scene, [scene.StartCloseEvent], self.release)

    def _observe(self, subject: Node, events: list[int]) -> None:
        self._observers.add(subject, events, self._stir)

    def _stir(self) -> None:
        self._wake()

    @property
    def editors(self) -> list[Editor]:
        return [entry.editor for node, entry in self._entries.items() if node not in self.problems]

    def add(self, cine: Cine) -> Editor:
        return self._enter(Study.create(self.scene, cine)).editor

    def _enter(self, study: Study) -> _Entry:
        recovery = self.recovery_folder / f"{study.cine_digest}-{uuid.uuid4().hex[:8]}.npz"
        self._entries[study.node] = _Entry(Editor(study), recovery, study.reading)
        return self._entries[study.node]

    def update(self) -> None:
        """Find new and removed studies, and settle each one's edits."""
        if self.scene.IsBatchProcessing():
            return
        nodes = study_nodes(self.scene)
        self._entries = {node: entry for node, entry in self._entries.items() if node in nodes}
        self.problems = {}
        self._observers.remove(lambda subject: subject is not self.scene and not subject.GetScene())
        for node in nodes:
            try:
                editor = (self._entries.get(node) or self._enter(Study(node))).editor
                study = editor.study
                if study.volume is None or study.segmentation is None:
                    study.part("browser").Modified()  # makes a deleted proxy anew
                    study.style_proxies()
                for subject in (node, study.part("browser"), study.part("segments")):
                    self._observe(subject, [vtkCommand.ModifiedEvent])
                self._observe(study.segmentation, [getattr(slicer.vtkSegmentation, name) for name in _SEGMENT_EVENTS])
                editor.settle(borders=self.borders)
            except SemiSegError as error:
                self.problems[node] = explain(error)
                self._entries.pop(node, None)
                show_problem(node.GetNodeReference("table"), node.GetNodeReference("curves"), self.problems[node])

    def protect(self) -> None:
        """Bring the recovery files up to date. A model's untouched result needs none."""
        for entry in self._entries.values():
            editor = entry.editor
            if editor.changes != entry.written_changes:
                if editor.metrics["edited"] or editor.can_undo or editor.study.reading != entry.first_reading:
                    write_recovery(entry.recovery, editor.state, editor.study.reading)
                else:
                    entry.recovery.unlink(missing_ok=True)
                entry.written_changes = editor.changes

    def release(self) -> None:
        """The scene is closing. The recovery files of what was saved go; the others stay, to be offered back."""
        try:
            self.protect()
            for entry in self._entries.values():
                segments = entry.editor.study.node.GetNodeReference("segments")
                # Slicer sends no event for a save, and marks every node as modified again after writing an .mrb.
                storage = segments and segments.GetStorageNode()
                if storage and storage.GetStoredTime() > entry.editor.changed_at:
                    entry.recovery.unlink(missing_ok=True)
        finally:
            self._entries = {}

    def recoverable(self, editor: Editor | None = None) -> list[Path]:
        """The files that no open study is writing: all of them, or those of one study's cine. The newest first."""
        own = [entry.recovery for entry in self._entries.values()]
        digest = editor.study.cine_digest if editor else ""
        return [path for path in recovery_files(self.recovery_folder, digest) if path not in own]

    def recover(self, editor: Editor, path: Path) -> None:
        """Put a file's edits into a study, as a step that can be undone."""
        if path not in self.recoverable(editor):
            raise SemiSegError("those edits belong to another cine")
        state, reading = read_recovery(path)
        with editor.step():
            editor.put(state)
            editor.study.reading = reading
        self.protect()
        path.unlink()
