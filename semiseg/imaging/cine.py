"""A cine, or its labels, with all that is known about its place and time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.geometry import Array, Geometry, stored_axes

if TYPE_CHECKING:
    from semiseg.imaging.dicom.image import Image

Note = tuple[str, str]  # a warning's code, and its sentence

MAX_VOXELS = 1_000_000_000  # a large real study, 512 x 512 x 20 x 50, has a quarter of this
SUBJECT_LIMITS = {"height_cm": (20.0, 280.0), "weight_kg": (0.3, 650.0), "heart_rate_bpm": (20.0, 300.0)}
HEARTBEAT_MS = (200.0, 3000.0)
_THICK_SLICE_RATIO = 1.5
_OBLIQUE_COSINE = 0.99  # 8 degrees from the nearest axis


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What the indexed values and the cardiac output need. None is unknown."""

    height_cm: float | None = None
    weight_kg: float | None = None
    heart_rate_bpm: float | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in SUBJECT_LIMITS.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise SemiSegError(f"{name} must be between {low:g} and {high:g}, got {value:g}; check its unit")

    @classmethod
    def from_source(cls, **values: float | None) -> Self:
        """Scanners write 0, or worse, for what nobody entered: such a value is unknown."""
        return cls(
            **{
                name: value
                for name, value in values.items()
                if value is not None and SUBJECT_LIMITS[name][0] <= value <= SUBJECT_LIMITS[name][1]
            }
        )

    def updated(self, other: Self) -> Self:
        """This subject, with each value that `other` knows taken from it."""
        values = {item.name: getattr(other, item.name) for item in fields(other)}
        return replace(self, **{name: value for name, value in values.items() if value is not None})


@dataclass(frozen=True, eq=False, kw_only=True)
class Cine:
    """`pixels` is (frame, slice, row, column). Labels are a `Cine` too, of small integers."""

    pixels: Array
    geometry: Geometry
    frame_times_ms: tuple[float, ...] | None = None
    subject: Subject = field(default_factory=Subject)
    synthetic: bool = False  # drawn, not scanned
    series: tuple[int, ...] = ()  # the numbers of the DICOM series that it was made from
    notes: tuple[Note, ...] = ()  # the flaws met in reading
    dicom_images: "tuple[tuple[Image, ...], ...]" = field(default=(), repr=False)  # by frame, then slice
    nifti_header: Any = None  # of a NIfTI source, so that its labels get the very same grid in every reader

    def __post_init__(self) -> None:
        if self.pixels.ndim != 4 or not self.pixels.size:
            raise SemiSegError(f"a cine needs frames, slices, rows and columns, got the shape {self.pixels.shape}")
        if self.pixels.dtype.kind not in "biuf":
            raise SemiSegError(f"the voxels are colour or complex ({self.pixels.dtype}), not MR magnitudes")
        frames, slices = self.pixels.shape[:2]
        if len(self.geometry.slice_origins_mm) != slices:
            raise SemiSegError(f"{slices} slices have {len(self.geometry.slice_origins_mm)} positions")
        if self.frame_times_ms is not None and len(self.frame_times_ms) != frames:
            raise SemiSegError(f"{frames} frames have {len(self.frame_times_ms)} times")

    @classmethod
    def from_stored(
        cls, voxels: Array, affine: Array, *, slice_axis: int | None = None, scanner_space: bool = True, **known: Any
    ) -> Self:
        """From (frame, k, j, i) voxels and the matrix from (i, j, k, 1) to LPS, whichever axis has the slices.

        `scanner_space` is false if the header does not even claim to be in the patient's axes.
        """
        if slice_axis is None:
            slice_axis = _find_slice_axis(voxels.shape[:0:-1], np.linalg.norm(affine[:3, :3], axis=0))
        pixels = np.moveaxis(voxels, 3 - slice_axis, 1)
        geometry = Geometry.regular(affine[:, [*stored_axes(slice_axis), 3]], pixels.shape[1], slice_axis)
        # No heart's long axis lies along the scanner's: such a header has lost its directions, as ACDC's has.
        oblique = bool(np.abs(geometry.normal).max() < _OBLIQUE_COSINE)
        return cls(pixels=pixels, geometry=replace(geometry, oriented=scanner_space and oblique), **known)

    @property
    def stored_voxels(self) -> Array:
        """A view as (frame, k, j, i), the source's own order."""
        return np.moveaxis(self.pixels, 1, 3 - self.geometry.slice_axis)

    def with_pixels(self, pixels: Array) -> Self:
        return replace(self, pixels=pixels)


def check_size(shape: Sequence[int]) -> None:
    """Readers call this with the header's shape, before they allocate anything."""
    if math.prod(int(size) for size in shape) > MAX_VOXELS:
        raise SemiSegError(f"{' x '.join(map(str, shape))} voxels are more than the limit of {MAX_VOXELS:,}")


def _find_slice_axis(sizes: Sequence[int], spacing_mm: Array) -> int:
    """The axis with clearly the widest spacing, or else the one with the fewest samples."""
    if min(sizes) > 1 and spacing_mm.max() >= _THICK_SLICE_RATIO * np.median(spacing_mm):
        return int(spacing_mm.argmax())
    return min((2, 1, 0), key=lambda axis: sizes[axis])
