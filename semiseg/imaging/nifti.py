"""NIfTI-1 and NIfTI-2."""

import logging
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine, check_size
from semiseg.imaging.geometry import LPS_TO_RAS, Array
from semiseg.imaging.units import millimetres_per, times_ms

UNEVEN_MARK = b"SemiSeg: uneven slices, see the .semiseg.json"
_GRID_FIELDS = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)


def read_nifti(path: Path) -> Cine:
    log = logging.getLogger("nibabel.global")
    log.disabled, was_disabled = True, log.disabled  # it prints each flaw, and raises for those that matter
    try:
        return _read(path)
    finally:
        log.disabled = was_disabled


def _read(path: Path) -> Cine:
    image: Any = nibabel.load(path, mmap=False)
    check_size(image.shape)
    with nibabel.openers.ImageOpener(str(path)) as file:
        stated = type(image.header).from_fileobj(file, check=False)["pixdim"]  # `load` turns a spacing of 0 into 1
    shape = (*image.shape, 1, 1)
    if sum(size > 1 for size in shape[3:]) > 1:
        raise SemiSegError(f"it has more axes than space and time: {image.shape}")
    voxels = np.asanyarray(image.dataobj).reshape((*shape[:3], -1), order="F").T
    space_unit, time_unit = image.header.get_xyzt_units()
    affine = LPS_TO_RAS @ _affine(image.header, unset=bool(((stated[1:4] == 0) & (np.array(shape[:3]) > 1)).any()))
    affine[:3] *= millimetres_per(space_unit)
    times = times_ms(np.arange(len(voxels)) * float(image.header["pixdim"][4]), time_unit) if shape[3] > 1 else None
    scanner = (image.header["sform_code"] or image.header["qform_code"]) in (1, 2)  # the others are atlases
    return Cine.from_stored(voxels, affine, scanner_space=scanner, frame_times_ms=times, nifti_header=image.header)


def _affine(header: Any, *, unset: bool) -> Array:
    """The matrix to RAS. NIfTI states the spacing twice, and writers often leave one of the two at 1."""
    spacing = np.abs(header["pixdim"][1:4]).astype(float)
    coded = header["sform_code"] or header["qform_code"]
    affine: Array = header.get_best_affine().astype(float) if coded else LPS_TO_RAS.copy()
    scale = np.linalg.norm(affine[:3, :3], axis=0)
    if unset and (not header["sform_code"] or np.allclose(scale, 1, atol=1e-4)):
        raise SemiSegError("its header gives a voxel size of 0")
    if np.allclose(scale, 1, atol=1e-4):
        affine[:3, :3] *= spacing
    elif not unset and not np.allclose(spacing, 1) and not _same_spacing(affine, spacing):
        raise SemiSegError(
            f"its header gives two voxel sizes, {spacing.round(3).tolist()} in pixdim and "
            f"{scale.round(3).tolist()} in the sform; correct the wrong one"
        )
    return affine


def _same_spacing(affine: Array, spacing: Array) -> bool:
    """For a sheared stack, pixdim may hold either the step's length or its part along the slice normal."""
    along_step = np.isclose(np.linalg.norm(affine[:3, :3], axis=0), spacing, rtol=0.005)
    along_normal = np.isclose(1 / np.linalg.norm(np.linalg.pinv(affine[:3, :3]), axis=1), spacing, rtol=0.005)
    return bool((along_step | along_normal).all())


def write_nifti(cine: Cine, path: Path) -> None:
    """Write on the source's own grid. No text of the source's header is copied: it can name the patient."""
    voxels = cine.stored_voxels.T
    source = cine.nifti_header
    if len(cine.pixels) == 1 and (source is None or source["dim"][0] < 4):
        voxels = voxels[..., 0]
    image: Any = nibabel.Nifti1Image(voxels, None)  # type: ignore[no-untyped-call]
    header = image.header
    if source is not None:
        for name in _GRID_FIELDS:
            header[name] = source[name]
    else:
        affine = LPS_TO_RAS @ cine.geometry.stored_affine
        header.set_sform(affine, code="scanner")
        # The qform cannot hold shear; it serves the readers that refuse a sheared sform.
        header.set_qform(affine, code="scanner")
        header.set_xyzt_units("mm", "msec" if cine.frame_times_ms else "unknown")
        if cine.frame_times_ms and len(cine.frame_times_ms) > 1:
            header["pixdim"][4] = abs(np.diff(cine.frame_times_ms).mean())
    if not cine.geometry.evenly_spaced:
        header["descrip"] = UNEVEN_MARK
    image.to_filename(path)
