"""One step of training: its batches' gradients, from this process and the team's others, and the update."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence, Sized
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from semiseg.device import Device
from semiseg.errors import SemiSegError
from semiseg_training import team
from semiseg_training.optimisers import Optimisation
from semiseg_training.recipe import Run


class Method(ABC):
    network: nn.Module
    validation: Sized
    helpers: Sequence[Any] = ()  # whatever else it trains, and a checkpoint must hold: each has a `state_dict`

    @abstractmethod
    def describe(self) -> dict[str, int]:
        """How much data it trains on, for the model's card."""

    def begin(self, step: int, progress: float, average: Any) -> None:  # noqa: B027
        """Before a step's batches, in every process. `average` is the moving average of `network`."""

    @abstractmethod
    def losses(self, random: np.random.Generator, progress: float) -> dict[str, Tensor]:
        """Draw a batch with `random` and return its named losses. The one called "loss" is minimised."""

    def finish(self) -> dict[str, Tensor]:
        """After a step's batches, in every process. Returns the losses of any helpers that learn from them."""
        return {}

    @abstractmethod
    def validate(self, network: Any) -> dict[str, float]:
        """Scores of a network like `network`; higher is better for the first. Empty without validation cases."""


class _Losses(nn.Module):
    """DistributedDataParallel must see all use of the network as one forward pass."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.network, self.forward = method.network, method.losses


class Stepper:
    """A batch's randomness follows from the seed, the step and its place in the step, whichever process draws it."""

    def __init__(
        self, method: Method, average: nn.Module, run: Run, optimisation: Optimisation, device: Device
    ) -> None:
        self.method, self.network, self.average, self.run, self.device = method, method.network, average, run, device
        self.batches = run.batches if run.batches > 1 else team.size()
        if self.batches % team.size():
            raise SemiSegError(f"{team.size()} processes cannot share the recipe's {run.batches} batches evenly")
        self.optimisers, self.clip = optimisation.build(self.network), optimisation.clip
        self.scaler = torch.amp.GradScaler(enabled=run.mixed_precision and device.fast_dtype is torch.float16)
        self.losses: nn.Module = _Losses(method)
        if team.size() > 1:
            self.losses = DistributedDataParallel(self.losses, broadcast_buffers=False, find_unused_parameters=True)

    def take(self, step: int, progress: float, rate: float) -> dict[str, float]:
        """Returns the means of this process's losses."""
        self.network.train().zero_grad()
        self.method.begin(step, progress, self.average)
        own, totals = range(team.rank(), self.batches, team.size()), defaultdict[str, float](float)
        for batch in own:
            self._set_norms(learning=batch == 0)
            random = np.random.default_rng([self.run.seed, step, batch])
            torch.manual_seed(int(random.integers(2**63)))
            waiting = isinstance(self.losses, DistributedDataParallel) and batch != own[-1]
            with self.losses.no_sync() if waiting else nullcontext():  # type: ignore[operator]
                with self.device.autocast(self.run.mixed_precision):
                    losses = self.losses(random, progress)
                if not losses["loss"].isfinite():
                    raise SemiSegError(f"the loss is not finite at step {step}; lower the recipe's rate")
                torch.autograd.backward(self.scaler.scale(losses["loss"] / len(own)))
            for name, loss in losses.items():
                totals[name] += loss.item() / len(own)
        if self.clip:
            for optimiser in self.optimisers:
                self.scaler.unscale_(optimiser)
            nn.utils.clip_grad_norm_(self.network.parameters(), self.clip, foreach=True)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * group["factor"]
            self.scaler.step(optimiser)
        self.scaler.update()
        self._follow(1 / max(1.0, self.run.average_share * step))
        return dict(totals) | {name: loss.item() for name, loss in self.method.finish().items()}

    def _set_norms(self, *, learning: bool) -> None:
        """Only a step's first batch moves the running statistics, as the leader's are the ones that are kept."""
        for layer in self.network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.track_running_stats = learning
                layer.train(not self.run.keep_statistics)

    def _follow(self, weight: float) -> None:
        if team.size() > 1:  # a teacher must have the same statistics in every process
            for buffer in self.network.buffers():
                torch.distributed.broadcast(buffer, 0)
        for mean, now in zip(self.average.state_dict().values(), self.network.state_dict().values(), strict=True):
            mean.lerp_(now, weight) if mean.is_floating_point() else mean.copy_(now)
