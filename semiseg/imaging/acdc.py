"""A patient's folder in the layout of the ACDC challenge."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine, Subject
from semiseg.imaging.files import read_file

_FRAME = re.compile(r"[^.].*_frame(\d+)(_gt)?\.nii(\.gz)?", re.IGNORECASE)
_WHOLE_CINE = re.compile(r"[^.].*_4d\.nii(\.gz)?", re.IGNORECASE)
_ENTRY = re.compile(r"^\W*(\w+)\s*[:=]\s*(\S.*?)\s*$", re.MULTILINE)


def is_acdc_folder(folder: Path) -> bool:
    return os.path.isfile(folder / "Info.cfg")


def read_acdc_images(folder: Path) -> Cine:
    """The 4D file; without one, a cine of two frames: end-diastole, then end-systole."""
    info = _read_info(folder)
    whole = _only(folder, _WHOLE_CINE)
    cine = read_file(whole) if whole else _read_phases(folder, info, labels=False)
    return replace(cine, subject=_subject(info))


def has_acdc_labels(folder: Path) -> bool:
    return any(match[2] for path in folder.iterdir() if (match := _FRAME.fullmatch(path.name)))


def read_acdc_labels(folder: Path) -> Cine:
    """The reference labels, in the frames of `read_acdc_images`. The frames between the phases are empty."""
    info = _read_info(folder)
    labels = _read_phases(folder, info, labels=True)
    if whole := _only(folder, _WHOLE_CINE):
        cine, frames = read_file(whole), [number - 1 for number in _phase_numbers(info)]
        if cine.pixels.shape[1:] != labels.pixels.shape[1:] or not 0 <= min(frames) <= max(frames) < len(cine.pixels):
            raise SemiSegError("the labels do not fit the 4D file's grid or frames")
        pixels = np.zeros(cine.pixels.shape, labels.pixels.dtype)
        pixels[frames] = labels.pixels
        labels = replace(labels, pixels=pixels, frame_times_ms=cine.frame_times_ms)
    return replace(labels, subject=_subject(info))


def _read_info(folder: Path) -> dict[str, str]:
    text = (folder / "Info.cfg").read_text(encoding="utf-8-sig", errors="replace")
    return {key.lower(): value for key, value in _ENTRY.findall(text)}


def _number(info: dict[str, str], key: str) -> float | None:
    text = info.get(key.lower())
    try:
        return None if text is None else float(text)
    except ValueError:
        raise SemiSegError(f"Info.cfg gives {key} as {text!r}, which is not a number such as 74.5") from None


def _subject(info: dict[str, str]) -> Subject:
    return Subject.from_source(height_cm=_number(info, "Height"), weight_kg=_number(info, "Weight"))


def _phase_numbers(info: dict[str, str]) -> list[int]:
    """ED and ES, counted from 1."""
    numbers = [_number(info, key) for key in ("ED", "ES")]
    if not all(number is not None and number.is_integer() for number in numbers):
        raise SemiSegError("Info.cfg must give the frame numbers in UTF-8 lines such as 'ED: 1' and 'ES: 12'")
    return [int(number or 0) for number in numbers]


def _only(folder: Path, pattern: re.Pattern[str]) -> Path | None:
    paths = sorted(path for path in folder.iterdir() if pattern.fullmatch(path.name))
    if len({path.name.lower().removesuffix(".gz") for path in paths}) > 1:
        raise SemiSegError(f"both {paths[0].name} and {paths[-1].name} are there; keep one patient in a folder")
    return paths[0] if paths else None


def _read_phases(folder: Path, info: dict[str, str], *, labels: bool) -> Cine:
    suffix = "_gt" if labels else ""
    phases = []
    for number in _phase_numbers(info):
        path = _only(folder, re.compile(rf"[^.].*_frame0*{number}{suffix}\.nii(\.gz)?", re.IGNORECASE))
        if path is None:
            raise SemiSegError(f"Info.cfg names frame {number}, but there is no *_frame{number:02}{suffix}.nii.gz")
        phases.append(read_file(path))
    first, second = phases
    same_grid = np.allclose(first.geometry.affine, second.geometry.affine, atol=1e-3)
    if first.pixels.shape != second.pixels.shape or len(first.pixels) > 1 or not same_grid:
        raise SemiSegError("its ED and ES files are not two volumes on one grid")
    return first.with_pixels(np.concatenate([first.pixels, second.pixels]))
