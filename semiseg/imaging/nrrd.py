"""NRRD, with Slicer's sequences and multi-volumes."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine, check_size
from semiseg.imaging.geometry import POSITION_TOLERANCE_MM, Array, complete_affine
from semiseg.imaging.units import millimetres_per, times_ms

SLICE_ORIGINS = "SemiSeg_SliceOrigins"  # in LPS, of slices that are unevenly spaced
_TO_LPS = {
    "left-posterior-superior": (1, 1, 1),
    "lps": (1, 1, 1),
    "right-anterior-superior": (-1, -1, 1),
    "ras": (-1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
    "las": (1, -1, 1),
}


def read_nrrd(path: Path) -> Cine:
    with path.open("rb") as file:
        header = nrrd.read_header(file)
        check_size(header["sizes"])
        voxels = nrrd.read_data(header, file, str(path))
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * voxels.ndim)]
    if any("color" in kind or kind == "complex" for kind in kinds):
        raise SemiSegError("the voxels are colour or complex, not MR magnitudes")
    steps = _steps(header, kinds)
    space = [
        axis for axis, step in enumerate(steps) if np.isfinite(step).all() and kinds[axis] != "time" and step.any()
    ]
    if len(space) < 2:
        raise SemiSegError("its header gives no voxel size")
    others = [axis for axis in range(voxels.ndim) if axis not in space and voxels.shape[axis] > 1]
    if len(others) > 1 or len(space) > 3:
        raise SemiSegError(f"it has more axes than space and time: {voxels.shape}")
    if others and "Segment0_ID" in header:
        raise SemiSegError("its segments lie in several layers, so they may overlap; export them as one labelmap")

    units = header.get("space units") or [header.get("units", [""] * voxels.ndim)[space[0]]]
    name = header.get("space", "").lower().removesuffix("-time").removesuffix("t")
    to_lps = np.multiply(_TO_LPS.get(name, (1, 1, 1)), millimetres_per(units[0]))
    origin = np.append(header.get("space origin", []), np.zeros(3))[:3]
    sizes = [*(voxels.shape[axis] for axis in space), 1][:3]
    voxels = np.moveaxis(voxels, space, range(len(space))).reshape((*sizes, -1), order="F").T
    affine = complete_affine(steps[space] * to_lps, origin * to_lps)
    times = _frame_times(header, others[0]) if others else None
    cine = Cine.from_stored(voxels, affine, scanner_space=name in _TO_LPS, frame_times_ms=times)
    return with_slice_origins(cine, header)


def with_slice_origins(cine: Cine, header: Mapping[str, Any]) -> Cine:
    """With uneven slices where they lie. Of a segmentation that Slicer saves again, only the segments' tags last."""
    tags = "|".join(value for key, value in header.items() if re.fullmatch(r"Segment\d+_Tags", key))
    tagged = re.search(rf"{SLICE_ORIGINS}:([^|]*)", tags)
    if not (text := header.get(SLICE_ORIGINS, tagged and tagged[1])):
        return cine
    origins, geometry = np.array(text.split(), float).reshape(-1, 3), cine.geometry
    affine, normal = geometry.affine.copy(), geometry.normal
    step_mm = affine[:3, 2] @ normal
    # Slicer also crops a segmentation to its labelled slices, and may reverse them.
    origins = origins if (origins[-1] - origins[0]) @ normal * step_mm > 0 else origins[::-1]
    before = round((affine[:3, 3] - origins[0]) @ normal / step_mm)
    after = len(origins) - before - cine.pixels.shape[1]
    affine[:3, 3] -= before * affine[:3, 2]
    ends_mm = affine[:3, 3] @ normal + np.array([0, len(origins) - 1]) * step_mm
    if min(before, after) < 0 or not np.allclose(origins[[0, -1]] @ normal, ends_mm, 0, POSITION_TOLERANCE_MM):
        raise SemiSegError(f"its slices are uneven, and its field {SLICE_ORIGINS} no longer fits its grid")
    pixels = np.pad(cine.pixels, ((0, 0), (before, after), (0, 0), (0, 0)))
    return replace(cine, pixels=pixels, geometry=replace(geometry, affine=affine, slice_origins_mm=origins))


def _steps(header: Any, kinds: list[str]) -> Array:
    """For each axis, the move in space from one sample to the next; NaN or zero if it is none."""
    steps = np.zeros((len(kinds), 3))
    if "space directions" in header:
        directions = np.array(header["space directions"], float)[:, :3]
        steps[:, : directions.shape[1]] = directions
    elif "spacings" in header:
        spatial = [
            a for a, kind in enumerate(kinds) if kind in ("domain", "space") and np.isfinite(header["spacings"][a])
        ]
        for direction, axis in enumerate(spatial[:3]):
            steps[axis, direction] = header["spacings"][axis]
    return steps


def _frame_times(header: Any, axis: int) -> tuple[float, ...] | None:
    if "MultiVolume.FrameLabels" in header:
        values, unit = (
            header["MultiVolume.FrameLabels"].split(","),
            header.get("MultiVolume.FrameIdentifyingDICOMTagUnits", ""),
        )
    elif header.get(f"axis {axis} index type") == "numeric" and "units" in header:
        values, unit = header.get(f"axis {axis} index values", "").split(), header["units"][axis]
    else:
        return None
    return times_ms(values, unit) if len(values) == header["sizes"][axis] else None
