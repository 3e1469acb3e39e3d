"""SAS-SemiUNet++'s objective: L = L_sup(labelled) + lambda(t) L_SCR(unlabelled)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from semiseg.cardiac.labels import LV, RV, STRUCTURES
from semiseg.cardiac.model import CardiacModel, Preprocessing
from semiseg.cardiac.segment import segment
from semiseg.cardiac.window import standardise
from semiseg.device import Device
from semiseg.errors import SemiSegError
from semiseg.imaging.geometry import Array
from semiseg.networks.sas_unetpp import Architecture, SASUNetPlusPlus
from semiseg_training.cardiac.augment import Augmentation, change_appearance, crop_image, crop_labels, random_grid
from semiseg_training.cardiac.cache import Cache, Entry
from semiseg_training.cardiac.stream import Stream
from semiseg_training.losses import cross_entropy, dice_loss, one_class_loss, ramp, scr_loss, weighted_total
from semiseg_training.optimisers import Optimisation
from semiseg_training.recipe import Run
from semiseg_training.scores import dice


@dataclass(frozen=True, kw_only=True)
class Batch:
    labelled: int
    unlabelled: int
    slice_distance_mm: float = 0.0  # draw from stacks resampled to this by nearest slice; 0 keeps them
    end_slice_draws: int = 1  # how much more often to draw the slices where a ventricle ends
    empty_slice_draws: int = 1  # and those beyond the ventricles, such as the atria

    def __post_init__(self) -> None:
        if min(self.labelled, self.end_slice_draws, self.empty_slice_draws) < 1 or self.unlabelled < 0:
            raise SemiSegError(f"[batch] needs labelled and the draws from 1, and unlabelled from 0, got {self}")


@dataclass(frozen=True, kw_only=True)
class Objective:
    deep_supervision: float  # each earlier head's weight, the last one's being 1
    scr_labelled: float
    scr_unlabelled: float  # lambda's final value
    ramp_share: float  # T, as a share of the run
    scr_appearance: float = 0.0  # above 0, an unlabelled image's second pass gets its own appearance, this strong
    cavity: float = 0.0  # for unlabelled images that come with a mask of the LV cavity


@dataclass(frozen=True, kw_only=True)
class CardiacRecipe:
    run: Run
    optimiser: Optimisation
    network: Architecture
    preprocessing: Preprocessing
    batch: Batch
    augmentation: Augmentation
    objective: Objective

    def __post_init__(self) -> None:
        if self.preprocessing.window_px % self.network.size_multiple:
            raise SemiSegError(f"window_px must be a multiple of {self.network.size_multiple} for this network")


class CardiacMethod:
    helpers = ()

    def __init__(self, network: SASUNetPlusPlus, recipe: CardiacRecipe, cache: Cache, device: Device) -> None:
        self.network, self.recipe, self.cache, self.device = network, recipe, cache, device
        self.labelled, self.unlabelled = Stream(), Stream()
        for entry in (entry for entry in cache.entries if entry.side == "train"):
            known, slices = [] if entry.cavity_only else entry.labelled_frames, self._slices(entry)
            for frame in known:
                draws = self._draws(cache.labels(entry, frame))
                self.labelled.add(entry, [frame], [index for index in slices for _ in range(draws[index])])
            self.unlabelled.add(entry, [frame for frame in range(entry.frames) if frame not in known], slices)
        if not self.labelled:
            raise SemiSegError("no training patient has labels")
        self.validation = [entry for entry in cache.entries if entry.side == "validation" and entry.labelled_frames]

    def describe(self) -> dict[str, int]:
        return {"labelled_slices": self.labelled.distinct, "unlabelled_slices": self.unlabelled.distinct}

    def _slices(self, entry: Entry) -> list[int]:
        distance = self.recipe.batch.slice_distance_mm or entry.spacing_mm[0]
        count = max(1, round(entry.slices * entry.spacing_mm[0] / distance))
        return [int((step + 0.5) * entry.slices / count) for step in range(count)]

    def _draws(self, labels: Array) -> list[int]:
        """Most of the volume error is in deciding where the ventricles end, which few slices teach."""
        draws = np.where(labels.any((1, 2)), 1, self.recipe.batch.empty_slice_draws)
        for structure in (LV, RV):
            present = np.flatnonzero((labels == structure.value).any((1, 2)))
            draws[[*present[:1], *present[-1:]]] = self.recipe.batch.end_slice_draws
        return list(draws)

    def _draw(self, stream: Stream, random: np.random.Generator) -> tuple[Array, Tensor, bool]:
        """A crop, its target, and whether that target marks the cavity alone."""
        entry, frame, index = stream[int(random.integers(len(stream)))]
        image, recipe = self.cache.images(entry, frame, index), self.recipe
        grid = random_grid(
            image.shape, entry.spacing_mm[1:], entry.centre_px, recipe.preprocessing, recipe.augmentation, random
        )
        has_labels = frame in entry.labelled_frames
        labels = self.cache.labels(entry, frame)[index] if has_labels else np.zeros(image.shape, np.uint8)
        return (
            crop_image(image, grid),
            crop_labels(labels, grid, recipe.network.classes),
            has_labels and entry.cavity_only,
        )

    def losses(self, random: np.random.Generator, progress: float) -> dict[str, Tensor]:
        recipe, objective, device = self.recipe, self.recipe.objective, self.device.torch_device
        labelled = recipe.batch.labelled
        # With every image labelled, the second stream is the same images without their labels.
        unlabelled = recipe.batch.unlabelled if objective.scr_unlabelled or objective.cavity else 0
        streams = [self.labelled] * labelled + [self.unlabelled or self.labelled] * unlabelled
        with self.device.autocast(False):
            crops, targets, cavities = zip(*(self._draw(stream, random) for stream in streams), strict=True)
        views = [change_appearance(crop, recipe.augmentation.appearance, random) for crop in crops]
        # Both passes share one batch, in which each copy of an image gets its own dropout masks.
        again = views[labelled:]
        if objective.scr_appearance:
            again = [change_appearance(crop, objective.scr_appearance, random) for crop in crops[labelled:]]
        again += views[:labelled] if objective.scr_labelled else []
        images = standardise(torch.from_numpy(np.stack(views + again)).to(device))
        heads = [head.float() for head in self.network.all_heads(images[..., None].permute(0, 3, 1, 2))]
        target = torch.stack(targets).to(device)
        first, first_unlabelled, second_unlabelled, second = heads[-1].split_with_sizes(
            [labelled, unlabelled, unlabelled, len(again) - unlabelled]
        )

        weights = [objective.deep_supervision] * (len(heads) - 1) + [1.0]
        truth = target[:labelled]
        supervised = torch.stack(
            [
                weight * (cross_entropy(head[:labelled], truth) + dice_loss(head[:labelled], truth))
                for weight, head in zip(weights, heads, strict=True)
            ]
        ).sum() / sum(weights)
        terms = {"supervised": (1.0, supervised)}
        if objective.scr_labelled:
            terms["scr_labelled"] = objective.scr_labelled, scr_loss(first, second)
        if unlabelled:
            weight = objective.scr_unlabelled * ramp(progress, objective.ramp_share)
            terms["scr_unlabelled"] = weight, scr_loss(first_unlabelled, second_unlabelled)
        if unlabelled and objective.cavity:
            both = [one_class_loss(view, target[labelled:], LV.value) for view in (first_unlabelled, second_unlabelled)]
            marked = torch.tensor(cavities[labelled:], device=device)
            terms["cavity"] = objective.cavity, (torch.stack(both) * marked).mean()
        return weighted_total(terms)

    def validate(self, network: SASUNetPlusPlus) -> dict[str, float]:
        """Dice by patient, on the native grid, through the inference that users get."""
        if not self.validation:
            return {}
        model = CardiacModel(network, self.recipe.preprocessing, self.device, "in training")
        patients = []
        for entry in self.validation:
            cine, truth = self.cache.labelled_cine(entry)
            frames = list(zip(segment(cine, model).pixels, truth, strict=True))
            patients.append([np.mean([dice(a == s.value, b == s.value) for a, b in frames]) for s in STRUCTURES])
        means = np.mean(patients, 0)
        return {"dice": float(means.mean())} | {
            f"dice_{s.key}": float(m) for s, m in zip(STRUCTURES, means, strict=True)
        }
