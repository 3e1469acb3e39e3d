"""Copies of a cine or its labels with something changed."""

from dataclasses import replace

from semiseg.cardiac.measure import Reading, measure
from semiseg.imaging.geometry import Geometry


def changed(labels, change, **reading):
    """The metrics after `change` has altered the pixels in place."""
    pixels = labels.pixels.copy()
    change(pixels)
    return measure(labels.with_pixels(pixels), Reading.of(labels, **reading))


def with_slices(cine, kept):
    geometry = replace(cine.geometry, slice_origins_mm=cine.geometry.slice_origins_mm[kept])
    return replace(cine, pixels=cine.pixels[:, kept], geometry=geometry)


def with_frames(cine, kept):
    return replace(cine, pixels=cine.pixels[kept], frame_times_ms=None)


def scaled(cine, *factors):
    """With the header's steps between columns, rows and slices multiplied."""
    return replace(cine, geometry=Geometry.regular(cine.geometry.affine * [*factors, 1], cine.pixels.shape[1]))
