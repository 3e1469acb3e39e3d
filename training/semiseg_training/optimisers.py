"""The optimisers and learning-rate schedule that a recipe can name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from semiseg.errors import SemiSegError


@dataclass(frozen=True, kw_only=True)
class Optimisation:
    name: str
    rate: float
    weight_decay: float
    momentum: float = 0.9
    warmup_share: float = 0.0
    hold_share: float = 0.0  # the rate starts to decay here
    decay_power: float = 1.0
    drop_share: float = 1.0  # from here on the rate is multiplied by drop_factor
    drop_factor: float = 1.0
    encoder_factor: float = 1.0  # on the rate of a network's encoder
    clip: float = 0.0  # the longest that a step's gradient may be; 0 sets no limit
    frozen: Sequence[str] = ()  # weights whose names start like this do not train

    def __post_init__(self) -> None:
        if self.name not in ("sgd", "adamw", "muon"):
            raise SemiSegError(f"the optimiser must be sgd, adamw or muon, got {self.name!r}")
        if self.rate <= 0 or not (0 <= self.hold_share < 1 and 0 <= self.warmup_share < 1):
            raise SemiSegError("[optimiser] needs a positive rate, and shares from 0 to below 1")

    def rate_at(self, progress: float) -> float:
        """Linear warm-up, a hold, then polynomial decay to zero."""
        warmup = min(1.0, 0.02 + progress / self.warmup_share) if self.warmup_share else 1.0
        decay = min(1.0, (1 - progress) / (1 - self.hold_share)) ** self.decay_power
        return float(self.rate * warmup * decay * (self.drop_factor if progress >= self.drop_share else 1))

    def build(self, network: nn.Module) -> list[torch.optim.Optimizer]:
        """Each group of weights has a "factor" for its rate."""
        groups: dict[tuple[bool, float, float], list[Tensor]] = {}
        for name, weight in network.named_parameters():
            if weight.requires_grad_(not name.startswith(tuple(self.frozen))).requires_grad:
                # Depthwise and first-layer filters are not the matrices between features that Muon is made for.
                muon = self.name == "muon" and weight.ndim == 4 and weight.shape[1] > 3
                decay = self.weight_decay if weight.ndim > 1 or self.name == "sgd" else 0.0
                factor = self.encoder_factor if name.startswith("encoder.") else 1.0
                groups.setdefault((muon, decay, factor), []).append(weight)
        plain, matrices = (
            [{"params": w, "weight_decay": d, "factor": f} for (m, d, f), w in groups.items() if m == muon]
            for muon in (False, True)
        )
        if not plain:
            raise SemiSegError(f"[optimiser] freezes too much to train: {self.frozen}")
        if self.name == "sgd":
            return [torch.optim.SGD(plain, self.rate, self.momentum)]
        adamw = torch.optim.AdamW(plain, self.rate, betas=(self.momentum, 0.99), fused=True)
        return [adamw, Muon(matrices, self.rate, self.momentum)] if matrices else [adamw]


class Muon(torch.optim.Optimizer):
    """Momentum with each layer's update made orthogonal, scaled to the size of AdamW's.

    torch's own Muon takes no convolution kernels and iterates in bfloat16, which many CPUs only emulate.
    """

    def __init__(self, groups: Iterable[dict[str, Any]], rate: float, momentum: float) -> None:
        super().__init__(groups, {"lr": rate, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.lerp_(weight.grad, 1 - group["momentum"])
                update = orthogonalise(weight.grad.lerp(velocity, group["momentum"]).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * 0.2 * max(update.shape) ** 0.5)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring the singular values near 1 by five quintic Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.square().sum().sqrt() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
