"""Stacks that are no short-axis cine, for the tests and benchmarks/checks.py."""

from dataclasses import replace

import numpy as np
from PIL import Image
from scipy import ndimage

from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Geometry


def stack_of(pixels, pixel_mm=1.5, distance_mm=10.0):
    return Cine(pixels=pixels, geometry=Geometry.regular(np.diag([pixel_mm, pixel_mm, distance_mm, 1]), len(pixels[0])))


def noise(seed, blur_px=0.0):
    pixels = np.random.default_rng(seed).standard_normal((2, 8, 128, 128), np.float32)
    return stack_of(ndimage.gaussian_filter(pixels, (0, blur_px / 8, blur_px, blur_px)))


def long_axis(cine, labels, degrees, *, slices=7, order=1):
    """Planes 8 mm apart, parallel to the LV's long axis, cut from a short-axis stack."""
    pixel_mm, size = 1.5, 128
    centre = np.argwhere(labels.pixels[0] == 3).mean(0)
    across, along, beside = np.meshgrid(
        (np.arange(slices) - slices // 2) * 8.0, *[(np.arange(size) - size / 2) * pixel_mm] * 2, indexing="ij"
    )
    sin, cos = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    offsets_mm = np.stack([along, beside * sin + across * cos, beside * cos - across * sin], -1)
    points = np.moveaxis(
        centre + offsets_mm / (cine.geometry.slice_distance_mm, *cine.geometry.pixel_spacing_mm), -1, 0
    )
    pixels = [ndimage.map_coordinates(frame, points, order=order, mode="grid-constant") for frame in cine.pixels]
    return stack_of(np.stack(pixels), pixel_mm, 8.0)


def beside_the_heart(cine, labels):
    """The largest part of the field on one side of the heart: liver, stomach, lung and chest wall."""
    _, _, rows, columns = np.nonzero(labels.pixels)
    parts = (
        cine.pixels[..., : rows.min(), :],
        cine.pixels[..., rows.max() :, :],
        cine.pixels[..., : columns.min()],
        cine.pixels[..., columns.max() :],
    )
    return replace(cine, pixels=max(parts, key=lambda part: part.sum()), nifti_header=None)


def photograph(path):
    """It shrinks along the stack and from the first frame to the second, as a heart would."""
    with Image.open(path) as image:
        grey = np.asarray(image.convert("F").resize((128, 128)))
    zooms = np.outer((1, 1.15), np.linspace(1, 1.8, 8))
    pixels = [
        [ndimage.affine_transform(grey, [z, z], 64 - 64 * z, order=1, mode="mirror") for z in row] for row in zooms
    ]
    return stack_of(np.array(pixels))


def still(cine):
    """One picture, taken twice."""
    noise = np.random.default_rng(0).standard_normal((2, *cine.pixels.shape[1:]), np.float32)
    return stack_of(
        abs(cine.pixels[:1] + 0.02 * np.percentile(cine.pixels, 99) * noise), cine.geometry.pixel_spacing_mm[0]
    )
