"""Calls that run a model in the worker, which keeps one loaded for each task. Slicer imports this without torch."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array
from semiseg.imaging.photo import Photo
from semiseg.lesion.result import as_uncertainty
from semiseg.models.card import model_folder
from semiseg.worker.messages import Channel

_loaded: dict[str, tuple[object, Any]] = {}


@dataclass(frozen=True)
class ModelChoice:
    task: str
    model: str  # a bundled model's name, a folder, or empty for the default
    device: str


@dataclass(frozen=True, eq=False)
class Drawing:
    labels: Array  # (frame, slice, row, column)
    model: str
    run: dict[str, str] = field(default_factory=dict)  # what else the study records
    uncertainty: Array | None = None  # likewise, from 0 to 255; it may be coarser


def _model(link: Channel, choice: ModelChoice) -> Any:
    folder = model_folder(choice.model, task=choice.task)
    key = choice, [path.stat().st_mtime_ns for path in sorted(folder.glob("*"))]
    if choice.task not in _loaded or _loaded[choice.task][0] != key:
        import semiseg

        _loaded[choice.task] = key, getattr(semiseg, f"load_{choice.task}_model")(folder, device=choice.device)
    model = _loaded[choice.task][1]
    link.send(kind="device", device=model.device.description)
    return model


def warm(link: Channel, choice: ModelChoice) -> bool:
    """Load the model, and prove the device with a forward pass. Returns whether torch is a CUDA build."""
    import torch

    model = _model(link, choice)
    if choice.task == "cardiac":
        size = model.preprocessing.window_px
        output = model.logits(torch.zeros(1, size, size, device=model.device.torch_device))
    else:
        output, _ = model.predict(torch.zeros(3, *[model.preprocessing.size_px] * 2))
    if not output.isfinite().all():
        raise SemiSegError(f"the model gives no numbers on {model.device.description}")
    return torch.version.cuda is not None


def segment(link: Channel, choice: ModelChoice, image: Cine | Photo) -> Drawing:
    model = _model(link, choice)
    if isinstance(image, Photo):
        from semiseg.lesion import segment as lesion

        mask, reliability = lesion.segment(image.pixels, model)
        labels = mask.view(np.uint8)[None, None]
        return Drawing(labels, model.identity, {"finding": model.finding}, as_uncertainty(reliability))
    from semiseg.cardiac.segment import segment_and_measure

    def progress(done: int, total: int) -> None:
        link.send(kind="progress", share=done / total)

    progress(0, 1)
    return Drawing(segment_and_measure(image, model, progress).labels.pixels, model.identity)
