"""The formats that a cardiac result is written in on request. None of it needs torch."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from semiseg.errors import SemiSegError
from semiseg.export.formats import write_formats

if TYPE_CHECKING:
    from semiseg.cardiac.result import CardiacResult


def _seg_nrrd(result: "CardiacResult", folder: Path) -> None:
    """A file for each phase: Slicer reads no sequence of segmentations from a .seg.nrrd."""
    from semiseg.export.seg_nrrd import SUFFIX, write_seg_nrrd

    phases = {phase: result.metrics[f"{phase}_frame"] for phase in ("ed", "es", "rv_ed", "rv_es")}
    frames = {
        phase: frame
        for phase, frame in phases.items()
        if frame is not None and not (phase.startswith("rv_") and frame == phases[phase.removeprefix("rv_")])
    }
    for name, frame in (frames or {f"frame-{frame:03}": frame for frame in _labelled_frames(result)}).items():
        write_seg_nrrd(folder / f"{name}{SUFFIX}", result.labels.pixels[frame], result.labels.geometry)


def _dicom(result: "CardiacResult", folder: Path) -> None:
    from semiseg.export.dicom_objects import write_dicom_objects

    write_dicom_objects(folder, result, _labelled_frames(result))


def _labelled_frames(result: "CardiacResult") -> list[int]:
    frames = [frame for frame, pixels in enumerate(result.labels.pixels) if pixels.any()]
    if not frames:
        raise SemiSegError("there are no labels to export")
    return frames


EXPORTS: dict[str, Callable[["CardiacResult", Path], None]] = {"seg-nrrd": _seg_nrrd, "dicom": _dicom}


def export(result: "CardiacResult", folder: Path, formats: Iterable[str]) -> list[Path]:
    """For "dicom", `result.cine` must be as it was read from its files; `dicom_sources.with_source` makes it so."""
    return write_formats(EXPORTS, result, folder, formats)
