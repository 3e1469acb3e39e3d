"""The images of one folder, each with the labels of its name in another."""

from collections.abc import Callable
from pathlib import Path

from semiseg.errors import SemiSegError
from semiseg.imaging.files import format_of, without_suffix
from semiseg.imaging.photo import SUFFIXES
from semiseg.imaging.photo_cases import MASK_ENDING


def find_pairs(images: Path, labels: Path, task: str, image_ending: str = "") -> dict[str, tuple[Path, Path | None]]:
    found = _by_name(images, task, lambda name: name.removesuffix(image_ending))
    drawn = _by_name(labels, task, lambda name: name if name in found else MASK_ENDING.sub("", name))
    if not found:
        kind = "NIfTI, NRRD or MetaImage files" if task == "cardiac" else "pictures"
        raise SemiSegError(f"{images.parent} has no {kind} in {images.name}/")
    if stray := sorted(drawn.keys() - found.keys()):
        raise SemiSegError(f"{drawn[stray[0]]} has no picture of its name in {images.name}/")
    return {name: (path, drawn.get(name)) for name, path in found.items()}


def _by_name(folder: Path, task: str, tidy: Callable[[str], str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        if format_of(path) if task == "cardiac" else path.suffix.lower() in SUFFIXES:
            name = tidy(without_suffix(path) if task == "cardiac" else path.stem)
            if found.setdefault(name, path) != path:
                raise SemiSegError(f"{found[name]} and {path.name} have one name")
    return found
