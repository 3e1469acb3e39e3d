"""Modulated deformable convolution (DCNv2) through `grid_sample`.

It gives torchvision's `deform_conv2d` results, is quicker on a CPU, and also runs on MPS.
"""

import torch
from torch import Tensor, nn

TAPS = 9


def deform_conv(features: Tensor, offsets: Tensor, mask: Tensor, weight: Tensor) -> Tensor:
    """A 3 x 3 convolution whose tap k is moved by offsets[:, 2k] rows and offsets[:, 2k + 1] columns, and scaled."""
    batch, channels, rows, columns = features.shape
    # 16-bit coordinates would be off by a good part of a pixel.
    with torch.autocast(features.device.type, enabled=False):
        row, column, tap = (torch.arange(count, device=features.device) for count in (rows, columns, TAPS))
        moves = offsets.float().reshape(batch, TAPS, 2, rows, columns)
        down = moves[:, :, 0] + (row[:, None] + (tap // 3 - 0.5)[:, None, None])
        across = moves[:, :, 1] + (column + (tap % 3 - 0.5)[:, None, None])
        grid = torch.stack([across * (2 / columns) - 1, down * (2 / rows) - 1], -1).flatten(2, 3)
        samples = nn.functional.grid_sample(features.float().contiguous(), grid, align_corners=False)
        samples = samples * mask.float().reshape(batch, 1, TAPS, -1)
        output = weight.float().flatten(1) @ samples.reshape(batch, channels * TAPS, -1)
    return output.reshape(batch, -1, rows, columns)


class GuidedConv(nn.Module):
    """A deformable convolution, with normalisation and ReLU, whose offsets and mask come from another feature map."""

    def __init__(self, channels: int, guide_channels: int) -> None:
        super().__init__()
        self.adapt = nn.Conv2d(guide_channels, channels, 1)
        self.steer = nn.Conv2d(channels, 3 * TAPS, 3, padding=1)
        for parameter in self.steer.parameters():
            nn.init.zeros_(parameter)  # it starts as a plain convolution
        self.kernel = nn.Conv2d(channels, channels, 3, bias=False)
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, features: Tensor, guide: Tensor) -> Tensor:
        # A 1 x 1 convolution commutes with bilinear resizing, and costs less before it.
        steering = self.steer(nn.functional.interpolate(self.adapt(guide), features.shape[2:], mode="bilinear"))
        offsets, mask = steering.split([2 * TAPS, TAPS], 1)
        output: Tensor = self.norm(deform_conv(features, offsets, mask.sigmoid(), self.kernel.weight))
        return output.relu().to(features.dtype, memory_format=torch.channels_last)
