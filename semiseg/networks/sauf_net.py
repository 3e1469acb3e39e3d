"""The network of Lu et al., "SAUF-Net: Structure-Appearance Representation Learning with Uncertainty Feedback for
Semi-Supervised Medical Image Segmentation". docs/methods.md records the choices that the paper leaves open.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from semiseg.errors import SemiSegError
from semiseg.networks.blocks import ConvNormReLU
from semiseg.networks.deformable import GuidedConv
from semiseg.networks.encoders import build_encoder


@dataclass(frozen=True, kw_only=True)
class Architecture:
    encoder: str
    widths: Sequence[int]  # of the decoder's stages, finest first; they take the encoder's deepest feature maps
    sadm_width: int
    fusion_width: int
    auxiliary_width: int
    encoder_blocks: int = 12  # how many of DINOv2's to keep
    sadm: bool = True  # False leaves the encoder and the MLP decoder alone
    dgm: bool = True  # False puts plain convolutions in the DGMs' place

    def __post_init__(self) -> None:
        if not self.widths or min(*self.widths, self.sadm_width, self.fusion_width, self.auxiliary_width) < 1:
            raise SemiSegError(f"the network's widths must be positive, got {self}")


@dataclass(frozen=True)
class Decomposition:
    """SADM's features, F_s and F_a, and the logits of P_s and P_a at the input's size."""

    structure: Tensor
    appearance: Tensor
    structure_logits: Tensor
    appearance_logits: Tensor

    def __getitem__(self, images: slice) -> "Decomposition":
        return Decomposition(*(tensor[images] for tensor in vars(self).values()))


def reliability(main: Tensor, structure: Tensor, appearance: Tensor) -> Tensor:
    """M_rel = (1 - |P - P_s|) |P_s - P_a|, from probabilities."""
    return (1 - (main - structure).abs()) * (structure - appearance).abs()


def resized(maps: Tensor, size: Sequence[int]) -> Tensor:
    return nn.functional.interpolate(maps, tuple(size), mode="bilinear")


class SADM(nn.Module):
    """Structure-appearance decomposition: two independent branches on the deepest feature."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.structure, self.appearance = (
            nn.Sequential(ConvNormReLU(inputs, width), ConvNormReLU(width, width), ConvNormReLU(width, width, kernel=1))
            for _ in range(2)
        )

    def forward(self, deepest: Tensor) -> tuple[Tensor, Tensor]:
        return self.structure(deepest), self.appearance(deepest)


class DGM(nn.Module):
    """G = DCN(Proj(X); from F_s), then out = DCN(Proj(G); from F_a)."""

    def __init__(self, inputs: int, width: int, guide_channels: int, *, deformable: bool) -> None:
        super().__init__()
        self.project = nn.ModuleList(ConvNormReLU(count, width, kernel=1) for count in (inputs, width))
        self.filter = nn.ModuleList(
            GuidedConv(width, guide_channels) if deformable else ConvNormReLU(width, width) for _ in range(2)
        )

    def forward(self, features: Tensor, guides: tuple[Tensor, Tensor]) -> Tensor:
        for project, layer, guide in zip(self.project, self.filter, guides, strict=True):
            features = layer(project(features), guide) if isinstance(layer, GuidedConv) else layer(project(features))
        return features


class MLPDecoder(nn.Module):
    """SegFormer's decoder. Its per-stage projection and its fusion are both linear, so they are one layer here."""

    def __init__(self, inputs: Sequence[int], width: int) -> None:
        super().__init__()
        self.project = nn.ModuleList(nn.Conv2d(count, width, 1, bias=False) for count in inputs)
        self.head = nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(), nn.Conv2d(width, 4, 1), nn.PixelShuffle(2))

    def forward(self, stages: list[Tensor]) -> Tensor:
        size = stages[0].shape[2:]
        logits: Tensor = self.head(sum(resized(layer(x), size) for layer, x in zip(self.project, stages, strict=True)))
        return logits


class AuxiliaryBranch(nn.Sequential):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(
            nn.Upsample(scale_factor=2, mode="bilinear"),
            ConvNormReLU(inputs, width),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            ConvNormReLU(width, width),
            nn.Conv2d(width, 1, 1),
        )


class SAUFNet(nn.Module):
    """Images are normalised (batch, 3, rows, columns). Logits are 32-bit (batch, 1, rows, columns)."""

    def __init__(self, architecture: Architecture, size_px: int, *, pretrained: bool = False) -> None:
        super().__init__()
        self.architecture, self.size = architecture, (size_px, size_px)
        self.encoder = build_encoder(
            architecture.encoder, size_px=size_px, blocks=architecture.encoder_blocks, pretrained=pretrained
        )
        widths, guide = architecture.widths, architecture.sadm_width
        channels = self.encoder.channels[-len(widths) :]
        if len(channels) < len(widths):
            raise SemiSegError(f"{architecture.encoder} has {len(channels)} stages, too few for the widths {widths}")
        self.decoder = MLPDecoder(widths if architecture.sadm else channels, architecture.fusion_width)
        if architecture.sadm:
            self.sadm = SADM(channels[-1], guide)
            self.stages = nn.ModuleList(
                DGM(count + below, width, guide, deformable=architecture.dgm)
                for count, width, below in zip(channels, widths, [*widths[1:], 0], strict=True)
            )
            self.structure_head, self.appearance_head, self.joint_head = (
                AuxiliaryBranch(count * guide, architecture.auxiliary_width) for count in (1, 1, 2)
            )

    def forward(self, images: Tensor) -> tuple[Tensor, Decomposition | None]:
        """The logits of P, and SADM's outputs if the network has it."""
        features = self.encoder(images)[-len(self.architecture.widths) :]
        if not self.architecture.sadm:
            return self._full_size(self.decoder(features)), None
        structure, appearance = self.sadm(features[-1])
        stages: list[Tensor] = []
        for stage, feature in reversed(list(zip(self.stages, features, strict=True))):
            joined = torch.cat([feature, resized(stages[0], feature.shape[2:])], 1) if stages else feature
            stages.insert(0, stage(joined, (structure, appearance)))
        logits = self._full_size(self.structure_head(structure)), self._full_size(self.appearance_head(appearance))
        return self._full_size(self.decoder(stages)), Decomposition(structure, appearance, *logits)

    def joint_logits(self, structure: Tensor, appearance: Tensor) -> Tensor:
        """H([F_s, F_a])."""
        return self._full_size(self.joint_head(torch.cat([structure, appearance], 1)))

    def _full_size(self, logits: Tensor) -> Tensor:
        return resized(logits.float().contiguous(), self.size)
