"""Layers that the networks share."""

import copy
from typing import TypeVar

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from semiseg.device import Device

Network = TypeVar("Network", bound=nn.Module)


class ConvNormReLU(nn.Sequential):
    """Convolution, batch normalisation and ReLU. The output is the input's size over `stride`."""

    def __init__(self, inputs: int, outputs: int, *, kernel: int = 3, stride: int = 1) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - stride) // 2, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
        )


def fold_batch_norm(network: nn.Module) -> None:
    """Merge each normalisation into its convolution, in place. The network then only serves for inference."""
    for block in list(network.eval().modules()):
        if isinstance(block, ConvNormReLU):
            convolution, norm, _ = block
            assert isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
            block[0], block[1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()


def for_inference(network: Network, device: Device) -> Network:
    """A folded copy on the device. Its matrices are rounded once, which autocast would do on every call."""
    network = copy.deepcopy(network)
    fold_batch_norm(network)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.to(device.fast_dtype or torch.float32)
    network.to(device.torch_device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network
