"""A lesion model's mask for a stored photograph, how sure it is of it, and how right."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from semiseg.imaging.geometry import Array
from semiseg.imaging.photo import Photo
from semiseg.lesion.labels import FINDINGS
from semiseg.lesion.model import load_lesion_model
from semiseg.lesion.segment import segment, segment_and_measure
from semiseg_training.scores import dice
from semiseg_training.store.records import Proposal, Rank

_CHECK_WEIGHT = 0.01


class LesionJudge:
    def __init__(self, model: str | Path, device: str) -> None:
        self.model = load_lesion_model(model, device=device)
        self.identity = self.model.identity

    def scores(self, image: Photo, truth: Mapping[int, Array]) -> list[dict[str, float]]:
        return [{FINDINGS[self.model.finding].name: dice(segment(image.pixels, self.model)[0], truth[0])}]

    def propose(self, image: Photo) -> Proposal:
        """The uncertainty is the unreliable area against the lesion's, so 1 where no lesion was found."""
        result = segment_and_measure(image, self.model)
        assert result.reliability is not None
        unreliable = 1 - result.reliability.clip(0, 1)
        area = float(np.square(unreliable).mean())  # squared, or a faint doubt over all the skin would outweigh it
        doubt = area / (area + float(result.mask.mean())) if result.mask.any() else 1.0
        checks = [finding["text"] for finding in result.metrics["findings"]]
        score = doubt + _CHECK_WEIGHT * len(checks)
        rank = Rank(model=self.identity, score=round(score, 5), uncertainty=round(doubt, 5), checks=checks)
        return Proposal(rank, result.mask[None], (unreliable * 255).round().astype(np.uint8))
