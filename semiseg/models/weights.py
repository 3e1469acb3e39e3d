"""A network's weights, as safetensors: loading them runs no pickle.

A large matrix can be stored in 8 bits, as whole numbers with one scale for each row under "<name>.scale".
The smaller matrices then take 16.
"""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import nn

from semiseg.errors import SemiSegError, first_line
from semiseg.files import replacing
from semiseg.models.card import WEIGHTS_FILE

_LARGE = 10_000
_SCALE = ".scale"


def save_weights(network: nn.Module, folder: Path, *, eight_bit: bool = False) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    for name, tensor in list(tensors.items()) if eight_bit else ():
        if tensor.numel() >= _LARGE and tensor.ndim > 1:
            across = tuple(range(1, tensor.ndim)) if len(tensor) > 1 else (-1,)
            scale = tensor.abs().amax(across, keepdim=True).clamp(min=1e-12) / 127
            tensors[name], tensors[name + _SCALE] = (tensor / scale).round().to(torch.int8), scale
        elif tensor.ndim > 1:
            tensors[name] = tensor.half()
    with replacing(folder / WEIGHTS_FILE) as partial:
        partial.write_bytes(save(tensors))


def load_weights(network: nn.Module, folder: Path) -> None:
    path = folder / WEIGHTS_FILE
    try:
        tensors = load(path.read_bytes())
        for name in [name for name, tensor in tensors.items() if tensor.dtype == torch.int8]:
            tensors[name] = tensors[name] * tensors.pop(name + _SCALE)
        network.load_state_dict(tensors)
    except (SafetensorError, RuntimeError, KeyError) as error:
        raise SemiSegError(f"{path} is damaged or belongs to another architecture: {first_line(error)}") from error
