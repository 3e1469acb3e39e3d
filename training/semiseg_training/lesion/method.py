"""SAUF-Net's objective: L = L_sup + lambda L_con + 0.05 L_asc + 0.1 lambda L_uf, after a supervised stage."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from semiseg.device import Device
from semiseg.errors import SemiSegError
from semiseg.lesion.model import LesionModel, Preprocessing, normalise
from semiseg.lesion.segment import segment
from semiseg.networks.sauf_net import Architecture, Decomposition, SAUFNet
from semiseg_training.lesion.adversary import Adversary
from semiseg_training.lesion.augment import Augmentation, random_view
from semiseg_training.lesion.cache import Cache
from semiseg_training.lesion.losses import (
    auxiliary_loss,
    labelled_errors,
    pseudo_labels,
    reliability_map,
    seg_loss,
    swapped,
    weighted_bce,
)
from semiseg_training.lesion.views import colour_view, wavelet_view
from semiseg_training.losses import Terms, ramp, weighted_total
from semiseg_training.optimisers import Optimisation
from semiseg_training.recipe import Run
from semiseg_training.scores import mask_scores
from semiseg_training.step import Method

_VIEWS = {"colour": colour_view, "wavelet": wavelet_view}


@dataclass(frozen=True, kw_only=True)
class Batch:
    labelled: int
    unlabelled: int

    def __post_init__(self) -> None:
        if self.labelled < 2 or self.unlabelled < 0:
            raise SemiSegError(f"[batch] needs labelled from 2 and unlabelled from 0, got {self}")


@dataclass(frozen=True, kw_only=True)
class Objective:
    """A weight of 0 switches its part off."""

    supervised_share: float  # of the run, before unlabelled images join
    auxiliary: float
    unsupervised: float  # lambda's final value
    ramp_share: float  # T, as a share of the second stage
    consistency: float  # times lambda
    swap: float
    feedback: float  # times lambda
    confidence: float = 0.95
    reliability: bool = True  # False weights pseudo-labels by confidence alone
    colour_view: bool = True
    wavelet_view: bool = True
    adversary_rate: float = 2e-4

    def __post_init__(self) -> None:
        if not (0 <= self.supervised_share <= 1 and 0.5 <= self.confidence < 1):
            raise SemiSegError("[objective] needs supervised_share from 0 to 1, and confidence from 0.5 to below 1")


@dataclass(frozen=True, kw_only=True)
class LesionRecipe:
    run: Run
    optimiser: Optimisation
    network: Architecture
    preprocessing: Preprocessing
    batch: Batch
    augmentation: Augmentation
    objective: Objective

    def __post_init__(self) -> None:
        if self.preprocessing.size_px % 4:
            raise SemiSegError(f"size_px must be a multiple of 4, got {self.preprocessing.size_px}")


class LesionMethod(Method):
    network: SAUFNet
    validation: list[int]

    def __init__(self, network: SAUFNet, recipe: LesionRecipe, cache: Cache, device: Device) -> None:
        self.network, self.recipe, self.cache, self.device = network, recipe, cache, device
        self.labelled, self.unlabelled, self.validation = (
            cache.numbers(role) for role in ("labelled", "unlabelled", "validation")
        )
        if not self.labelled:
            raise SemiSegError("no training image has a mask")
        objective = recipe.objective
        self.adversary = Adversary(recipe.network.sadm_width, objective.adversary_rate, device.torch_device)
        self.helpers = [self.adversary, *self.adversary.optimisers]
        self.views = [change for name, change in _VIEWS.items() if getattr(objective, f"{name}_view")]

    def describe(self) -> dict[str, int]:
        return {"labelled_images": len(self.labelled), "unlabelled_images": len(self.unlabelled)}

    def _draw(self, stream: list[int], count: int, random: np.random.Generator) -> list[tuple[Tensor, Tensor]]:
        size_px, settings, device = (
            self.recipe.preprocessing.size_px,
            self.recipe.augmentation,
            self.device.torch_device,
        )
        numbers = random.choice(stream, count, replace=count > len(stream))
        return [random_view(*self.cache.pair(number), size_px, settings, random, device) for number in numbers]

    def _batch(self, unlabelled: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The unlabelled images, the labelled ones and the unlabelled ones' changed views; and the targets."""
        labelled, targets = zip(*self._draw(self.labelled, self.recipe.batch.labelled, random), strict=True)
        # With every image labelled, the second stream is the same images without their masks.
        plain = [image for image, _ in self._draw(self.unlabelled or self.labelled, unlabelled, random)]
        changed = [self.views[random.integers(len(self.views))](x, random) if self.views else x for x in plain]
        images = torch.stack([*plain, *labelled, *changed])
        return images.contiguous(memory_format=torch.channels_last), torch.stack(targets)

    def losses(self, random: np.random.Generator, progress: float) -> dict[str, Tensor]:
        objective, batch = self.recipe.objective, self.recipe.batch
        count = batch.unlabelled if progress >= objective.supervised_share else 0
        with self.device.autocast(False):
            images, target = self._batch(count, random)
        logits, parts = self.network(normalise(images))

        known = slice(count, count + batch.labelled)
        terms: Terms = {"supervised": (1.0, seg_loss(logits[known], target))}
        if parts and objective.auxiliary:
            joint = self.network.joint_logits(parts.structure[known], parts.appearance[known])
            terms["auxiliary"] = objective.auxiliary, auxiliary_loss(parts[known], joint, target)
        if count:
            stage = (progress - objective.supervised_share) / (1 - objective.supervised_share)
            weight = objective.unsupervised * ramp(stage, objective.ramp_share)
            terms |= self.unlabelled_terms(logits, parts, target, weight)
        return weighted_total(terms)

    def unlabelled_terms(self, logits: Tensor, parts: Decomposition | None, target: Tensor, weight: float) -> Terms:
        """Of the outputs for a `_batch`."""
        objective, count = self.recipe.objective, (len(logits) - len(target)) // 2
        plain, known, changed = slice(count), slice(count, -count), slice(-count, None)
        reliable = reliability_map(logits[plain], parts[plain]) if parts else None
        trust = reliable if reliable is not None and objective.reliability else 1.0
        pseudo = pseudo_labels(logits[plain], trust, objective.confidence)
        terms: Terms = {}
        if objective.consistency:
            terms["consistency"] = weight * objective.consistency, weighted_bce(logits[changed], *pseudo)
        if parts and objective.swap:
            mixed = self.network.joint_logits(parts.structure[plain], swapped(parts.appearance[:-count], count))
            terms["swap"] = objective.swap, weighted_bce(mixed, *pseudo)
        if parts and reliable is not None and objective.feedback:
            errors = [torch.cat([1 - reliable, error]) for error in labelled_errors(parts[known], target)]
            with self.device.autocast(False):
                self.adversary.watch((parts.structure[:-count], parts.appearance[:-count]), errors)
                feedback = self.adversary.feedback((parts.structure[changed], parts.appearance[changed]))
            terms["feedback"] = weight * objective.feedback, feedback
        return terms

    def finish(self) -> dict[str, Tensor]:
        return self.adversary.learn()

    def validate(self, network: SAUFNet) -> dict[str, float]:
        """Means over the images, through the inference that users get."""
        model = LesionModel(network, self.recipe.preprocessing, self.device, "in training", "")
        pairs = map(self.cache.pair, self.validation)
        scores = [mask_scores(segment(image, model)[0], mask > 127) for image, mask in pairs]
        return {key: float(np.mean([image[key] for image in scores])) for key in scores[0]} if scores else {}
