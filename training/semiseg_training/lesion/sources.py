"""A plain folder of photographs: images/, and masks/ under the same names."""

from collections.abc import Iterator
from pathlib import Path

from semiseg.errors import SemiSegError
from semiseg.imaging.photo import read_mask, read_photo
from semiseg_training.lesion.cache import Example
from semiseg_training.pairs import find_pairs
from semiseg_training.splits import Splits


class PhotoFolder:
    def __init__(self, folder: Path) -> None:
        self.pairs = find_pairs(folder / "images", folder / "masks", "lesion")
        self.splits = Splits(folder, list(self.pairs))

    def example(self, name: str, *, validation: bool = False, with_mask: bool = True) -> Example:
        if name not in self.pairs:
            raise SemiSegError(f"{self.splits.dataset} lists {name}, which is not in images/")
        image, labels = self.pairs[name]
        photo = read_photo(image)
        mask = read_mask(labels, photo.shape) if with_mask and labels else None
        return Example(name=name, pixels=photo.pixels, mask=mask, validation=validation)

    def for_training(self, labelled_split: str) -> Iterator[Example]:
        for name, validation, with_mask in self.splits.for_training(labelled_split):
            yield self.example(name, validation=validation, with_mask=with_mask)
