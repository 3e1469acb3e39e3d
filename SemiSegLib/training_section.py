"""Retraining on the dataset, and the choice of the model that segments. Other long commands run here too."""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt

from semiseg.errors import SemiSegError, printable
from semiseg.models.card import BUNDLED
from semiseg.worker.command import command
from semiseg_training.watch import Watch
from SemiSegLib.job import Job
from SemiSegLib.settings import set_setting, setting
from SemiSegLib.widgets import button, caption, column, label, number_field, row, section, show_text, timer
from SemiSegLib.worker import Worker

if TYPE_CHECKING:
    from SemiSegLib.panel import Panel

_POLL_MS = 1000
_DEFAULT_MINUTES = 5.0
_TRAINING = "Training"
_SHOWN_FAILURES = 5


class TrainingSection:
    """The last run is a setting, so it can be resumed or adopted after Slicer restarts."""

    def __init__(self, panel: "Panel[Any]") -> None:
        self._panel, run, task = panel, panel.run, panel.logic.task
        self._model, self._previous, self._run = f"{task}_model", f"{task}_previous_model", f"{task}_run"
        self._worker = Worker()  # a process of its own, so that segmenting goes on meanwhile
        self._minutes, self._shown = _DEFAULT_MINUTES, object()
        self._poll = timer(_POLL_MS, self.show)
        self.job: Job | None = None

        self.minutes = number_field(run, "The time", self._set_minutes)
        self.minutes.text = self.minutes.placeholderText = f"{_DEFAULT_MINUTES:g}"
        self.train = button(
            "Retrain", "Fine-tune the current model on the dataset, in the background", run, self._train
        )
        self.resume = button("Resume", "Go on with the run that was stopped", run, self._resume)
        self.curves, self.comparison = qt.QLabel(), label()
        self.comparison.font = qt.QFontDatabase.systemFont(qt.QFontDatabase.FixedFont)
        self.curves.setMinimumWidth(1)
        self.adopt = button("Use the new model", "Segment with it from now on", run, self._adopt)
        self.back = button("", "Segment with the model from before", run, lambda: self._use(setting(self._previous)))
        controls = row(caption("Minutes"), self.minutes, self.train, self.resume)
        self._section = section(
            "Retraining", column(controls, self.curves, self.comparison, row(self.adopt, self.back))
        )
        self.status, self.bar = label(), qt.QProgressBar()
        self.stop = button("Stop", "What is done so far is kept", run, self._stop)
        self._running = column(self.status, row(self.bar, self.stop))
        self.widget = column(self._running, self._section)

    @property
    def busy(self) -> bool:
        return bool(self.job and self.job.running)

    @property
    def watch(self) -> Watch | None:
        """Of the last run, if it was on the dataset that is in use."""
        run = json.loads(setting(self._run) or "null")
        in_use = run and run["dataset"] == setting(f"{self._panel.logic.task}_dataset")
        return Watch(Path(run["output"])) if in_use else None

    def model_options(self) -> list[str]:
        """A dataset knows which bundled model it builds on."""
        choice = self._panel.logic.model
        own = choice.model and choice.model not in BUNDLED[choice.task]
        return [f"--device={choice.device}", *([f"--model={choice.model}"] if own else [])]

    def run(self, title: str, arguments: list[str], then: Callable[[], object] = lambda: None) -> None:
        """Run the command line in the background. `then` follows unless it is stopped or dies."""
        if self.job and self.job.running:
            raise SemiSegError(f"{self.job.title} is still under way")

        def ended(status: int) -> None:
            assert self.job
            lines = [
                line for line in _lines(self.job) if not line.startswith(("Device: ", "Ranked ")) and "%|" not in line
            ]
            self._worker.stop()  # its memory goes back
            self._panel.review.refresh()
            then()
            if status:
                raise SemiSegError(" ".join(lines[-_SHOWN_FAILURES:]).removeprefix("semiseg: "))

        def start() -> None:
            self.job = Job(title)
            self._panel.after(self.job, ended)
            self._worker.submit(self.job, partial(command, arguments=arguments))

        self._panel.when_installed(start)

    def close(self) -> None:
        """A run goes on later from its last checkpoint."""
        self._poll.stop()
        self._worker.stop()

    def _set_minutes(self, minutes: float | None) -> None:
        self._minutes = _DEFAULT_MINUTES if minutes is None else minutes

    def _train(self) -> None:
        dataset = self._panel.review.desk.folder
        output = dataset / "models" / time.strftime(f"{self._panel.logic.task}-%Y%m%d-%H%M%S")
        arguments = ["train", str(dataset), f"--output={output}", f"--minutes={self._minutes}", *self.model_options()]
        set_setting(self._run, json.dumps({"dataset": str(dataset), "output": str(output), "arguments": arguments}))
        self._resume()

    def _resume(self) -> None:
        if watch := self.watch:
            watch.reset()
            self.run(_TRAINING, json.loads(setting(self._run))["arguments"])

    def _stop(self) -> None:
        if self.job and self.job.title == _TRAINING and (watch := self.watch):
            watch.stop()
        else:
            self._worker.stop()
            self._panel.review.refresh()

    def _adopt(self) -> None:
        if watch := self.watch:
            self._use(str(watch.output))

    def _use(self, model: str) -> None:
        set_setting(self._previous, setting(self._model) or BUNDLED[self._panel.logic.task][0])
        set_setting(self._model, "" if model == BUNDLED[self._panel.logic.task][0] else model)
        self._panel.tell(f"From now on, Segment uses the model {Path(model).name}.")

    def show(self) -> None:
        watch, job, previous = self.watch, self.job, setting(self._previous)
        self._running.visible = self.busy
        self.train.enabled = not self.busy and bool(setting(f"{self._panel.logic.task}_dataset"))
        self.resume.visible = not self.busy and bool(watch and watch.resumable)
        self.adopt.visible = bool(watch and watch.finished and str(watch.output) != setting(self._model))
        show_text(self.back, previous and f"Go back to {Path(previous).name.replace('&', '&&')}")
        if job and job.running:
            self._poll.start()
            progress = watch.progress() if watch and job.title == _TRAINING else None
            training = progress and progress.stage == "training"
            self.bar.setRange(0, 100 if training else 0)
            self.bar.value = round(100 * progress.share) if progress else 0
            details = [progress.stage] * (not training) if progress else _lines(job)[-1:]
            self.status.text = ": ".join([job.title, *details])
        self._show_outcome(watch)

    def _show_outcome(self, watch: Watch | None) -> None:
        try:
            curves = watch and watch.curves
            state = watch and (watch.output, watch.finished, curves and curves.stat().st_mtime_ns)
        except OSError:  # it is being moved into the finished model
            return
        if state != self._shown:
            self._shown, self.curves.visible = state, bool(curves)
            if curves:
                picture = qt.QPixmap()
                picture.loadFromData(qt.QByteArray(curves.read_bytes()))
                picture = picture.scaledToWidth(self.widget.width - 30, qt.Qt.SmoothTransformation)
                self.curves.setPixmap(picture)
                self.curves.setFixedHeight(picture.height())
            show_text(self.comparison, str((watch and watch.comparison()) or ""))
            self.comparison.setMinimumHeight(0)
            self.comparison.setMinimumHeight(max(0, self.comparison.heightForWidth(self.widget.width - 30)))


def _lines(job: Job) -> list[str]:
    return [printable(line) for line in job.printed["stderr"].splitlines() if line.strip()]
