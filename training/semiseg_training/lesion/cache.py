"""The prepared arrays that training reads: one .npy file for each picture, with its mask as a fourth channel."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from semiseg.files import read_json, replacing, write_json
from semiseg.imaging.geometry import Array
from semiseg.lesion.segment import network_view

Role = Literal["labelled", "unlabelled", "validation"]
_OVERSIZE = 1.3  # leaves detail for close-ups


@dataclass(frozen=True, kw_only=True)
class Example:
    name: str
    pixels: Array  # (row, column, 3) bytes
    mask: Array | None
    validation: bool = False


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.roles: list[Role] = read_json(folder / "index.json")

    def numbers(self, role: Role) -> list[int]:
        return [number for number, its in enumerate(self.roles) if its == role]

    def stored(self, number: int) -> Array:
        return np.asarray(np.load(self.folder / f"{number}.npy"))

    def pair(self, number: int) -> tuple[Array, Array]:
        """Square bytes: the picture, and its mask from 0 to 255."""
        stored = self.stored(number)
        return stored[..., :3], stored[..., 3]


def prepared(pixels: Array, mask: Array | None, size_px: int) -> Array:
    size = round(_OVERSIZE * size_px)
    mask = np.zeros((size, size), bool) if mask is None else mask
    return np.dstack([network_view(pixels, size), network_view(mask * np.uint8(255), size)])


def write_cache(folder: Path, examples: Iterable[Example], size_px: int) -> None:
    roles = list[Role]()
    with replacing(folder) as partial:
        partial.mkdir()
        for example in examples:
            if example.mask is None and example.validation:
                continue
            np.save(partial / f"{len(roles)}.npy", prepared(example.pixels, example.mask, size_px))
            roles.append("validation" if example.validation else "unlabelled" if example.mask is None else "labelled")
        write_json(partial / "index.json", roles)
