"""The cases in other tools' folders: ACDC's, nnU-Net's, and images/ with masks/."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from semiseg.cardiac.labels import LV, MYOCARDIUM, RV
from semiseg.errors import SemiSegError, about
from semiseg.files import read_json
from semiseg.imaging.acdc import has_acdc_labels, is_acdc_folder
from semiseg_training.pairs import find_pairs
from semiseg_training.splits import SPLITS_FILE, Splits
from semiseg_training.store.records import Side

NNUNET_FILE, NNUNET_SPLITS_FILE = "dataset.json", "splits_final.json"
_PART_OF_A_PATIENT = re.compile(r"(?i)(_c[0-9a-f]{12})?([_-](frame_?\d+|ed|es))?$")
_SPELLINGS = {
    "background": "background",
    RV.key: "(rv|rightventric(le|ular))(c|cav|cavity|bp|blood|bloodpool)?",
    MYOCARDIUM.key: "(lv|leftventric(le|ular))?myo(cardium)?|mlv|lvm",
    LV.key: "(lv|leftventric(le|ular))(c|cav|cavity|bp|blood|bloodpool)?",
}


@dataclass(frozen=True)
class Item:
    name: str
    image: Path
    labels: Path | None


@dataclass(frozen=True)
class Layout:
    items: list[Item]
    sides: Mapping[str, Side]  # by name, where the folder has a split of its own
    left_out: int  # test cases, which must never train
    label_map: Mapping[int, str] | None = None


def patient_in(name: str, pattern: re.Pattern[str] | None) -> str:
    """Without a pattern, the name less an ending that only tells one patient's frames or phases apart."""
    if pattern is None:
        return _PART_OF_A_PATIENT.sub("", name, count=1) or name
    match = pattern.search(name)
    if not (match and match[min(1, pattern.groups)]):
        raise SemiSegError(f"--patient-pattern finds no patient in the name {name!r}")
    return match[min(1, pattern.groups)]


def find_layout(folder: Path, task: str, label_map: Mapping[int, str] | None = None) -> Layout:
    """`label_map` overrules the folder's own names of its labels."""
    if not folder.is_dir():
        raise SemiSegError(f"{folder}: no such folder")
    if (folder / "imagesTr").is_dir():
        return _nnunet(folder, task, label_map)
    if (folder / "images").is_dir():
        masks = folder / ("labels" if (folder / "labels").is_dir() and not (folder / "masks").is_dir() else "masks")
        items = _paired(folder / "images", masks, task)
    elif patients := [path for path in (folder, *sorted(folder.glob("[!.]*"))) if is_acdc_folder(path)]:
        if task != "cardiac":
            raise SemiSegError(f"{folder} holds cines, and this is a {task} dataset")
        items = [Item(path.resolve().name, path, path if has_acdc_labels(path) else None) for path in patients]
    else:
        raise SemiSegError(f"{folder} has neither ACDC's patient folders, nor nnU-Net's imagesTr/, nor images/")
    if not (folder / SPLITS_FILE).exists():
        return Layout(items, {}, 0, label_map)
    splits = Splits(folder, [])
    sides: dict[str, Side] = {name: "validation" if held else "train" for name, held, _ in splits.for_training("train")}
    kept = [item for item in items if item.name in sides]
    return Layout(kept, sides, len(items) - len(kept), label_map)


def _nnunet(folder: Path, task: str, label_map: Mapping[int, str] | None) -> Layout:
    if other := next(folder.glob("imagesTr/*_0001.*"), None):
        raise SemiSegError(f"{other} is a second channel; SemiSeg takes one file for each image")
    items = _paired(folder / "imagesTr", folder / "labelsTr", task, "_0000")
    if task == "cardiac" and not label_map:
        with about(folder / NNUNET_FILE):
            label_map = _named_labels(read_json(folder / NNUNET_FILE))
    sides = dict[str, Side]()
    if (path := folder / NNUNET_SPLITS_FILE).exists():
        with about(path):
            match read_json(path):
                case [{"train": list(training), "val": list(validation)}, *_]:
                    sides.update(dict.fromkeys(map(str, training), "train"))
                    sides.update(dict.fromkeys(map(str, validation), "validation"))
                case _:
                    raise SemiSegError("it must be a list of folds, each with train and val")
    return Layout(items, sides, len(list(folder.glob("imagesTs/[!.]*"))), label_map)


def _named_labels(description: Any) -> dict[int, str]:
    labels = description.get("labels") if isinstance(description, dict) else None
    if not isinstance(labels, dict):
        raise SemiSegError("it does not name its labels; say what they are with --label-map")
    label_map = {}
    for name, value in labels.items():
        name, value = (value, name) if name.isdecimal() else (name, value)  # nnU-Net 1 has them the other way round
        word = re.sub("[^a-z]", "", str(name).lower())
        key = next((key for key, spelling in _SPELLINGS.items() if re.fullmatch(spelling, word)), None)
        if key is None or not str(value).isdecimal():
            raise SemiSegError(f"the label {name!r} is not known; use --label-map, as in lv=1,myocardium=2,rv=3")
        label_map[int(value)] = key
    return label_map


def _paired(images: Path, labels: Path, task: str, image_ending: str = "") -> list[Item]:
    return [Item(name, *pair) for name, pair in find_pairs(images, labels, task, image_ending).items()]
