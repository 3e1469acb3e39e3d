"""Inputs of any size for the timings.

python benchmarks/drawn_inputs.py FOLDER      phantoms of 30, 300 and 3,000 slices; JPEGs of 1, 12 and 96 megapixels
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from semiseg.cardiac.phantom import make_phantom
from semiseg.imaging.cine import Cine
from semiseg.imaging.nifti import write_nifti
from semiseg.imaging.photo import read_photo


def save_photo(path: Path, megapixels: float, source: Path | None) -> None:
    """`source` at that size, or else a drawn lesion with a camera's grain, which is what JPEG spends its time on."""
    height = round((megapixels * 1e6 * 3 / 4) ** 0.5)
    size = height * 4 // 3, height
    if source:
        picture = Image.fromarray(read_photo(source).pixels).resize(size)
    else:
        picture = Image.new("RGB", size, (222, 176, 156))
        ImageDraw.Draw(picture).ellipse(np.multiply(size * 2, (0.2, 0.2, 0.75, 0.8)).tolist(), (105, 62, 44))
        picture = Image.blend(picture, Image.effect_noise(size, 50).convert("RGB"), 0.08)
    picture.save(path, quality=92)


def main(folder: Path) -> None:
    cine = make_phantom(frames=30, size_px=256, seed=7).cine
    for frames in (3, 30, 300):
        pixels = cine.pixels[np.linspace(0, 29, frames).astype(int)]
        write_nifti(Cine(pixels=pixels, geometry=cine.geometry), folder / f"cine-{10 * frames:04}-slices.nii.gz")
    for megapixels in (1, 12, 96):
        save_photo(folder / f"photo-{megapixels:02}-megapixels.jpg", megapixels, None)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
