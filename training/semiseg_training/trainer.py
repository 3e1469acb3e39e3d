"""The one training loop. A method brings the network, the batches, the losses and the validation."""

import copy
import csv
import time
from collections.abc import Callable, Sequence, Sized
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from semiseg.device import Device
from semiseg.errors import SemiSegError
from semiseg.files import replacing
from semiseg_training.optimisers import Optimisation
from semiseg_training.recipe import Run
from semiseg_training.watch import Progress, Stage, StoppedError, Watch

CHECKPOINT_FILE = "checkpoint.pt"
LOG_FILE = "log.csv"
_CHECKPOINT_SECONDS = 60.0
_REPORT_SECONDS, _DRAW_SECONDS = 1.0, 8.0
_LOG_EVERY = 25


class Method(Protocol):
    @property
    def network(self) -> nn.Module: ...

    @property
    def helpers(self) -> Sequence[Any]:
        """Whatever else it trains, and a checkpoint must hold: each has a `state_dict`."""

    @property
    def validation(self) -> Sized: ...

    def describe(self) -> dict[str, int]:
        """How much data it trains on, for the model's card."""

    def losses(self, random: np.random.Generator, progress: float) -> dict[str, Tensor]:
        """Draw a batch with `random` and return its named losses. The one called "loss" is minimised."""

    def validate(self, network: Any) -> dict[str, float]:
        """Scores of a network like `network`; higher is better for the first. Empty without validation cases."""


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
        self.method, self.run, self.optimisation, self.device, self.watch = method, run, optimisation, device, watch
        self.folder = watch.work
        method.network.to(device.torch_device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average, self.best = copy.deepcopy(method.network), copy.deepcopy(method.network)
        self.optimisers = optimisation.build(method.network)
        self.scaler = torch.amp.GradScaler(enabled=run.mixed_precision and device.fast_dtype is torch.float16)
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

        with tqdm(total=self.run.steps, initial=history.step, unit="step", smoothing=0.02, mininterval=1) as bar:
            while progress() < 1:
                if self.watch.stop_requested:
                    self._save()
                    self.watch.reset()
                    self.report("stopped", progress())
                    raise StoppedError(f"Stopped at step {history.step}; the same command resumes")
                if reporting.due():
                    self.report("training", progress())
                rate = self.optimisation.rate_at(progress())
                history.pending.append(self._step(progress(), rate))
                history.step += 1
                history.seconds = time.monotonic() - started
                validating = history.step % self.run.validate_every == 0 or progress() >= 1
                if validating or history.step % _LOG_EVERY == 0:
                    self._log(rate, self._validate() if validating else {})
                    bar.set_postfix({"loss": history.rows[-1]["loss"]} | dict([*history.best_scores.items()][:1]))
                    if draw and drawing.due():
                        draw(self.folder)
                if saving.due() or validating:
                    self._save()
                bar.update()
        if history.pending:  # resumed with less time than it had already used
            self._log(0.0, self._validate())
        return self.best

    def report(self, stage: Stage, share: float) -> None:
        history = self.history
        dice = next((row["validation_dice"] for row in reversed(history.rows) if "validation_dice" in row), None)
        self.watch.report(Progress(stage, share, history.step, history.seconds, dice))

    def _step(self, progress: float, rate: float) -> dict[str, float]:
        random = np.random.default_rng([self.run.seed, self.history.step])
        torch.manual_seed(int(random.integers(2**63)))
        self.method.network.train().zero_grad()
        with self.device.autocast(self.run.mixed_precision):
            losses = self.method.losses(random, progress)
        if not losses["loss"].isfinite():
            raise SemiSegError(f"the loss is not finite at step {self.history.step}; lower the recipe's rate")
        self.scaler.scale(losses["loss"]).backward()  # type: ignore[no-untyped-call]
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * group["factor"]
            self.scaler.step(optimiser)
        self.scaler.update()
        weight = 1 / max(1.0, self.run.average_share * self.history.step)
        for mean, now in zip(
            self.average.state_dict().values(), self.method.network.state_dict().values(), strict=True
        ):
            mean.lerp_(now, weight) if mean.is_floating_point() else mean.copy_(now)
        return {name: loss.item() for name, loss in losses.items()}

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
        return [self.method.network, self.average, self.best, self.scaler, *self.optimisers, *self.method.helpers]

    def _save(self) -> None:
        state = {"history": asdict(self.history), "parts": [part.state_dict() for part in self._parts()]}
        with replacing(self.folder / CHECKPOINT_FILE) as partial, partial.open("wb") as file:
            torch.save(state, file)
