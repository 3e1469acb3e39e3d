"""Telling an annotators' dataset from a plain folder, without loading what reads either."""

from pathlib import Path

from semiseg.errors import about
from semiseg.files import read_json

DATASET_FILE = "dataset.json"
FORMAT = "SemiSeg dataset"  # nnU-Net has a dataset.json too


def is_dataset(folder: Path) -> bool:
    with about(path := folder / DATASET_FILE):
        return path.is_file() and isinstance(stored := read_json(path), dict) and stored.get("format") == FORMAT
