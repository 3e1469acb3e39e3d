"""What a model folder says about itself. Reading it needs no torch."""

import hashlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from semiseg.errors import SemiSegError, first_line
from semiseg.files import read_json, write_json

FORMAT_VERSION = 2  # 1 is the same without weights in 5 bits
CARD_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
BUNDLED = {"cardiac": ("cardiac",), "lesion": ("skin", "polyp")}  # for each task; the first is its default


@dataclass(frozen=True, kw_only=True)
class ModelCard:
    name: str
    task: str
    architecture: dict[str, Any]
    preprocessing: dict[str, Any]
    labels: dict[str, int]
    licence: str
    training: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)


def model_folder(model: str | Path | None, *, task: str) -> Path:
    """A bundled model's name, a folder, or nothing for the task's default."""
    name = str(model or BUNDLED[task][0])
    return Path(__file__).parent / name if name in BUNDLED[task] else Path(name)


def write_card(folder: Path, card: ModelCard) -> None:
    write_json(folder / CARD_FILE, {"format_version": FORMAT_VERSION} | asdict(card))


def read_card(folder: Path, *, task: str) -> ModelCard:
    for name in (CARD_FILE, WEIGHTS_FILE):
        if not (folder / name).is_file():
            raise SemiSegError(f"{folder} is not a model folder: it has no {name}")
    try:
        content = dict(read_json(folder / CARD_FILE))
        version = content.pop("format_version", None)
        if version not in (1, FORMAT_VERSION):
            raise SemiSegError(f"{folder} has model format {version}; this SemiSeg reads up to {FORMAT_VERSION}")
        card = ModelCard(**content)
    except (ValueError, TypeError) as error:
        raise SemiSegError(f"{folder / CARD_FILE} is damaged: {first_line(error)}") from error
    if card.task != task:
        raise SemiSegError(f"{folder} is a {card.task} model, not a {task} one")
    return card


def identity(folder: Path, card: ModelCard) -> str:
    """The name and a digest of the weights, as every result quotes it."""
    return f"{card.name} {hashlib.sha256((folder / WEIGHTS_FILE).read_bytes()).hexdigest()[:12]}"
