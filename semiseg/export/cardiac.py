"""The formats that a cardiac result is written in on request."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from semiseg.errors import SemiSegError

if TYPE_CHECKING:
    from semiseg.cardiac.result import CardiacResult


def _seg_nrrd(result: "CardiacResult", folder: Path) -> None:
    """A file for each phase: Slicer reads no sequence of segmentations from a .seg.nrrd."""
    from semiseg.export.seg_nrrd import SUFFIX, write_seg_nrrd

    frames = {phase: result.metrics[f"{phase}_frame"] for phase in ("ed", "es", "rv_ed", "rv_es")}
    for phase, frame in frames.items():
        if frame is not None and not (phase.startswith("rv_") and frame == frames[phase.removeprefix("rv_")]):
            write_seg_nrrd(folder / f"{phase}{SUFFIX}", result.labels.pixels[frame], result.labels.geometry)


EXPORTS: dict[str, Callable[["CardiacResult", Path], None]] = {"seg-nrrd": _seg_nrrd}


def export(result: "CardiacResult", folder: Path, formats: Iterable[str]) -> None:
    for name in sorted(set(formats)):
        if name not in EXPORTS:
            raise SemiSegError(f"the formats to export are {', '.join(EXPORTS)}, got {name!r}")
        EXPORTS[name](result, folder)
