"""Following a study's edits, whatever tool makes them: an undo history over all frames, and live metrics."""

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from vtkmodules.vtkCommonCore import vtkTimeStamp

from semiseg.imaging.geometry import Array
from semiseg.scene.images import Node
from semiseg.scene.snapshot import Snapshot
from semiseg.scene.study import Study

UNDO_STEPS = 100
_UNDO_VOXELS = 1_200_000_000  # of all steps, so that a huge photograph gets fewer


@dataclass(frozen=True)
class State:
    """All that undo restores. States share the snapshots of the frames in which they agree."""

    frames: list[Snapshot]
    model: dict[str, Any]


class Editor:
    study_type: ClassVar[type[Study]]

    def __init__(self, study: Study) -> None:
        self.study = study
        self.state = self._read_state()
        self.metrics: dict[str, Any] = study.refresh()
        self.edited_frames = study.edited_frames()
        self.changes = 0  # counts every change of the segments or the reading
        self.changed_at = vtkTimeStamp()  # the last of them, on the clock of Slicer's storage nodes
        self.changed_time = 0.0  # and on the clock of files
        self._reading = study.reading
        self._past: deque[State] = deque(maxlen=min(UNDO_STEPS, _UNDO_VOXELS // math.prod(study.shape[1:])))
        self._future: list[State] = []

    def _read_state(self) -> State:
        return State([self.study.snapshot(frame) for frame in range(self.study.shape[0])], self.study.model)

    def _differing(self, state: State) -> list[int]:
        pairs = zip(state.frames, self.state.frames, strict=True)
        return [frame for frame, (a, b) in enumerate(pairs) if a is not b and not a.same_as(b)]

    def watched(self) -> dict[Node, list[int]]:
        """The nodes whose changes can matter, besides the study's own, with their events other than Modified."""
        return {}

    def repair(self) -> None:
        """Undo what other modules did to the study's nodes, or raise if that cannot be done."""

    def stop_playback(self) -> None:
        """If there is any."""

    def _stepped(self) -> None:
        """The segments changed, and are about to be measured."""

    def settle(self, *, borders: bool = True) -> None:
        """Take in what changed since the last call as one step. Call it when a stroke has ended.

        With `borders`, a structure takes over what its neighbour lost, where the task has such a rule.
        """
        self._take(record=True)

    def _take(self, *, record: bool) -> None:
        state = self._read_state()
        stepped = bool(self._differing(state)) or state.model != self.state.model
        if stepped:
            self._stepped()
            self.study.part("segments").StorableModified()  # during playback Slicer does not note it
        if stepped and record:
            self._past.append(self.state)
            self._future.clear()
        self.state, reading = state, self.study.reading
        if stepped or reading != self._reading:
            self._reading, self.metrics = reading, self.study.refresh()
            self.edited_frames = self.study.edited_frames()
            self.changes += 1
            self.changed_at.Modified()
            self.changed_time = time.time()

    @contextmanager
    def step(self, *, record: bool = True) -> Iterator[None]:
        """What the block changes is one step of the history, and is taken as it is, with no border moved."""
        self.settle()
        try:
            yield
        finally:
            self._take(record=record)

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def undo(self) -> None:
        self._travel(self._past, self._future)

    def redo(self) -> None:
        self._travel(self._future, self._past)

    def _travel(self, source: deque[State] | list[State], target: deque[State] | list[State]) -> None:
        with self.step(record=False):
            if source:
                target.append(self.state)
                self.put(source.pop())

    def put(self, state: State) -> None:
        """Within a `step`. It goes to the frame that changes, so that no change is unseen."""
        frames = self._differing(state)
        if frames and self.study.frame not in frames:
            self.study.go_to(frames[0])
        for frame in frames:
            self.study.restore(frame, state.frames[frame])
        self.study.model = state.model

    def revert(self) -> None:
        """Drop whatever changed since the last `settle`."""
        for frame in self._differing(self._read_state()):
            self.study.restore(frame, self.state.frames[frame])

    def take_model_labels(self, labels: Array, model: str, *, replace_edits: bool = False, **run: str) -> None:
        self.settle()
        # Undo must not run past the first result into an empty study.
        with self.step(record=bool(self._past or self.study.model["identity"])):
            self.study.set_model_labels(labels, model, replace_edits=replace_edits, **run)

    def set_reading(self, **values: Any) -> None:
        """Any field of the task's `Reading`."""
        with self.step():
            self.study.reading = replace(self.study.reading, **values)
