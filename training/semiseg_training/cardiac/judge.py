"""A cardiac model's labels for a stored cine, how sure it is of them, and how right."""

import copy
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from semiseg.cardiac.frame import bounding_box, summarise_frame
from semiseg.cardiac.intensity import intensity_range, liveliest_frame, to_unit_range
from semiseg.cardiac.measure import Reading, measure_frames
from semiseg.cardiac.model import load_cardiac_model
from semiseg.cardiac.segment import segment
from semiseg.cardiac.view_check import check_short_axis
from semiseg.cardiac.window import Span, standardise
from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array
from semiseg_training.cardiac.cache import centre_of
from semiseg_training.cardiac.overlap import frame_dice
from semiseg_training.store.records import Proposal, Rank

_MARGIN_MM = 10.0
_CHECK_WEIGHT = 0.01  # in the unit of the uncertainty, which is lost Dice


class CardiacJudge:
    def __init__(self, model: str | Path, device: str) -> None:
        self.model = load_cardiac_model(model, device=device)
        self.identity = self.model.identity
        self.stochastic = copy.deepcopy(self.model)
        for layer in self.stochastic.network.modules():
            if isinstance(layer, nn.Dropout):
                layer.train()

    def scores(self, image: Cine, truth: Mapping[int, Array]) -> list[dict[str, float]]:
        predicted = segment(Cine(pixels=image.pixels[list(truth)], geometry=image.geometry), self.model).pixels
        return [frame_dice(*pair) for pair in zip(predicted, truth.values(), strict=True)]

    def propose(self, image: Cine) -> Proposal:
        labels = segment(image, self.model).pixels
        frames = [summarise_frame(frame) for frame in labels]
        metrics = measure_frames(frames, image.geometry, Reading(model=self.identity))
        phases = {key: metrics[key] for key in ("ed_frame", "es_frame") if metrics[key] is not None}
        checks = {finding["code"]: finding["text"] for finding in metrics["findings"]}
        uncertainty, lost_dice = self._disagreement(image, labels)
        doubt = float(lost_dice[list(phases.values()) or slice(None)].mean())
        score = doubt + _CHECK_WEIGHT * len(checks)
        try:
            check_short_axis(image, labels, frames)
        except SemiSegError as error:  # the model failed outright, or the case wants rejecting
            score, checks = score + 1, {"view": str(error)} | checks
        rank = Rank(
            model=self.identity,
            score=round(score, 5),
            uncertainty=round(doubt, 5),
            checks=list(checks.values()),
            phases=phases,
            centre_px=centre_of(labels),
        )
        slice_scores = uncertainty.sum((2, 3)) / 255 * image.geometry.pixel_area_mm2
        return Proposal(rank, labels, uncertainty, slice_scores)

    def _disagreement(self, cine: Cine, labels: Array) -> tuple[Array, Array]:
        """Of two dropout passes: the chance that they label a voxel differently, and each frame's 1 - expected Dice."""
        uncertainty, lost_dice = np.zeros(labels.shape, np.uint8), np.ones(len(labels))
        if not labels.any():
            return uncertainty, lost_dice
        rows, columns = (
            Span.covering(
                span.start - _MARGIN_MM / spacing,
                span.stop - 1 + _MARGIN_MM / spacing,
                step=self.model.preprocessing.pixel_mm / spacing,
                count=count,
                least=self.model.preprocessing.window_px,
                multiple=self.model.network.architecture.size_multiple,
            )
            for span, spacing, count in zip(
                bounding_box(labels, margin=0), cine.geometry.pixel_spacing_mm, labels.shape[2:], strict=True
            )
        )
        limits = intensity_range(cine.pixels[liveliest_frame(cine.pixels)])
        torch.manual_seed(0)
        for frame, pixels in enumerate(cine.pixels):
            source = torch.from_numpy(
                np.ascontiguousarray(to_unit_range(pixels[:, rows.source, columns.source], limits))
            )
            first, second = self._passes(standardise(rows.to_network() @ source @ columns.to_network().T))
            both, either = ((sums[:, 1:]).sum((0, 2, 3)) for sums in (first * second, first + second))
            lost_dice[frame] = 1 - float((2 * both / either).nan_to_num().mean())
            differ = rows.to_slice() @ (1 - (first * second).sum(1)) @ columns.to_slice().T
            uncertainty[frame, :, rows.inside, columns.inside] = (differ.clamp(0, 1) * 255).round().numpy()
        return uncertainty, lost_dice

    def _passes(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The second sees the slices upside down: the compact network's light dropout alone hardly moves it."""
        images = images.to(self.model.device.torch_device)
        first, second = self.stochastic.logits(images), self.stochastic.logits(images.flip(-2)).flip(-2)
        return first.softmax(1).cpu(), second.softmax(1).cpu()
