"""A cine from classic DICOM images, sorted by where and when each was taken."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.cine import SUBJECT_LIMITS, Cine, Subject, check_size
from semiseg.imaging.dicom_image import DicomImage, read_image
from semiseg.imaging.geometry import Geometry, complete_affine

_SAME_SLICE_MM = 0.3
_SAME_STEP_MM = 0.002


def read_dicom(files: Sequence[Path]) -> Cine:
    images = _read_stack(files)
    first = images[0]
    normal = np.cross(*first.steps_mm)
    normal /= np.linalg.norm(normal)
    images.sort(key=lambda image: float(image.origin_mm @ normal))
    slices = [[images[0]]]
    for previous, image in pairwise(images):
        if (image.origin_mm - previous.origin_mm) @ normal > _SAME_SLICE_MM:
            slices.append([])
        slices[-1].append(image)
    frames = max(map(len, slices))
    slices = [_in_time(group, f"slice {index + 1} of {len(slices)}", frames) for index, group in enumerate(slices)]

    origins = np.array([group[0].origin_mm for group in slices])
    # The grid is at right angles, as every reader of NIfTI needs; the slices' true places go beside it.
    affine = complete_affine(first.steps_mm, origins[0])
    if len(slices) > 1:
        affine[:3, 2] *= (origins[-1] - origins[0]) @ normal / (len(slices) - 1)
    phases = list(zip(*slices, strict=True))
    times = None
    if all(len({image.trigger_ms for image in group} - {None}) == frames for group in slices):
        times = tuple(median(image.trigger_ms or 0.0 for image in phase) for phase in phases)
    known = {name: [value for image in images if (value := image.subject[name])] for name in SUBJECT_LIMITS}
    return Cine(
        pixels=np.array([[image.pixels for image in phase] for phase in phases]),
        geometry=Geometry(affine=affine, slice_origins_mm=origins, oriented=True),
        frame_times_ms=times,
        subject=Subject.from_source(**{name: median(values) for name, values in known.items() if values}),
    )


def _read_stack(files: Sequence[Path]) -> list[DicomImage]:
    """The distinct images, which must all be parallel and of one size."""
    images: dict[object, DicomImage] = {}
    for path in files:
        if image := read_image(path):
            check_size((len(files), *image.pixels.shape))
            # A copy of a file counts once. Anonymisers can repeat a UID, so it does not decide alone.
            images[image.uid, image.instance, image.trigger_ms, *image.origin_mm] = image
    if not images:
        raise SemiSegError("its DICOM files hold no MR slices")
    first, *others = images.values()
    for other in others:
        if other.pixels.shape != first.pixels.shape or np.abs(other.steps_mm - first.steps_mm).max() > _SAME_STEP_MM:
            raise SemiSegError(
                f"its images differ in size or orientation (series {_series([first, *others])}); "
                "give a folder with the short-axis cine alone"
            )
    return [first, *others]


def _series(images: list[DicomImage]) -> str:
    return ", ".join(sorted({image.series_number for image in images}, key=lambda number: (len(number), number)))


def _in_time(images: list[DicomImage], name: str, frames: int) -> list[DicomImage]:
    """One slice's images in the order of the heartbeat."""
    if len({image.series for image in images}) > 1:
        raise SemiSegError(f"series {_series(images)} all cover {name}; give a folder with one short-axis cine alone")
    triggers = {image.trigger_ms for image in images}
    if len(triggers) > 1 and (len(triggers) < len(images) or None in triggers):
        raise SemiSegError(f"{name} has repeated or missing trigger times; it may have been acquired twice")
    if len(triggers) == 1 and len({image.instance for image in images}) < len(images):
        raise SemiSegError(f"{name} has neither trigger times nor instance numbers to order its frames by")
    if len(images) != frames:
        raise SemiSegError(f"{name} has {len(images)} frames and another has {frames}: a file is missing or extra")
    if max(np.linalg.norm(image.origin_mm - images[0].origin_mm) for image in images) > 2 * _SAME_SLICE_MM:
        raise SemiSegError(f"the frames of {name} lie in different places")
    return sorted(images, key=lambda image: (image.trigger_ms or 0, image.instance))
