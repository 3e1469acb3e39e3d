"""A network's weights, as safetensors: loading them runs no pickle.

A large matrix can be stored in 8 bits, as whole numbers with one scale for each row under "<name>.scale".
The smaller matrices then take 16. A huge one can take 5: its levels as five planes of packed bits, with one scale for
each run of 64 values.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from semiseg.errors import SemiSegError, first_line
from semiseg.files import replacing
from semiseg.models.card import WEIGHTS_FILE

_LARGE, _HUGE = 10_000, 100_000
_BITS, _RUN = 5, 64
_MIDDLE = (2**_BITS - 1) / 2
_SCALE = ".scale"


def save_weights(network: nn.Module, folder: Path, *, eight_bit: bool = False, five_bit: bool = False) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    for name, tensor in list(tensors.items()) if eight_bit else ():
        if five_bit and tensor.ndim == 2 and tensor.numel() >= _HUGE and not tensor.numel() % _RUN:
            tensors[name], tensors[name + _SCALE] = _pack(tensor)
        elif tensor.numel() >= _LARGE and tensor.ndim > 1:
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
        for name in [name for name, tensor in tensors.items() if tensor.dtype == torch.uint8]:
            tensors[name] = _unpack(tensors[name], tensors.pop(name + _SCALE)).reshape(
                network.get_parameter(name).shape
            )
        network.load_state_dict(tensors)
    except (SafetensorError, RuntimeError, KeyError, AttributeError) as error:
        raise SemiSegError(f"{path} is damaged or belongs to another architecture: {first_line(error)}") from error


def _pack(matrix: Tensor) -> tuple[Tensor, Tensor]:
    runs = matrix.reshape(-1, _RUN)
    scale = (runs.abs().amax(1, keepdim=True) / _MIDDLE).clamp(min=1e-7).half()
    levels = (runs / scale + _MIDDLE).round().clamp(0, 2 * _MIDDLE).to(torch.uint8).numpy()
    return torch.from_numpy(np.stack([np.packbits(levels & (1 << bit)) for bit in range(_BITS)])), scale


def _unpack(planes: Tensor, scale: Tensor) -> Tensor:
    levels = sum(np.unpackbits(plane) * np.uint8(1 << bit) for bit, plane in enumerate(planes.numpy()))
    return torch.tensor(levels, dtype=torch.float32).view(-1, _RUN).sub_(_MIDDLE).mul_(scale.float())
