"""Where a stack of parallel slices lies in the patient."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from semiseg.errors import SemiSegError

Array = NDArray[Any]

POSITION_TOLERANCE_MM = 0.05
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # and back


def stored_axes(slice_axis: int) -> list[int]:
    """Which of a file's axes (i, j, k) are the columns, the rows and the slices."""
    return [axis for axis in range(3) if axis != slice_axis] + [slice_axis]


def complete_affine(steps_mm: Array, origin_mm: Array) -> Array:
    """The 4 x 4 matrix for two or three axes' steps. A single slice gets a unit normal, which no volume uses."""
    affine = np.eye(4)
    affine[:3, : len(steps_mm)], affine[:3, 3] = steps_mm.T, origin_mm
    if len(steps_mm) == 2:
        normal = np.cross(*steps_mm)
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    return affine


@dataclass(frozen=True, eq=False, kw_only=True)
class Geometry:
    """Positions are in millimetres, in DICOM's patient coordinates (LPS).

    `affine` maps (column, row, slice, 1) to a position. For uneven or shifted slices it is only the nearest
    regular grid, and `slice_origins_mm`, the position of each slice's first pixel, is the truth.
    """

    affine: Array
    slice_origins_mm: Array
    slice_axis: int = 2  # which of the file's axes (i, j, k) runs through the slices
    oriented: bool = False  # whether the axes are known to be the patient's, so that walls can be named

    def __post_init__(self) -> None:
        finite = np.isfinite(self.affine).all() and np.isfinite(self.slice_origins_mm).all()
        if not finite or abs(np.linalg.det(self.affine[:3, :3])) < 1e-15:
            raise SemiSegError(f"the header's spacing or directions are unusable: {self.affine[:3, :3].T.tolist()}")

    @classmethod
    def regular(cls, affine: Array, slices: int, slice_axis: int = 2, *, oriented: bool = False) -> Self:
        origins = affine[:3, 3] + np.arange(slices)[:, None] * affine[:3, 2]
        return cls(affine=affine, slice_origins_mm=origins, slice_axis=slice_axis, oriented=oriented)

    def as_dict(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in asdict(self).items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(
            affine=np.array(stored["affine"], float),
            slice_origins_mm=np.array(stored["slice_origins_mm"], float),
            slice_axis=stored["slice_axis"],
            oriented=bool(stored["oriented"]),
        )

    @cached_property
    def stored_affine(self) -> Array:
        """Maps the file's (i, j, k, 1) to a position."""
        return self.affine[:, [*np.argsort(stored_axes(self.slice_axis)), 3]]

    @cached_property
    def pixel_spacing_mm(self) -> tuple[float, float]:
        """Between rows, and between columns."""
        return float(np.linalg.norm(self.affine[:3, 1])), float(np.linalg.norm(self.affine[:3, 0]))

    @cached_property
    def pixel_area_mm2(self) -> float:
        return float(np.linalg.norm(np.cross(self.affine[:3, 0], self.affine[:3, 1])))

    @cached_property
    def normal(self) -> Array:
        """The unit vector at right angles to the slices."""
        return np.asarray(np.cross(self.affine[:3, 0], self.affine[:3, 1]) / self.pixel_area_mm2)

    @cached_property
    def slice_positions_mm(self) -> Array:
        """Each slice's place along the slice normal."""
        return np.asarray(self.slice_origins_mm @ self.normal)

    @cached_property
    def slice_gaps_mm(self) -> Array:
        """The distances between neighbouring slice centres, along the slice normal."""
        return np.abs(np.diff(self.slice_positions_mm))

    @cached_property
    def evenly_spaced(self) -> bool:
        """Whether `affine` alone gives the right volumes."""
        return bool(np.all(np.abs(self.slice_gaps_mm - self.slice_distance_mm) <= POSITION_TOLERANCE_MM))

    @cached_property
    def slice_distance_mm(self) -> float:
        """Of the regular grid, along the slice normal."""
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / self.pixel_area_mm2
