"""A plain folder of photographs: images/, and masks/ under the same names."""

from collections.abc import Iterator
from pathlib import Path

from semiseg.errors import SemiSegError
from semiseg.imaging.photo import SUFFIXES, read_mask, read_photo
from semiseg_training.lesion.cache import Example
from semiseg_training.splits import Splits

_MASK_ENDINGS = ("_segmentation", "_Segmentation", "_mask")


class PhotoFolder:
    def __init__(self, folder: Path) -> None:
        self.images, self.masks = _by_name(folder / "images"), _by_name(folder / "masks", _MASK_ENDINGS)
        if not self.images:
            raise SemiSegError(f"{folder} has no pictures in images/")
        if stray := sorted(self.masks.keys() - self.images.keys()):
            raise SemiSegError(f"{self.masks[stray[0]]} has no picture of its name in images/")
        self.splits = Splits(folder, list(self.images))

    def example(self, name: str, *, validation: bool = False, with_mask: bool = True) -> Example:
        if name not in self.images:
            raise SemiSegError(f"{self.splits.dataset} lists {name}, which is not in images/")
        photo = read_photo(self.images[name])
        mask = read_mask(self.masks[name], photo.shape) if with_mask and name in self.masks else None
        return Example(name=name, pixels=photo.pixels, mask=mask, validation=validation)

    def for_training(self, labelled_split: str) -> Iterator[Example]:
        for name, validation, with_mask in self.splits.for_training(labelled_split):
            yield self.example(name, validation=validation, with_mask=with_mask)


def _by_name(folder: Path, endings: tuple[str, ...] = ()) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() in SUFFIXES:
            name = next((path.stem.removesuffix(end) for end in endings if path.stem.endswith(end)), path.stem)
            if found.setdefault(name, path) != path:
                raise SemiSegError(f"{found[name]} and {path.name} have one name")
    return found
