"""MetaImage: .mha, and .mhd with its data file."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK

from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine, check_size
from semiseg.imaging.geometry import complete_affine

_itk: Any = SimpleITK  # it is not annotated


def read_metaimage(path: Path) -> Cine:
    reader = _itk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    with _complaints_as_errors():
        reader.ReadImageInformation()
        sizes, channels = reader.GetSize(), reader.GetNumberOfComponents()
        check_size((*sizes, channels))
        voxels = _itk.GetArrayFromImage(reader.Execute())
    if len(sizes) + (channels > 1) > 4:
        raise SemiSegError(f"it has more axes than space and time: {(*sizes, channels)}")
    if channels in (3, 4) and voxels.dtype == np.uint8:
        raise SemiSegError("the voxels are colour, not MR magnitudes")
    if channels > 1:
        voxels = np.moveaxis(voxels, -1, 0)
    steps, origin, space = np.zeros((len(sizes), 4)), np.zeros(4), min(3, len(sizes))
    steps[:, : len(sizes)] = (np.reshape(reader.GetDirection(), (len(sizes), -1)) * reader.GetSpacing()).T
    origin[: len(sizes)] = reader.GetOrigin()
    # The format has no unit of time, so the frames get no times.
    return Cine.from_stored(voxels.reshape(-1, *(*sizes, 1)[2::-1]), complete_affine(steps[:space, :3], origin[:3]))


@contextmanager
def _complaints_as_errors() -> Iterator[None]:
    """MetaIO tells of damage only on the process's standard error, and may then return made-up voxels."""
    sys.stderr.flush()
    saved, failed = os.dup(2), False
    with tempfile.TemporaryFile() as capture:
        os.dup2(capture.fileno(), 2)
        try:
            yield
        except RuntimeError:
            failed = True
        finally:
            os.dup2(saved, 2)
            os.close(saved)
        capture.seek(0)
        complaint = capture.read().decode(errors="replace").strip()
    if failed or complaint:
        raise ValueError(complaint or "its header cannot be read")
