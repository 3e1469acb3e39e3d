"""The formats that a lesion result is written in on request."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from semiseg.export.formats import write_formats

if TYPE_CHECKING:
    from semiseg.lesion.result import LesionResult


def _seg_nrrd(result: "LesionResult", folder: Path) -> None:
    """One slice, placed as ITK places a picture. Without a calibration, a pixel is the unit."""
    import numpy as np

    from semiseg.export.seg_nrrd import SUFFIX, write_seg_nrrd
    from semiseg.imaging.geometry import Geometry
    from semiseg.lesion.labels import FINDINGS

    side = result.reading.mm_per_pixel or 1.0
    geometry = Geometry.regular(np.diag([side, side, 1, 1]), 1)
    write_seg_nrrd(folder / f"mask{SUFFIX}", result.mask[None], geometry, [FINDINGS[result.reading.finding]])


EXPORTS: dict[str, Callable[["LesionResult", Path], None]] = {"seg-nrrd": _seg_nrrd}


def export(result: "LesionResult", folder: Path, formats: Iterable[str]) -> list[Path]:
    return write_formats(EXPORTS, result, folder, formats)
