"""What editing a cine adds: borders that follow each other, phases, gaps and surfaces."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from semiseg.cardiac.borders import follow_borders
from semiseg.cardiac.curves import ACCEPTABLE_CODES, volume_curves
from semiseg.cardiac.labels import STRUCTURES
from semiseg.cardiac.phases import Phases, misplaced_phases
from semiseg.errors import SemiSegError
from semiseg.faults import Metrics
from semiseg.scene.cardiac.study import CardiacStudy
from semiseg.scene.editor import Editor
from semiseg.scene.images import Node
from semiseg.scene.segments import without_slice
from semiseg.scene.snapshot import SURFACE
from semiseg.scene.study import UNKNOWN
from semiseg.structure import Structure


def _gaps(metrics: Metrics) -> set[str]:
    return {warning for warning in metrics["warnings"] if warning.startswith(ACCEPTABLE_CODES)}


class CardiacEditor(Editor):
    study_type = CardiacStudy
    study: CardiacStudy

    def __init__(self, study: CardiacStudy) -> None:
        super().__init__(study)
        self.seen_frames: set[int] = set()  # those that a panel has shown standing still, as they are now

    def watched(self) -> dict[Node, list[int]]:
        return {self.study.part(role): [] for role in ("browser", "segments")}

    def repair(self) -> None:
        study = self.study
        browser, segments = study.part("browser"), study.part("segments")
        if not all(browser.IsSynchronizedSequenceNode(study.part(role), True) for role in ("images", "segments")):
            raise SemiSegError(f"a sequence was taken out of {browser.GetName()}; put it back in the Sequences module")
        if not (browser.GetSaveChanges(segments) and browser.GetPlayback(segments)):
            # Turned off in the Sequences module, which drops edits and has by now overwritten a frame.
            browser.SetPlayback(segments, True)
            browser.SetSaveChanges(segments, True)
            self.revert()
        if study.volume is None or study.segmentation is None:
            browser.Modified()  # makes a deleted proxy anew
            study.style_proxies()

    def stop_playback(self) -> None:
        self.study.part("browser").SetPlaybackActive(False)

    def settle(self, *, borders: bool = True) -> None:
        study = self.study
        for frame in self._differing(self._read_state()) if borders else ():
            (before, _), (after, faults) = map(study.labels_of, (self.state.frames[frame], study.snapshot(frame)))
            # Labels cannot hold an overlap or a deletion, so writing them back would hide one.
            if not any(fault.voids for fault in faults):
                moved = follow_borders(before, after)
                if not np.array_equal(moved, after):
                    study.set_frame_labels(frame, moved)
        super().settle()

    def _stepped(self) -> None:
        self.stop_playback()
        self.seen_frames -= {*self._differing(self._read_state())}
        reading = self.study.reading
        if reading.accept_gaps and reading == self._reading and _gaps(self.study.metrics()) - _gaps(self.metrics):
            self.study.reading = replace(reading, accept_gaps=False)  # what was accepted was another gap

    def clear_slice(self, index: int, structures: Sequence[Structure] = STRUCTURES) -> None:
        """Remove structures from one slice of the current frame."""
        with self.step():
            frame, keys = self.study.frame, [structure.key for structure in structures]
            self.study.restore(frame, without_slice(self.study.snapshot(frame), keys, index, self.study.affine))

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

    def frames_to_approve(self) -> list[int]:
        """The measured phases and the frames that a person is known to have corrected. The rest are the model's."""
        phases = {self.metrics[f"{side}{phase}_frame"] for side in ("", "rv_") for phase in ("ed", "es")}
        corrected = {frame for frame in self.edited_frames if self.study.model["digests"][frame] != UNKNOWN}
        return sorted((phases - {None}) | corrected) or [self.study.frame]

    def make_a_surface(self) -> bool:
        """Give one frame, the current one first, its 3D surfaces. False once all have them."""
        count, current = self.study.shape[0], self.study.frame
        for frame in ((current + step) % count for step in range(count)):
            segments = self.study.segments_of(frame)
            if segments.GetNumberOfSegments() and not segments.ContainsRepresentation(SURFACE):
                return bool(segments.CreateRepresentation(SURFACE))
        return False
