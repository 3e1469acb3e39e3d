"""Following a study's edits, whatever tool makes them: borders, an undo history over all frames, live metrics."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from vtkmodules.vtkCommonCore import vtkTimeStamp

from semiseg.cardiac.borders import follow_borders
from semiseg.cardiac.curves import ACCEPTABLE_CODES, volume_curves
from semiseg.cardiac.labels import STRUCTURES, Structure
from semiseg.cardiac.measure import Metrics
from semiseg.cardiac.phases import Phases, misplaced_phases
from semiseg.imaging.geometry import Array
from semiseg.scene.segments import labels_of, without_slice
from semiseg.scene.snapshot import SURFACE, Snapshot
from semiseg.scene.study import Study

UNDO_STEPS = 100


@dataclass(frozen=True)
class State:
    """All that undo restores. States share the snapshots of the frames in which they agree."""

    frames: list[Snapshot]
    model: dict[str, Any]


def _gaps(metrics: Metrics) -> set[str]:
    return {warning for warning in metrics["warnings"] if warning.startswith(ACCEPTABLE_CODES)}


class Editor:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.state = self._read_state()
        self.metrics: Metrics = study.refresh()
        self.edited_frames = study.edited_frames()
        self.changes = 0  # counts every change of the segments or the reading
        self.changed_at = vtkTimeStamp()  # the last of them, on the clock of Slicer's storage nodes
        self.changed_time = 0.0  # and on the clock of files
        self._reading = study.reading
        self._past: deque[State] = deque(maxlen=UNDO_STEPS)
        self._future: list[State] = []

    def _read_state(self) -> State:
        return State([self.study.snapshot(frame) for frame in range(self.study.shape[0])], self.study.model)

    def _differing(self, state: State) -> list[int]:
        pairs = zip(state.frames, self.state.frames, strict=True)
        return [frame for frame, (a, b) in enumerate(pairs) if a is not b and not a.same_as(b)]

    def settle(self, *, borders: bool = True) -> None:
        """Take in what changed since the last call as one step. Call it when a stroke has ended."""
        for frame in self._differing(self._read_state()) if borders else ():
            grid = self.study.shape[1:], self.study.geometry.affine
            (before, _), (after, faults) = (
                labels_of(s, *grid) for s in (self.state.frames[frame], self.study.snapshot(frame))
            )
            # Labels cannot hold an overlap or a deletion, so writing them back would hide one.
            if not any(fault.voids for fault in faults) and not np.array_equal(
                moved := follow_borders(before, after), after
            ):
                self.study.set_frame_labels(frame, moved)
        self._take(record=True)

    def _take(self, *, record: bool) -> None:
        state, reading = self._read_state(), self.study.reading
        stepped = bool(self._differing(state)) or state.model != self.state.model
        if stepped:
            self.study.part("browser").SetPlaybackActive(False)
            self.study.part("segments").StorableModified()  # during playback Slicer does not note it
        if stepped and record:
            self._past.append(self.state)
            self._future.clear()
        self.state = state
        if (
            stepped
            and reading.accept_gaps
            and reading == self._reading
            and _gaps(self.study.metrics()) - _gaps(self.metrics)
        ):
            self.study.reading = reading = replace(reading, accept_gaps=False)  # what was accepted was another gap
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
            self.study.frame = frames[0]
        for frame in frames:
            self.study.restore(frame, state.frames[frame])
        self.study.model = state.model

    def revert(self) -> None:
        """Drop whatever changed since the last `settle`."""
        for frame in self._differing(self._read_state()):
            self.study.restore(frame, self.state.frames[frame])

    def take_model_labels(self, labels: Array, model: str, *, replace_edits: bool = False) -> None:
        self.settle()
        # Undo must not run past the first result into an empty cine.
        with self.step(record=bool(self._past or self.study.model["identity"])):
            self.study.set_model_labels(labels, model, replace_edits=replace_edits)

    def clear_slice(self, index: int, structures: Sequence[Structure] = STRUCTURES) -> None:
        """Remove structures from one slice of the current frame."""
        with self.step():
            frame, keys = self.study.frame, [structure.key for structure in structures]
            self.study.restore(
                frame, without_slice(self.study.snapshot(frame), keys, index, self.study.geometry.affine)
            )

    def set_reading(self, **values: Any) -> None:
        """Any of `Reading`'s fields."""
        with self.step():
            self.study.reading = replace(self.study.reading, **values)

    def set_phases(self, **frames: int | None) -> None:
        """Any of `Phases`' fields. None leaves a phase to the curve again."""
        phases = replace(self.study.reading.phases, **frames)
        phases.check(self.study.shape[0])
        self.set_reading(phases=phases)

    def better_phases(self) -> dict[str, int]:
        """For `set_phases`: where the curve's extremes are, if the phases now lie clearly off them."""
        curves = volume_curves(self.study.summaries(), self.study.geometry, accept_gaps=self._reading.accept_gaps)
        phases = Phases(ed_frame=self.metrics["ed_frame"], es_frame=self.metrics["es_frame"])
        return {f"{name.lower()}_frame": better for name, _, _, better in misplaced_phases(curves, phases)}

    def make_a_surface(self) -> bool:
        """Give one frame, the current one first, its 3D surfaces. False once all have them."""
        count, current = self.study.shape[0], self.study.frame
        for frame in ((current + step) % count for step in range(count)):
            segments = self.study.segments_of(frame)
            if segments.GetNumberOfSegments() and not segments.ContainsRepresentation(SURFACE):
                return bool(segments.CreateRepresentation(SURFACE))
        return False
