"""The dataset layouts that cardiac training and evaluation read."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from semiseg.cardiac.label_check import checked_labels
from semiseg.cardiac.labels import LV
from semiseg.errors import SemiSegError, about
from semiseg.imaging.acdc import has_acdc_labels, is_acdc_folder, read_acdc_images, read_acdc_labels
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Geometry
from semiseg_training.cardiac.cache import Case
from semiseg_training.splits import Splits

_CAVITY_SLICE_PIXEL_MM = 1.3  # PNG holds no spacing; the zoom of the augmentation covers the error


def patient_splits(dataset: Path) -> Splits:
    patients = sorted(path.name for path in dataset.iterdir() if is_acdc_folder(path))
    if not patients:
        raise SemiSegError(f"{dataset} holds neither images/ nor patient folders in ACDC's layout (with an Info.cfg)")
    return Splits(dataset, patients)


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
    for name, validation, with_labels in patient_splits(dataset).for_training(labelled_split):
        images, labels = read_patient(dataset / name, with_labels=with_labels)
        yield Case(
            side="validation" if validation else "train", images=images, labels=labels.pixels if labels else None
        )


def cavity_patients(folder: Path, split: str = "train") -> Iterator[list[Case]]:
    """Single slices, images/<patient>-*.png, each with a mask of the LV cavity under the same name in masks/."""
    paths = sorted(folder.glob("images/*.png"))
    patients = [[path for path in paths if path.name.startswith(f"{name}-")] for name in Splits(folder, [])[split]]
    if not any(patients):
        raise SemiSegError(f"{folder} has no images/<patient>-*.png of the split {split!r}")
    return ([_cavity_case(path, folder / "masks" / path.name) for path in own] for own in patients if own)


def _cavity_case(path: Path, mask_path: Path) -> Case:
    geometry = Geometry.regular(np.diag([_CAVITY_SLICE_PIXEL_MM, _CAVITY_SLICE_PIXEL_MM, 10.0, 1.0]), 1)
    with about(path), Image.open(path) as picture, Image.open(mask_path) as mask:
        if picture.size != mask.size:
            raise SemiSegError(f"it measures {picture.size}, its mask {mask.size}")
        images = Cine(pixels=np.asarray(picture.convert("F"))[None, None], geometry=geometry)
        cavity = np.asarray(mask.convert("L"))[None, None] > 0
    return Case(side="train", images=images, labels=cavity * np.uint8(LV.value), cavity_only=True)
