"""The one training loop. A method brings the network, the batches, the losses and the validation."""

import copy
import csv
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from semiseg.device import Device
from semiseg.files import replacing
from semiseg_training import team
from semiseg_training.optimisers import Optimisation
from semiseg_training.recipe import Run
from semiseg_training.step import Method, Stepper
from semiseg_training.watch import Progress, Stage, StoppedError, Watch

CHECKPOINT_FILE = "checkpoint.pt"
LOG_FILE = "log.csv"
_CHECKPOINT_SECONDS = 60.0
_REPORT_SECONDS, _DRAW_SECONDS = 1.0, 8.0
_LOG_EVERY = 25


@dataclass
class History:
    step: int = 0
    seconds: float = 0.0
    rows: list[dict[str, float]] = field(default_factory=list)
    pending: list[dict[str, float]] = field(default_factory=list)  # losses since the last row
    best_step: int = 0
    best_scores: dict[str, float] = field(default_factory=dict)


class _Every:
    """Due at once, and then after each interval."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.next = seconds, time.monotonic()

    def due(self) -> bool:
        if due := time.monotonic() >= self.next:
            self.next = time.monotonic() + self.seconds
        return due


class Trainer:
    """Each step's randomness follows from the seed and the step's number, so a resumed run equals an unbroken one."""

    def __init__(self, method: Method, run: Run, optimisation: Optimisation, device: Device, watch: Watch) -> None:
        self.method, self.run, self.optimisation, self.watch = method, run, optimisation, watch
        self.folder = watch.work
        method.network.to(device.torch_device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average, self.best = copy.deepcopy(method.network), copy.deepcopy(method.network)
        self.stepper = Stepper(method, self.average, run, optimisation, device)
        self.history = History()
        if (self.folder / CHECKPOINT_FILE).exists():
            state = torch.load(self.folder / CHECKPOINT_FILE, map_location="cpu", weights_only=True)
            self.history = History(**state["history"])
            for part, saved in zip(self._parts(), state["parts"], strict=True):
                part.load_state_dict(saved)

    def fit(self, *, minutes: float | None = None, draw: Callable[[Path], None] | None = None) -> nn.Module:
        """Train to the recipe's last step, or fit its schedule into `minutes`. `draw` plots a folder's log."""
        history = self.history
        started = time.monotonic() - history.seconds
        saving, reporting, drawing = (
            _Every(seconds) for seconds in (_CHECKPOINT_SECONDS, _REPORT_SECONDS, _DRAW_SECONDS)
        )

        def progress() -> float:
            return max(history.step / self.run.steps, history.seconds / (60 * minutes) if minutes else 0)

        leading = team.leading()
        with tqdm(
            total=self.run.steps, initial=history.step, unit="step", smoothing=0.02, mininterval=1, disable=not leading
        ) as bar:
            while progress() < 1:
                if team.from_leader(self.watch.stop_requested):
                    if leading:
                        self._save()
                        self.watch.reset()
                        self.report("stopped", progress())
                    raise StoppedError(f"Stopped at step {history.step}; the same command resumes")
                if leading and reporting.due():
                    self.report("training", progress())
                rate = self.optimisation.rate_at(progress())
                losses = self.stepper.take(history.step, progress(), rate)
                history.step += 1
                history.seconds = team.from_leader(time.monotonic() - started)
                if not leading:
                    continue
                history.pending.append(losses)
                validating = history.step % self.run.validate_every == 0 or progress() >= 1
                if validating or history.step % _LOG_EVERY == 0:
                    self._log(rate, self._validate() if validating else {})
                    bar.set_postfix({"loss": history.rows[-1]["loss"]} | dict([*history.best_scores.items()][:1]))
                    if draw and drawing.due():
                        draw(self.folder)
                if saving.due() or validating:
                    self._save()
                bar.update()
        if leading and history.pending:  # resumed with less time than it had already used
            self._log(0.0, self._validate())
        return self.best

    def report(self, stage: Stage, share: float) -> None:
        history = self.history
        dice = next((row["validation_dice"] for row in reversed(history.rows) if "validation_dice" in row), None)
        self.watch.report(Progress(stage, share, history.step, history.seconds, dice))

    def _validate(self) -> dict[str, float]:
        scores, best = self.method.validate(self.average), self.history.best_scores
        if self.run.keep_last or not best or next(iter(scores.values())) >= next(iter(best.values())):
            self.best.load_state_dict(self.average.state_dict())
            self.history.best_step, self.history.best_scores = self.history.step, scores
        return scores

    def _log(self, rate: float, scores: dict[str, float]) -> None:
        history = self.history
        means = {
            name: float(np.mean([step[name] for step in history.pending if name in step]))
            for name in history.pending[-1]
        }
        validation = {f"validation_{name}": value for name, value in scores.items()}
        history.rows.append({"step": history.step, "seconds": history.seconds, "rate": rate} | means | validation)
        history.pending.clear()
        with replacing(self.folder / LOG_FILE) as partial, partial.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list({name: None for row in history.rows for name in row}))
            writer.writeheader()
            writer.writerows({name: f"{value:.6g}" for name, value in row.items()} for row in history.rows)

    def _parts(self) -> list[Any]:
        networks = self.method.network, self.average, self.best
        return [*networks, self.stepper.scaler, *self.stepper.optimisers, *self.method.helpers]

    def _save(self) -> None:
        state = {"history": asdict(self.history), "parts": [part.state_dict() for part in self._parts()]}
        with replacing(self.folder / CHECKPOINT_FILE) as partial, partial.open("wb") as file:
            torch.save(state, file)
