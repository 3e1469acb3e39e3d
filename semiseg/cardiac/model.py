"""A cardiac network with its preprocessing, on its device."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from semiseg.cardiac.labels import LABEL_VALUES
from semiseg.device import Device, choose_device
from semiseg.errors import SemiSegError, first_line
from semiseg.models.card import CARD_FILE, identity, model_folder, read_card
from semiseg.models.weights import load_weights
from semiseg.networks.blocks import for_inference
from semiseg.networks.sas_unetpp import Architecture, SASUNetPlusPlus

_BATCH_PIXELS = {"cpu": 200_000, "mps": 1_000_000, "cuda": 8_000_000}  # a CPU is fastest within its cache
_BYTES_A_FEATURE = 100  # for each of the top level's values: all the maps that the nested skips keep alive, with room


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    pixel_mm: float
    window_px: int  # the side of the crops that the network was trained on

    def __post_init__(self) -> None:
        if not (0.25 <= self.pixel_mm <= 10 and 16 <= self.window_px <= 1024):
            raise SemiSegError(f"pixel_mm must be 0.25 to 10 and window_px 16 to 1024, got {self}")


class CardiacModel:
    """Holds its own copy of the network, folded for inference."""

    def __init__(self, network: SASUNetPlusPlus, preprocessing: Preprocessing, device: Device, identity: str) -> None:
        self.network = for_inference(network, device)
        self.preprocessing, self.device, self.identity = preprocessing, device, identity

    @property
    def batch_pixels(self) -> int:
        """How many to take at once: on CUDA, no more than half of the free memory holds."""
        device, shape = self.device.torch_device, self.network.architecture
        if device.type != "cuda":
            return _BATCH_PIXELS[device.type]
        free = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
        bytes_a_pixel = _BYTES_A_FEATURE * (1 + shape.widths[0] // shape.stem_stride**2)
        return min(_BATCH_PIXELS["cuda"], free // 2 // bytes_a_pixel)

    def logits(self, images: Tensor) -> Tensor:
        """Standardised (batch, row, column) images to (batch, class, row, column) logits."""
        with torch.inference_mode(), self.device.autocast():
            logits: Tensor = self.network(images[..., None].permute(0, 3, 1, 2))
        return logits.to(torch.float32, memory_format=torch.contiguous_format)


def load_cardiac_model(path: str | Path | None = None, *, device: str = "auto") -> CardiacModel:
    """Load a model folder, by default the bundled one."""
    folder = model_folder(path, task="cardiac")
    card = read_card(folder, task="cardiac")
    if card.labels != LABEL_VALUES:
        raise SemiSegError(f"{folder} has the labels {card.labels}, not {LABEL_VALUES}")
    try:
        network, preprocessing = SASUNetPlusPlus(Architecture(**card.architecture)), Preprocessing(**card.preprocessing)
    except TypeError as error:
        raise SemiSegError(f"{folder / CARD_FILE} is damaged: {first_line(error)}") from error
    load_weights(network, folder)
    return CardiacModel(network, preprocessing, choose_device(device), identity(folder, card))
