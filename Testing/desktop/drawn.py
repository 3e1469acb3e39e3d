"""Drawn inputs, written with what Slicer bundles."""

import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageFilter

from semiseg.cardiac.phantom import make_phantom


def drawn_lesion(path, seed=0, orientation=None):
    """A dark blot on skin, left of the middle, with a red mark in the top left corner."""
    random = np.random.default_rng(seed)
    rows, columns = np.ogrid[:300, :400]
    blot = np.hypot((rows - 140 - 3 * seed) / 55, (columns - 170 + 5 * seed) / (70 + seed)) < 1
    pixels = np.where(blot[..., None], (95, 55, 40), (222, 180, 160)) + random.normal(0, 9, (300, 400, 3))
    pixels[:12, :12] = 255, 0, 0
    picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).filter(ImageFilter.GaussianBlur(1.5))
    exif = Image.Exif()
    if orientation:
        picture, exif[0x0112] = picture.transpose(Image.Transpose.ROTATE_90), 6
    path.parent.mkdir(exist_ok=True)
    picture.save(path, exif=exif, dpi=(300, 300))
    return path


def drawn_cine(path, seed):
    cine = make_phantom(frames=4, slices=8, size_px=160, seed=seed).cine
    frames = [sitk.GetImageFromArray(frame) for frame in cine.pixels]
    for frame in frames:
        frame.SetSpacing(np.linalg.norm(cine.geometry.affine[:3, :3], axis=0).tolist())
    path.parent.mkdir(exist_ok=True)
    sitk.WriteImage(sitk.JoinSeries(frames), str(path))
    return path
