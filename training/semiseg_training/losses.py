"""Losses and their ramp. Logits and soft targets are (batch, class, row, column)."""

import math

import torch
from torch import Tensor

Terms = dict[str, tuple[float, Tensor]]  # each named loss with its weight

_SMOOTH = 1e-5


def weighted_total(terms: Terms) -> dict[str, Tensor]:
    """What the trainer takes: the total as "loss", and each term unweighted, for the log."""
    total = torch.stack([weight * loss for weight, loss in terms.values()]).sum()
    return {"loss": total} | {name: loss for name, (_, loss) in terms.items()}


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    return -(target * logits.log_softmax(1)).sum(1).mean()


def dice_loss(logits: Tensor, target: Tensor) -> Tensor:
    """One minus the classes' mean soft Dice, each pooled over the batch."""
    probability, axes = logits.softmax(1), (0, 2, 3)
    overlap, size = (probability * target).sum(axes), (probability.square() + target.square()).sum(axes)
    return 1 - ((2 * overlap + _SMOOTH) / (size + _SMOOTH)).mean()


def one_class_loss(logits: Tensor, target: Tensor, value: int) -> Tensor:
    """Binary cross-entropy, for each image, of one class against all others: the others' labels are unknown."""
    others = torch.cat([logits[:, :value], logits[:, value + 1 :]], 1).logsumexp(1)
    losses = torch.nn.functional.binary_cross_entropy_with_logits(
        logits[:, value] - others, target[:, value], reduction="none"
    )
    return losses.mean((1, 2))


def scr_loss(first: Tensor, second: Tensor) -> Tensor:
    """Stochastic consistency: the mean over images and pixels of (KL(P1||P2) + KL(P2||P1)) / 2."""
    log_first, log_second = first.log_softmax(1), second.log_softmax(1)
    return ((log_first.exp() - log_second.exp()) * (log_first - log_second)).sum(1).mean() / 2


def ramp(time: float, length: float) -> float:
    """exp(-5 (1 - t/T)^2), and 1 from T on."""
    return math.exp(-5 * (1 - time / length) ** 2) if time < length else 1.0
