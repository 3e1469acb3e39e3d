"""The public data sets' cases with their true labels, for the benchmarks of the annotators' loop."""

from collections.abc import Iterator
from pathlib import Path

from semiseg.imaging.geometry import Array
from semiseg.imaging.photo import Photo
from semiseg_training.cardiac.sources import patient_splits, read_patient
from semiseg_training.lesion.sources import PhotoFolder
from semiseg_training.store.records import Image

DATA = Path(__file__).parents[2] / "shared" / "data"
TASKS = {"cardiac": "cardiac", "skin": "lesion", "polyp": "lesion"}  # of each bundled model
_FOLDERS = {"cardiac": "acdc", "skin": "isic2016", "polyp": "kvasir-seg"}


def public_cases(data: Path, model: str, split: str) -> Iterator[tuple[str, Image, Array]]:
    folder = data / _FOLDERS[model]
    if model == "cardiac":
        for name in patient_splits(folder)[split]:
            cine, labels = read_patient(folder / name)
            assert labels
            yield name, cine, labels.pixels
    else:
        photos = PhotoFolder(folder)
        for example in map(photos.example, photos.splits[split]):
            assert example.mask is not None
            yield example.name, Photo(pixels=example.pixels), example.mask
