"""MetaImage: .mha, and .mhd with its data file."""

from pathlib import Path

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine, check_size
from semiseg.imaging.geometry import complete_affine
from semiseg.imaging.itk import complaints, itk


def read_metaimage(path: Path) -> Cine:
    reader = itk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    with complaints():
        reader.ReadImageInformation()
        sizes, channels = reader.GetSize(), reader.GetNumberOfComponents()
        check_size((*sizes, channels))
        voxels = itk.GetArrayFromImage(reader.Execute())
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
