"""A network's weights, as safetensors: loading them runs no pickle."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import nn

from semiseg.errors import SemiSegError, first_line
from semiseg.files import replacing
from semiseg.models.card import WEIGHTS_FILE


def save_weights(network: nn.Module, folder: Path) -> None:
    with replacing(folder / WEIGHTS_FILE) as partial:
        partial.write_bytes(save({name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}))


def load_weights(network: nn.Module, folder: Path) -> None:
    path = folder / WEIGHTS_FILE
    try:
        network.load_state_dict(load(path.read_bytes()))
    except (SafetensorError, RuntimeError) as error:
        raise SemiSegError(f"{path} is damaged or belongs to another architecture: {first_line(error)}") from error
