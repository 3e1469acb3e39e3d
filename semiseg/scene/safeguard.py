"""When a study needs a recovery file, and when it no longer does."""

import time
import uuid
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.scene.editor import Editor
from semiseg.scene.recovery import read_recovery, write_recovery


class Safeguard:
    def __init__(self, editor: Editor, folder: Path) -> None:
        self.editor = editor
        self.path = folder / f"{editor.study.digest}-{uuid.uuid4().hex[:8]}.npz"
        self._first_reading = editor.study.reading
        self._written_changes = self._kept_changes = 0

    @property
    def unsaved(self) -> bool:
        """Whether there is work that would be lost with the study. A model's untouched result is no work."""
        editor = self.editor
        worked = editor.metrics["edited"] or editor.can_undo or editor.study.reading != self._first_reading
        return bool(worked) and editor.changes != self._kept_changes and not self._saved()

    def kept(self, changes: int) -> None:
        """The study, as it was after that many changes, is now stored somewhere other than in a scene file."""
        self._kept_changes = changes
        self.protect()

    def protect(self) -> None:
        """Write the file if there is unsaved work, and remove it if not."""
        editor = self.editor
        if not self.unsaved:
            self.path.unlink(missing_ok=True)
        elif editor.changes != self._written_changes or not self.path.exists():
            write_recovery(self.path, editor.state, editor.study.reading, editor.study.get("drawn"))
            self._written_changes = editor.changes

    def _saved(self) -> bool:
        """Slicer sends no event for a save, and marks all nodes as modified again after writing an .mrb."""
        node = self.editor.study.node
        segments = node.GetNodeReference("segments")
        storage = segments and segments.GetStorageNode()
        if not (storage and node.GetScene() and storage.GetStoredTime() > self.editor.changed_at):
            return False
        # The segments are stored before the scene's own file is, which can still fail or be left out.
        scene_file = Path(node.GetScene().GetURL())
        if (
            not scene_file.is_file()
            or not self.editor.changed_time - 0.05 <= scene_file.stat().st_mtime <= time.time() + 5
        ):
            return False
        return scene_file.suffix.lower() != ".mrb" or zipfile.is_zipfile(scene_file)

    def already_has(self, path: Path) -> bool:
        """Whether the study holds all that a recovery file does."""
        study = self.editor.study
        try:
            state, reading, _ = read_recovery(path)
        except SemiSegError:
            return False  # the user is told on trying to restore it
        frames = map(study.labels_of, state.frames)
        return study.reading_from(reading) == study.reading and all(
            not faults and np.array_equal(labels, study.frame_labels(frame))
            for frame, (labels, faults) in enumerate(frames)
        )

    def take_over(self, path: Path) -> None:
        """Restore a file's segments as a step that can be undone. Values entered since opening the study stay."""
        state, stored, drawn = read_recovery(path)
        self.editor.study.set("drawn", self.editor.study.get("drawn") | drawn)
        reading = self.editor.study.reading_from(stored)
        with self.editor.step():
            self.editor.put(state)
            self.editor.study.reading = _with_changes(reading, self._first_reading, self.editor.study.reading)
        self.protect()
        path.unlink(missing_ok=True)


def _with_changes(base: Any, before: Any, after: Any) -> Any:
    """`base` with what differs between `before` and `after`, field by field through nested dataclasses."""
    if not hasattr(base, "__dataclass_fields__"):
        return base if before == after else after
    return replace(
        base,
        **{
            name: _with_changes(value, getattr(before, name), getattr(after, name))
            for name, value in vars(base).items()
        },
    )
