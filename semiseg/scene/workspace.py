"""All the studies of a scene, each with its editor and its recovery file."""

from collections.abc import Callable
from pathlib import Path

import slicer
from vtkmodules.vtkCommonCore import vtkCommand

from semiseg.errors import SemiSegError, explain
from semiseg.imaging.cine import Cine
from semiseg.scene.editor import Editor
from semiseg.scene.images import Node
from semiseg.scene.import_guard import ImportGuard
from semiseg.scene.metrics_nodes import show_problem
from semiseg.scene.observers import Observers
from semiseg.scene.recovery import recovery_files
from semiseg.scene.safeguard import Safeguard
from semiseg.scene.study import Study, study_nodes

_SEGMENT_EVENTS = (
    "SourceRepresentationModified",
    "SegmentAdded",
    "SegmentRemoved",
    "SegmentModified",
    "SegmentsOrderModified",
)


class Workspace:
    """`wake` is called on any event that may matter, also in the middle of a stroke. It should arrange for
    `update` to be called once control is back in the event loop."""

    def __init__(self, scene: Node, recovery_folder: Path, wake: Callable[[], None] = lambda: None) -> None:
        self.scene, self.recovery_folder, self._wake = scene, recovery_folder, wake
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
    def editors(self) -> list[Editor]:
        return [entry.editor for node, entry in self._entries.items() if node not in self.problems]

    def add(self, cine: Cine) -> Editor:
        return self._enter(Study.create(self.scene, cine)).editor

    def _enter(self, study: Study) -> Safeguard:
        entry = self._entries[study.node] = Safeguard(Editor(study), self.recovery_folder)
        for path in self.recoverable(entry.editor):
            if entry.already_has(path):  # it was saved after all
                path.unlink(missing_ok=True)
        return entry

    def update(self) -> None:
        """Find new and removed studies, and settle each one's edits."""
        if self.scene.IsBatchProcessing():
            return
        nodes = study_nodes(self.scene)
        self._entries = {node: entry for node, entry in self._entries.items() if node in nodes}
        before, self.problems = self.problems, {}
        self._observers.remove(lambda subject: subject is not self.scene and not subject.GetScene())
        for node in nodes:
            try:
                editor = (self._entries.get(node) or self._enter(Study(node))).editor
                self._follow(editor)
                if node in before:
                    editor.study.refresh()
            except Exception as error:  # one broken study must not leave the others' numbers stale
                self.problems[node] = explain(error)
                show_problem(node.GetNodeReference("table"), node.GetNodeReference("curves"), self.problems[node])

    def _follow(self, editor: Editor) -> None:
        study = editor.study
        browser, segments = study.part("browser"), study.part("segments")
        for subject in (study.node, browser, segments):
            self._observe(subject, [vtkCommand.ModifiedEvent])
        if not all(browser.IsSynchronizedSequenceNode(study.part(role), True) for role in ("images", "segments")):
            raise SemiSegError(f"a sequence was taken out of {browser.GetName()}; put it back in the Sequences module")
        if not (browser.GetSaveChanges(segments) and browser.GetPlayback(segments)):
            # Turned off in the Sequences module, which drops edits and has by now overwritten a frame.
            browser.SetPlayback(segments, True)
            browser.SetSaveChanges(segments, True)
            editor.revert()
        if study.volume is None or study.segmentation is None:
            browser.Modified()  # makes a deleted proxy anew
            study.style_proxies()
        self._observe(study.segmentation, [getattr(slicer.vtkSegmentation, name) for name in _SEGMENT_EVENTS])
        editor.settle(borders=self.borders)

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
        """The files that no open study is writing: all of them, or those of one study's cine. The newest first."""
        own = [entry.path for entry in self._entries.values()]
        digest = editor.study.cine_digest if editor else ""
        return [path for path in recovery_files(self.recovery_folder, digest) if path not in own]

    def recover(self, editor: Editor, path: Path) -> None:
        """Put a file's edits into a study, as a step that can be undone."""
        if path not in self.recoverable(editor):
            raise SemiSegError("those edits belong to another cine")
        self._entries[editor.study.node].take_over(path)
