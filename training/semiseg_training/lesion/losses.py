"""SAUF-Net's losses. Logits, probabilities and targets are (batch, 1, row, column)."""

import torch
from torch import Tensor
from torch.nn import functional

from semiseg.networks.sauf_net import Decomposition, reliability

_EPSILON = 1e-6


def seg_loss(logits: Tensor, target: Tensor) -> Tensor:
    """Dice + BCE. Dice is taken for each image, as the score is, so that small lesions count in full."""
    probability, axes = logits.sigmoid(), (1, 2, 3)
    dice = (2 * (probability * target).sum(axes) + 1) / ((probability + target).sum(axes) + 1)
    return 1 - dice.mean() + functional.binary_cross_entropy_with_logits(logits, target)


def auxiliary_loss(parts: Decomposition, joint_logits: Tensor, target: Tensor) -> Tensor:
    """seg(P_s, y) + seg(P_a, 1 - y) + seg(P_aux, y)."""
    sides = seg_loss(parts.structure_logits, target) + seg_loss(parts.appearance_logits, 1 - target)
    return sides + seg_loss(joint_logits, target)


def reliability_map(logits: Tensor, parts: Decomposition) -> Tensor:
    """M_rel, without gradient."""
    return reliability(*(x.detach().sigmoid() for x in (logits, parts.structure_logits, parts.appearance_logits)))


def pseudo_labels(logits: Tensor, reliable: Tensor | float, confidence: float) -> tuple[Tensor, Tensor]:
    """y' = [P > 0.5] and W = [max(P, 1 - P) > confidence] M_rel, without gradient."""
    probability = logits.detach().sigmoid()
    return (probability > 0.5).float(), (torch.maximum(probability, 1 - probability) > confidence).float() * reliable


def weighted_bce(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """sum(W BCE(P, y')) / (sum W + eps): the form of both L_con and L_asc."""
    total = functional.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum")
    return total / (weight.sum() + _EPSILON)


def swapped(appearance: Tensor, count: int) -> Tensor:
    """For each of the first `count` images of a batch, the appearance of the one before it: never its own."""
    return appearance.roll(1, 0)[:count]


def labelled_errors(parts: Decomposition, target: Tensor) -> tuple[Tensor, Tensor]:
    """|P_s - y| and |P_a - (1 - y)|, without gradient."""
    structure, appearance = parts.structure_logits.detach().sigmoid(), parts.appearance_logits.detach().sigmoid()
    return (structure - target).abs(), (appearance - (1 - target)).abs()
