"""The network of "SAS-SemiUNet++: A Stochastic Consistency Regularized Framework with Scale-Aware Semantic
Recalibration for Cardiac MRI Segmentation". docs/methods.md records the choices that the paper leaves open.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from semiseg.errors import SemiSegError
from semiseg.networks.blocks import ConvNormReLU
from semiseg.networks.sasr import SASR


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The network's shape. The defaults are the paper's size."""

    widths: Sequence[int] = (32, 64, 128, 256, 512)
    dropout: Sequence[float] = (0.5, 0.5, 0.5, 0.5, 0.5)  # for each level, after every node
    classes: int = 4
    stem_stride: int = 1  # above 1 the network works on a coarser grid and its heads restore the input's
    fusion_kernel: int = 3  # of the first convolution in each decoder node
    sasr_branches: int = 3  # 1 leaves the skips plain
    sasr_depthwise: bool = False
    nested: bool = True  # False gives a plain U-Net

    def __post_init__(self) -> None:
        if len(self.widths) < 2 or len(self.dropout) != len(self.widths):
            raise SemiSegError(
                f"the network needs two or more widths and a dropout for each, got {self.widths} and {self.dropout}"
            )
        if not all(0 <= rate < 1 for rate in self.dropout):
            raise SemiSegError(f"dropout must be at least 0 and below 1, got {self.dropout}")
        if min(*self.widths, self.stem_stride, self.sasr_branches) < 1 or self.fusion_kernel not in (1, 3, 5):
            raise SemiSegError(f"sizes must be positive and fusion_kernel 1, 3 or 5, got {self}")

    @property
    def size_multiple(self) -> int:
        """An input's height and width are multiples of this."""
        return self.stem_stride << (len(self.widths) - 1)


def _node(first: ConvNormReLU, width: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(first, ConvNormReLU(width, width), nn.Dropout(dropout))


class SASUNetPlusPlus(nn.Module):
    """U-Net++ with SASR on its skips. Node "i_j" is X(i, j): level i from the top, column j from the encoder."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        widths, stride, depth = architecture.widths, architecture.stem_stride, len(architecture.widths)
        self.encoder = nn.ModuleList()
        self.decoder, self.narrow, self.skips, self.heads = (nn.ModuleDict() for _ in range(4))
        for level, (width, dropout) in enumerate(zip(widths, architecture.dropout, strict=True)):
            first = (
                ConvNormReLU(widths[level - 1], width)
                if level
                else ConvNormReLU(1, width, kernel=3 * stride, stride=stride)
            )
            self.encoder.append(_node(first, width, dropout))
            last = depth - 1 - level
            columns = [j for j in range(1, last + 1) if architecture.nested or j == last]
            for earlier, column in enumerate(columns, start=1):
                name = f"{level}_{column}"
                self.narrow[name] = nn.Conv2d(widths[level + 1], width, 1, bias=False)
                fusion = ConvNormReLU((earlier + 1) * width, width, kernel=architecture.fusion_kernel)
                self.decoder[name] = _node(fusion, width, dropout)
                # Recalibrates the node to the left, once, for this node and all that follow it in the row.
                self.skips[name] = (
                    SASR(width, branches=architecture.sasr_branches, depthwise=architecture.sasr_depthwise)
                    if architecture.sasr_branches > 1
                    else nn.Identity()
                )
                if level == 0:
                    self.heads[name] = nn.Sequential(
                        nn.Conv2d(width, architecture.classes * stride**2, 1), nn.PixelShuffle(stride)
                    )

    def _top_row(self, images: Tensor) -> list[Tensor]:
        newest: list[Tensor] = []
        for level, node in enumerate(self.encoder):
            newest.append(node(nn.functional.max_pool2d(newest[-1], 2) if level else images))
        skips: list[list[Tensor]] = [[] for _ in newest]
        top = []
        for column in range(1, len(newest)):
            for level in range(len(newest) - column):
                name = f"{level}_{column}"
                if name not in self.decoder:
                    continue
                skips[level].append(self.skips[name](newest[level]))
                below = nn.functional.interpolate(self.narrow[name](newest[level + 1]), scale_factor=2, mode="bilinear")
                newest[level] = self.decoder[name](torch.cat([*skips[level], below], 1))
                if level == 0:
                    top.append(newest[0])
        return top

    def all_heads(self, images: Tensor) -> list[Tensor]:
        """The logits of every deep-supervision head; the last is the prediction."""
        return [head(features) for head, features in zip(self.heads.values(), self._top_row(images), strict=True)]

    def forward(self, images: Tensor) -> Tensor:
        """(batch, 1, rows, columns) images to (batch, class, rows, columns) logits."""
        logits: Tensor = list(self.heads.values())[-1](self._top_row(images)[-1])
        return logits
