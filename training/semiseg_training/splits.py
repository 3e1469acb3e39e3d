"""Which patients, or pictures, of a plain folder train and which validate."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from semiseg.errors import SemiSegError, about
from semiseg.files import read_json

SPLITS_FILE = "splits.json"
VALIDATION_ONE_IN = 5


class Splits:
    """The folder's splits.json; without one, a split of `names` that each name alone decides."""

    def __init__(self, dataset: Path, names: Sequence[str]) -> None:
        self.dataset = dataset
        held_out = [name for name in names if hashlib.sha256(name.encode()).digest()[0] % VALIDATION_ONE_IN == 0]
        self.lists = {"train": sorted({*names} - {*held_out}), "validation": held_out}
        if (dataset / SPLITS_FILE).exists():
            with about(dataset / SPLITS_FILE):
                self.lists = _checked(read_json(dataset / SPLITS_FILE))

    def __getitem__(self, split: str) -> list[str]:
        if split not in self.lists:
            raise SemiSegError(f"{self.dataset} has no split {split!r}; it has: {', '.join(self.lists)}")
        return self.lists[split]

    def for_training(self, labelled_split: str) -> list[tuple[str, bool, bool]]:
        """Each name that training may see, whether it validates, and whether its labels may be read."""
        labelled, training = set(self[labelled_split]), self["train"]
        if outside := sorted(labelled - set(training)):
            raise SemiSegError(f"{outside[0]} of the split {labelled_split!r} is not in the split 'train'")
        trained = [(name, False, name in labelled) for name in [*training, *self.lists.get("unlabeled", [])]]
        return trained + [(name, True, True) for name in self.lists.get("validation", [])]


def _checked(splits: object) -> dict[str, list[str]]:
    lists = splits.values() if isinstance(splits, dict) else [None]
    if not all(isinstance(names, list) and all(isinstance(name, str) for name in names) for names in lists):
        raise SemiSegError("it must map each split's name to a list of names")
    assert isinstance(splits, dict)
    seen = set()
    for name in (name for side in ("train", "unlabeled", "validation", "test") for name in splits.get(side, [])):
        if name in seen:
            raise SemiSegError(f"{name} is listed twice among train, unlabeled, validation and test")
        seen.add(name)
    return splits
