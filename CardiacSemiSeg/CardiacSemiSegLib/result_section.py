"""The headline numbers, the warnings, the frames and the phases."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import qt
import vtk

from semiseg.cardiac.curves import ACCEPTABLE_CODES
from semiseg.errors import SemiSegError
from semiseg.faults import warning_codes, warning_texts
from semiseg.imaging.geometry import Array
from semiseg.report.table import headline
from semiseg.scene.cardiac.editor import CardiacEditor
from semiseg.scene.cardiac.views import go_to_slice, shown_slice
from semiseg.scene.observers import Observers
from SemiSegLib.process import connect
from SemiSegLib.views import slice_node
from SemiSegLib.widgets import (
    button,
    column,
    label,
    menu_button,
    notice,
    number_field,
    row,
    shortcut,
    show_number,
    show_text,
)

if TYPE_CHECKING:
    from CardiacSemiSegLib.panel import CardiacPanel

_FIELDS = {"height_cm": "Height (cm)", "weight_kg": "Weight (kg)", "heart_rate_bpm": "Heart rate (/min)"}
_PHASES = {"ed_frame": "ED", "es_frame": "ES", "rv_ed_frame": "RV's own ED", "rv_es_frame": "RV's own ES"}
_SHOWN_WARNINGS = 4


class ResultSection:
    def __init__(self, panel: "CardiacPanel") -> None:
        self._panel, run = panel, panel.run
        self._shown: tuple[CardiacEditor, int] | None = None
        self._observers = Observers()
        self.headline = label(style="font-size: 15px; font-weight: bold")
        self.warnings = notice("#ffe9a8")
        self.move_phases = button("", "Use the extremes of the curve", run, self._move_phases)
        self.accept_gaps = qt.QCheckBox("Measure these contours as they are")
        connect(self.accept_gaps, "clicked(bool)", lambda on: run(lambda: self._editor.set_reading(accept_gaps=on)))

        self.play = button("Play", "Play or pause the heartbeat", run, self._toggle_playback)
        self.slider = qt.QSlider(qt.Qt.Horizontal)
        self.slider.pageStep = 1
        connect(self.slider, "valueChanged(int)", lambda frame: run(lambda: self._go_to(frame)))
        connect(self.slider, "sliderReleased()", panel.logic.wake)
        self.frame, self.edited = label(), label()
        self.go_to = {
            key: button(f"Go to {_PHASES[key]}", tip, run, lambda key=key: self._go_to(self._editor.metrics[key]))  # type: ignore[misc]
            for key, tip in (("ed_frame", "End-diastole"), ("es_frame", "End-systole"))
        }
        setters: dict[str, Callable[[], object]] = {
            f"This frame is {'the ' * key.startswith('rv')}{title}": lambda key=key: self._set_phase(key)  # type: ignore[misc]
            for key, title in _PHASES.items()
        }
        setters["Use the model's phases"] = lambda: self._editor.set_phases(**dict.fromkeys(_PHASES))
        self.set_phase = menu_button("Set phase", "Choose the frames that are measured", run, setters)
        self.reset_views = button("Reset views", "Back to the short axis", run, panel.reset_views)
        self.fields = {
            name: number_field(run, title, partial(self._set_subject, name)) for name, title in _FIELDS.items()
        }
        self.doubt = button("Least certain slice", "Press again for the next one (U)", run, self._go_to_doubt)
        self._doubt_key = shortcut("U", self.doubt, self.doubt.click)
        self._last_doubt: tuple[int, int] | None = None
        self.widget = column(
            self.headline,
            *(self.warnings, self.move_phases, self.accept_gaps),
            row(*(column(label(_FIELDS[name]), field) for name, field in self.fields.items())),
            row(self.play, self.slider),
            row(self.frame, self.edited),
            row(*self.go_to.values(), self.set_phase, self.reset_views),
            self.doubt,
        )

    @property
    def _editor(self) -> CardiacEditor:
        return self._panel.require_editor()

    def _set_subject(self, name: str, value: float | None) -> None:
        self._editor.set_reading(subject=replace(self._editor.study.reading.subject, **{name: value}))

    def _go_to_doubt(self) -> None:
        """Each press goes to the next least certain slice of the frames that would be approved."""
        editor, scores = self._editor, self._slice_scores(self._editor)
        assert scores is not None
        places = [(frame, index) for frame in editor.frames_to_approve() for index in range(scores.shape[1])]
        places.sort(key=lambda place: -scores[place])
        here = self._last_doubt if self._last_doubt in places else None
        self._last_doubt = frame, index = places[(places.index(here) + 1) % len(places) if here else 0]
        self._go_to(frame)
        go_to_slice(slice_node(), editor.study, index)

    def _slice_scores(self, editor: CardiacEditor) -> Array | None:
        filed = self._panel.logic.origin(editor.study.node).filed
        return filed.slice_scores if filed else None

    def _toggle_playback(self) -> None:
        browser = self._editor.study.part("browser")
        browser.SetPlaybackActive(not browser.GetPlaybackActive())

    def _go_to(self, frame: int) -> None:
        self._panel.stop_playback()
        self._editor.study.go_to(frame)

    def _set_phase(self, key: str) -> None:
        self._panel.stop_playback()
        self._editor.set_phases(**{key: self._editor.study.frame})

    def _move_phases(self) -> None:
        self._editor.set_phases(**self._editor.better_phases())

    def show(self, editor: CardiacEditor) -> None:
        study = editor.study
        frame, count = study.frame, study.shape[0]
        self._observers.add(slice_node(), [vtk.vtkCommand.ModifiedEvent], self._show_place)
        self._show_place()
        self.play.text = "Pause" if study.part("browser").GetPlaybackActive() else "Play"
        self.play.enabled = self.slider.enabled = count > 1
        self.slider.blockSignals(True)
        self.slider.maximum, self.slider.value = count - 1, frame
        self.slider.blockSignals(False)
        if not (study.part("browser").GetPlaybackActive() or self.slider.sliderDown):
            editor.seen_frames.add(frame)
        same_study, subject = bool(self._shown and self._shown[0] is editor), study.reading.subject
        for name, field in self.fields.items():
            show_number(field, getattr(subject, name), same_study=same_study)
        self._last_doubt = self._last_doubt if same_study else None
        self.doubt.visible = self._slice_scores(editor) is not None
        if self._shown != (editor, editor.changes):  # not at each frame of playback
            self._shown = editor, editor.changes
            self._show_metrics(editor)

    def _show_place(self) -> None:
        """The frame and the slice, by the numbers that the warnings use."""
        if editor := self._panel.editor:
            with suppress(SemiSegError):  # a view off the stack has no slice
                frame = editor.study.frame
                marks = [_PHASES[key] for key in self.go_to if editor.metrics[key] == frame]
                marks += ["edited"] if frame in editor.edited_frames else []
                self.frame.text = f"Frame {frame}" + (f" ({', '.join(marks)})" if marks else "")
                self.frame.text += f", slice {shown_slice(slice_node(), editor.study) + 1} of {editor.study.shape[1]}"

    def _show_metrics(self, editor: CardiacEditor) -> None:
        metrics, reading, edited = editor.metrics, editor.study.reading, editor.edited_frames
        started = bool(metrics["model"] or edited)
        show_text(self.headline, headline(metrics) if started else "")
        self.edited.text = f"Edited: frame{'s' * (len(edited) > 1)} {', '.join(map(str, edited))}" if edited else ""
        for key, go_to in self.go_to.items():
            go_to.enabled = metrics[key] is not None
        texts = warning_texts(metrics) if started else []
        more = [f"...and {len(texts) - _SHOWN_WARNINGS} more in the table."] * (len(texts) > _SHOWN_WARNINGS)
        show_text(self.warnings, "\n".join(texts[:_SHOWN_WARNINGS] + more))
        moves = [f"{_PHASES[key]} to frame {frame}" for key, frame in editor.better_phases().items()]
        show_text(self.move_phases, f"Move {' and '.join(moves)}" if moves else "")
        self.accept_gaps.checked = reading.accept_gaps
        self.accept_gaps.visible = reading.accept_gaps or bool({*ACCEPTABLE_CODES} & {*warning_codes(metrics)})
