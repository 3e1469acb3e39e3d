"""A lesion network with its preprocessing, on its device."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from semiseg.device import Device, choose_device
from semiseg.errors import SemiSegError, first_line
from semiseg.lesion.labels import FINDINGS
from semiseg.models.card import CARD_FILE, identity, model_folder, read_card
from semiseg.models.weights import load_weights
from semiseg.networks.blocks import for_inference
from semiseg.networks.sauf_net import Architecture, SAUFNet, reliability

_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_FLIPS = ((), (-2, -1), (-1,), (-2,))


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    size_px: int  # the whole picture is resized to this square
    views: int = 1  # how many flips of it are averaged

    def __post_init__(self) -> None:
        if not (32 <= self.size_px <= 2048 and self.views in (1, 2, 4)):
            raise SemiSegError(f"size_px must be 32 to 2048 and views 1, 2 or 4, got {self}")


def normalise(images: Tensor) -> Tensor:
    """(batch, 3, row, column) colours from 0 to 1, as the encoders were pretrained to see them."""
    mean, deviation = (images.new_tensor(values)[:, None, None] for values in (_IMAGENET_MEAN, _IMAGENET_DEVIATION))
    return ((images - mean) / deviation).contiguous(memory_format=torch.channels_last)


class LesionModel:
    """Holds its own copy of the network, folded for inference."""

    def __init__(
        self, network: SAUFNet, preprocessing: Preprocessing, device: Device, identity: str, finding: str
    ) -> None:
        self.network = for_inference(network, device)
        self.preprocessing, self.device, self.identity, self.finding = preprocessing, device, identity, finding

    def predict(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """One (3, row, column) picture's probability and reliability maps, each (row, column)."""
        flips = _FLIPS[: self.preprocessing.views]
        views = normalise(torch.stack([image.flip(axes) for axes in flips]).to(self.device.torch_device))
        with torch.inference_mode(), self.device.autocast():
            logits, parts = self.network(views)

        def averaged(maps: Tensor) -> Tensor:
            return torch.stack([view[0].sigmoid().flip(axes) for view, axes in zip(maps, flips, strict=True)]).mean(0)

        main = averaged(logits)
        sides = (averaged(parts.structure_logits), averaged(parts.appearance_logits)) if parts else (main, 1 - main)
        return main.cpu(), reliability(main, *sides).cpu()


def load_lesion_model(model: str | Path | None = None, *, device: str = "auto") -> LesionModel:
    """Load "skin" (the default), "polyp", or a model's folder."""
    folder = model_folder(model, task="lesion")
    card = read_card(folder, task="lesion")
    try:
        preprocessing = Preprocessing(**card.preprocessing)
        network = SAUFNet(Architecture(**card.architecture), preprocessing.size_px)
        (finding,) = card.labels
    except (TypeError, ValueError) as error:
        raise SemiSegError(f"{folder / CARD_FILE} is damaged: {first_line(error)}") from error
    if finding not in FINDINGS:
        raise SemiSegError(f"{folder} has the label {finding!r}, not {' or '.join(FINDINGS)}")
    load_weights(network, folder)
    return LesionModel(network, preprocessing, choose_device(device), identity(folder, card), finding)
