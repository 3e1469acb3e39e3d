"""SAUF-Net's encoders, from timm or transformers. Each gives feature maps from the finest to the deepest.

Only `pretrained` reaches for the Hugging Face Hub, so a stored model loads without a network.
"""

import re
from typing import Any

import torch
from torch import Tensor, nn

from semiseg.errors import SemiSegError, first_line

DINO = "facebook/dinov2-small"
_SEGFORMER_DEPTHS = {"nvidia/mit-b1": [2, 2, 2, 2], "nvidia/mit-b2": [3, 4, 6, 3], "nvidia/mit-b4": [3, 8, 27, 3]}


class Encoder(nn.Module):
    channels: list[int]


def build_encoder(name: str, *, size_px: int, blocks: int, pretrained: bool) -> Encoder:
    try:
        if name == DINO:
            return DinoEncoder(size_px, blocks, pretrained)
        return SegFormerEncoder(name, pretrained) if name in _SEGFORMER_DEPTHS else TimmEncoder(name, pretrained)
    except OSError as error:
        raise SemiSegError(
            f"the weights of {name} cannot be downloaded ({first_line(error)}); "
            "pretrained = false under [run] starts from random ones"
        ) from error


class TimmEncoder(Encoder):
    def __init__(self, name: str, pretrained: bool) -> None:
        import timm

        super().__init__()
        if ":" in name or not timm.is_model(name):
            others = ", ".join([DINO, *_SEGFORMER_DEPTHS])
            raise SemiSegError(f"the encoder must be a convolutional model of timm or one of {others}, got {name!r}")
        body: Any = timm.create_model(name, pretrained=pretrained, features_only=True)
        self.body, self.channels = body, body.feature_info.channels()

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.body(images))


class SegFormerEncoder(Encoder):
    def __init__(self, name: str, pretrained: bool) -> None:
        from transformers import SegformerConfig, SegformerModel

        super().__init__()
        self.channels = [64, 128, 320, 512]
        config = SegformerConfig(depths=_SEGFORMER_DEPTHS[name], hidden_sizes=self.channels)
        self.body = SegformerModel.from_pretrained(name) if pretrained else SegformerModel(config)

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.body(images, output_hidden_states=True).hidden_states)


class DinoEncoder(Encoder):
    """The first blocks of DINOv2-S. Its tokens keep one grid, so three depths are laid out as a pyramid."""

    PATCH_PX = 14
    WIDTH = 384

    def __init__(self, size_px: int, blocks: int, pretrained: bool) -> None:
        from timm.models.vision_transformer import VisionTransformer

        super().__init__()
        if size_px % (2 * self.PATCH_PX) or not 3 <= blocks <= 12:
            raise SemiSegError(f"{DINO} needs size_px a multiple of 28 and 3 to 12 blocks, got {size_px} and {blocks}")
        self.channels = [self.WIDTH // 4, self.WIDTH, self.WIDTH]
        self.taps = [blocks // 2 - 1, blocks - 2, blocks - 1]
        self.body: Any = VisionTransformer(
            size_px,
            self.PATCH_PX,
            num_classes=0,
            embed_dim=self.WIDTH,
            depth=blocks,
            num_heads=6,
            init_values=1.0,
            weight_init="skip",
        )
        for embedding in (self.body.cls_token, self.body.pos_embed):  # "skip" saves time, but leaves these unset
            assert embedding is not None
            nn.init.normal_(embedding, std=0.02)
        if pretrained:
            self._load_published_weights()

    def _load_published_weights(self) -> None:
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file
        from timm.layers.pos_embed import resample_abs_pos_embed

        published = load_file(hf_hub_download(DINO, "model.safetensors"))
        names = {
            r"^blocks": "encoder.layer",
            r"attn\.qkv": "attention.attention.{}",
            r"attn\.proj": "attention.output.dense",
            r"ls(\d)\.gamma": r"layer_scale\1.lambda1",
            r"^patch_embed\.proj": "embeddings.patch_embeddings.projection",
            r"^cls_token": "embeddings.cls_token",
            r"^pos_embed": "embeddings.position_embeddings",
            r"^norm": "layernorm",
        }
        state = {}
        for key in self.body.state_dict():
            theirs = key
            for pattern, replacement in names.items():
                theirs = re.sub(pattern, replacement, theirs)
            parts = ("query", "key", "value") if "{}" in theirs else ("",)
            state[key] = torch.cat([published[theirs.format(part)] for part in parts])
        state["pos_embed"] = resample_abs_pos_embed(state["pos_embed"], list(self.body.patch_embed.grid_size))
        self.body.load_state_dict(state)

    def forward(self, images: Tensor) -> list[Tensor]:
        for block in self.body.blocks:  # on a CPU the fused kernel is the slower one for so few tokens
            block.attn.fused_attn = images.device.type != "cpu"
        maps: Any = self.body.forward_intermediates(images, indices=self.taps, norm=True, intermediates_only=True)
        early, late, last = maps
        return [nn.functional.pixel_shuffle(early, 2), late, nn.functional.avg_pool2d(last, 2)]
