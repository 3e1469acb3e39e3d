"""SAS-SemiUNet++'s objective: L = L_sup(labelled) + lambda(t) L_SCR(unlabelled), with optional self-training."""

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
from semiseg_training.cardiac.appearance import change_appearance
from semiseg_training.cardiac.augment import Augmentation, crop_image, crop_labels, paste_patches, random_grid
from semiseg_training.cardiac.cache import Cache, Entry
from semiseg_training.cardiac.overlap import dice_by_structure
from semiseg_training.cardiac.stream import Stream
from semiseg_training.cardiac.teacher import ROUND_STEPS, Lesson, Teacher
from semiseg_training.losses import cross_entropy, dice_loss, one_class_loss, ramp, scr_loss, weighted_total
from semiseg_training.optimisers import Optimisation
from semiseg_training.recipe import Run
from semiseg_training.step import Method

_ALL_BACKGROUND = np.zeros((1, 1), np.uint8)  # a grid is relative, so one pixel stands for a slice of any size
_DRAWS_OF_A_LESSON = 3
_TAUGHT_APPEARANCE = 1.5  # the teacher saw the slice unchanged, and the student learns from the difference


@dataclass(frozen=True, kw_only=True)
class Batch:
    labelled: int
    unlabelled: int
    slice_distance_mm: float = 0.0  # draw from stacks resampled to this by nearest slice; 0 keeps them
    end_slice_draws: int = 1  # how much more often to draw the slices where a ventricle ends
    empty_slice_draws: int = 1  # and those beyond the ventricles, such as the atria
    taught_share: float = 0.0  # the most of `labelled` that unlabelled slices fill, with the teacher's labels
    taught_from: float = 0.0  # as a share of the run
    taught_after_draws: int = 0  # of each labelled slice, which until then has more to give than a teacher

    def __post_init__(self) -> None:
        if min(self.labelled, self.end_slice_draws, self.empty_slice_draws) < 1 or self.unlabelled < 0:
            raise SemiSegError(f"[batch] needs labelled and the draws from 1, and unlabelled from 0, got {self}")
        if not 0 <= self.taught_share < 1:
            raise SemiSegError(f"[batch] needs taught_share from 0 to below 1, got {self.taught_share}")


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


class CardiacMethod(Method):
    network: SASUNetPlusPlus
    validation: list[Entry]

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
        share = self.unlabelled.distinct / (self.labelled.distinct + self.unlabelled.distinct)
        self.taught = int(recipe.batch.labelled * min(share, recipe.batch.taught_share))
        self.lessons = list[Lesson]()
        if recipe.batch.taught_share:
            self.teacher = Teacher(network, recipe.preprocessing, device)
            self.helpers = [self.teacher]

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

    def begin(self, step: int, progress: float, average: SASUNetPlusPlus) -> None:
        draws = step * self.recipe.batch.labelled / self.labelled.distinct
        if self.taught and progress >= self.recipe.batch.taught_from and draws >= self.recipe.batch.taught_after_draws:
            count = self.taught * ROUND_STEPS // _DRAWS_OF_A_LESSON
            self.lessons = self.teacher.lessons(step, average, self.cache, self.unlabelled, count, self.recipe.run.seed)

    def _draw(self, stream: Stream, random: np.random.Generator) -> Lesson:
        entry, frame, index = stream[int(random.integers(len(stream)))]
        labels = self.cache.labels(entry, frame)[index] if frame in entry.labelled_frames else _ALL_BACKGROUND
        return entry, frame, index, labels

    def _crop(self, lesson: Lesson, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        entry, frame, index, labels = lesson
        image, recipe = self.cache.images(entry, frame, index), self.recipe
        place = image.shape, entry.spacing_mm[1:], entry.centre_px
        grid = random_grid(*place, recipe.preprocessing, recipe.augmentation, random, self.device.torch_device)
        return crop_image(image, grid), crop_labels(labels, grid, recipe.network.classes)

    def _batch(self, unlabelled: int, random: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Images, targets, and which unlabelled ones have a mask of the cavity.

        The labelled come first, then the unlabelled, then SCR's second passes, with dropout masks of their own.
        """
        settings, objective, labelled = self.recipe.augmentation, self.recipe.objective, self.recipe.batch.labelled
        taught = min(self.taught, len(self.lessons))
        drawn = [self.lessons[number] for number in random.choice(len(self.lessons), taught, replace=False)]
        # With every image labelled, the second stream is the same images without their labels.
        streams = [self.labelled] * (labelled - taught) + [self.unlabelled or self.labelled] * unlabelled
        drawn += [self._draw(stream, random) for stream in streams]
        crops, targets = map(torch.stack, zip(*(self._crop(lesson, random) for lesson in drawn), strict=True))
        strengths = settings.appearance * np.where(np.arange(len(crops)) < taught, _TAUGHT_APPEARANCE, 1)
        views = standardise(change_appearance(crops, strengths, random))
        if taught:
            paste_patches(views[:labelled], targets[:labelled], settings.paste_share, random)
        again = views[labelled:]
        if objective.scr_appearance and unlabelled:
            again = standardise(change_appearance(crops[labelled:], objective.scr_appearance, random))
        images = torch.cat([views, again, views[: labelled if objective.scr_labelled else 0]])
        return images, targets, images.new_tensor([entry.cavity_only for entry, *_ in drawn[labelled:]])

    def losses(self, random: np.random.Generator, progress: float) -> dict[str, Tensor]:
        objective, labelled = self.recipe.objective, self.recipe.batch.labelled
        unlabelled = self.recipe.batch.unlabelled if objective.scr_unlabelled or objective.cavity else 0
        with self.device.autocast(False):
            images, target, marked = self._batch(unlabelled, random)
        heads = [head.float() for head in self.network.all_heads(images[..., None].permute(0, 3, 1, 2))]
        first, first_unlabelled, second_unlabelled, second = heads[-1].split_with_sizes(
            [labelled, unlabelled, unlabelled, len(images) - labelled - 2 * unlabelled]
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
            terms["cavity"] = objective.cavity, (torch.stack(both) * marked).mean()
        return weighted_total(terms)

    def validate(self, network: SASUNetPlusPlus) -> dict[str, float]:
        """Dice by patient, on the native grid, through the inference that users get."""
        if not self.validation:
            return {}
        model = CardiacModel(network, self.recipe.preprocessing, self.device, "in training")
        patients = []
        for entry in self.validation:
            cine = self.cache.cine(entry, entry.labelled_frames)
            truth = np.stack([self.cache.labels(entry, frame) for frame in entry.labelled_frames])
            patients.append(dice_by_structure(segment(cine, model), truth))
        means = np.mean(patients, 0)
        return {"dice": float(means.mean())} | {
            f"dice_{s.key}": float(m) for s, m in zip(STRUCTURES, means, strict=True)
        }
