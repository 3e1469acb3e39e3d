"""The dataset layouts that cardiac training and evaluation read."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from semiseg.cardiac.label_check import checked_labels
from semiseg.cardiac.labels import LV
from semiseg.errors import SemiSegError, about
from semiseg.files import read_json
from semiseg.imaging.acdc import has_acdc_labels, is_acdc_folder, read_acdc_images, read_acdc_labels
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Geometry
from semiseg_training.cardiac.cache import Case, Side

SPLITS_FILE = "splits.json"
_VALIDATION_ONE_IN = 5
_CAVITY_SLICE_PIXEL_MM = 1.3  # PNG holds no spacing; the zoom of the augmentation covers the error


def read_splits(dataset: Path) -> dict[str, list[str]]:
    """The dataset's splits.json; without one, a split that each patient's name alone decides."""
    if not dataset.is_dir():
        raise SemiSegError(f"{dataset}: no such folder")
    if (dataset / SPLITS_FILE).exists():
        with about(dataset / SPLITS_FILE):
            splits = read_json(dataset / SPLITS_FILE)
            if not isinstance(splits, dict) or not all(isinstance(names, list) for names in splits.values()):
                raise SemiSegError("it must map each split's name to a list of patients")
            sides = [name for side in ("train", "validation", "test") for name in splits.get(side, [])]
            if repeated := sorted({name for name in sides if sides.count(name) > 1}):
                raise SemiSegError(f"{repeated[0]} is listed twice among train, validation and test")
        return splits
    patients = sorted(path.name for path in dataset.iterdir() if is_acdc_folder(path))
    if not patients:
        raise SemiSegError(f"{dataset} holds no patient folders in ACDC's layout (each with an Info.cfg)")
    held_out = [name for name in patients if hashlib.sha256(name.encode()).digest()[0] % _VALIDATION_ONE_IN == 0]
    return {"train": [name for name in patients if name not in held_out], "validation": held_out}


def patients_of(dataset: Path, split: str) -> list[str]:
    splits = read_splits(dataset)
    if split not in splits:
        raise SemiSegError(f"{dataset} has no split {split!r}; it has: {', '.join(splits)}")
    return splits[split]


def read_patient(folder: Path, *, with_labels: bool = True) -> tuple[Cine, Cine | None]:
    """A patient's images, and the labels if there are any."""
    with about(folder):
        images = read_acdc_images(folder)
        if not (with_labels and has_acdc_labels(folder)):
            return images, None
        labels = checked_labels(read_acdc_labels(folder))
        if labels.pixels.shape != images.pixels.shape:
            raise SemiSegError(f"its labels have the shape {labels.pixels.shape}, its images {images.pixels.shape}")
        return images, images.with_pixels(labels.pixels)


def patient_cases(dataset: Path, labelled_split: str) -> Iterator[Case]:
    """The training and validation patients. Training patients outside `labelled_split` have their labels unread."""
    labelled = set(patients_of(dataset, labelled_split))
    training = patients_of(dataset, "train")
    if outside := sorted(labelled - set(training)):
        raise SemiSegError(f"{outside[0]} of the split {labelled_split!r} is not a training patient")
    sides: dict[Side, list[str]] = {"train": training, "validation": read_splits(dataset).get("validation", [])}
    for side, names in sides.items():
        for name in names:
            images, labels = read_patient(dataset / name, with_labels=side == "validation" or name in labelled)
            yield Case(side=side, images=images, labels=labels.pixels if labels else None)


def cavity_cases(folder: Path, split: str = "train") -> Iterator[Case]:
    """Single slices, images/<patient>-*.png, each with a mask of the LV cavity under the same name in masks/."""
    geometry = Geometry.regular(np.diag([_CAVITY_SLICE_PIXEL_MM, _CAVITY_SLICE_PIXEL_MM, 10.0, 1.0]), 1)
    prefixes = tuple(f"{patient}-" for patient in patients_of(folder, split))
    paths = [path for path in sorted(folder.glob("images/*.png")) if path.name.startswith(prefixes)]
    if not paths:
        raise SemiSegError(f"{folder} has no images/<patient>-*.png of the split {split!r}")
    for path in paths:
        with about(path), Image.open(path) as picture, Image.open(folder / "masks" / path.name) as mask:
            if picture.size != mask.size:
                raise SemiSegError(f"it measures {picture.size}, its mask {mask.size}")
            images = Cine(pixels=np.asarray(picture.convert("F"))[None, None], geometry=geometry)
            cavity = np.asarray(mask.convert("L"))[None, None] > 0
        yield Case(side="train", images=images, labels=cavity * np.uint8(LV.value), cavity_only=True)
