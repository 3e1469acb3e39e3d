"""Unsaved edits on disk, in a folder that only the user can read.

A file holds contours and what the user entered, but no image and no name. It is found again by a
digest of the image's pixels, so it can only ever return to the same patient's scan.
"""

import json
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from semiseg.errors import SemiSegError, first_line
from semiseg.files import replacing
from semiseg.scene.editor import State
from semiseg.scene.snapshot import Layer, SegmentState, Snapshot

FORMAT_VERSION = 1


def recovery_files(folder: Path, digest: str = "") -> list[Path]:
    """The newest first."""
    return sorted(folder.glob(f"{digest or '[0-9a-f]*'}-*.npz"), key=lambda path: -path.stat().st_mtime)


def write_recovery(path: Path, state: State, reading: Any, drawn: dict[str, str]) -> None:
    frames = [
        {
            "segments": [asdict(segment) for segment in snapshot.segments],
            "layers": [{"start": layer.start, "affine": layer.affine.tolist()} for layer in snapshot.layers],
        }
        for snapshot in state.frames
    ]
    index = {"format_version": FORMAT_VERSION, "model": state.model, "reading": asdict(reading), "frames": frames}
    index["drawn"] = drawn
    arrays = {
        f"{f}-{n}": layer.voxels for f, snapshot in enumerate(state.frames) for n, layer in enumerate(snapshot.layers)
    }
    for folder in reversed(path.parents[:2]):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.touch(mode=0o600)
        with partial.open("wb") as file:
            np.savez(file, index=json.dumps(index), **arrays)  # type: ignore[arg-type]


def read_recovery(path: Path) -> tuple[State, dict[str, Any], dict[str, str]]:
    """The segments, the reading, and what the model drew."""
    try:
        with np.load(path) as arrays:
            index = json.loads(arrays["index"].item())
            if index["format_version"] != FORMAT_VERSION:
                raise ValueError(f"it has format {index['format_version']}")
            frames = [
                Snapshot(
                    [SegmentState(**segment) for segment in frame["segments"]],
                    [
                        Layer(arrays[f"{f}-{n}"], layer["start"], np.array(layer["affine"]))
                        for n, layer in enumerate(frame["layers"])
                    ],
                )
                for f, frame in enumerate(index["frames"])
            ]
        return State(frames, index["model"]), index["reading"], index["drawn"]
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise SemiSegError(f"the recovery file {path} cannot be read: {first_line(error)}") from error
