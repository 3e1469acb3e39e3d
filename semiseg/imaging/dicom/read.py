"""A study's short-axis cine, and its long-axis cines."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import median

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine, Note
from semiseg.imaging.dicom.choose import choose_stack
from semiseg.imaging.dicom.image import Image, Rejected, read_images
from semiseg.imaging.dicom.phases import in_phase, lined_up, slice_name
from semiseg.imaging.dicom.pixels import read_pixels
from semiseg.imaging.dicom.slices import find_slices
from semiseg.imaging.dicom.source import Source
from semiseg.imaging.dicom.stacks import Stack, find_stacks
from semiseg.imaging.dicom.subject import checked_subject
from semiseg.imaging.geometry import Geometry, complete_affine
from semiseg.imaging.series import listed

_LONG_AXIS_COSINE = np.cos(np.radians(65))


def read_dicom(sources: Sequence[Source], series: Sequence[int] = ()) -> Cine:
    images, rejected = read_images(sources)
    damaged = [item for item in rejected if item.damaged]
    try:
        stack, notes = _short_axis(images, rejected, series)
        slices, gaps = lined_up(stack)
    except SemiSegError as error:
        if damaged and damaged[0].cause not in str(error):  # the likely reason
            error.args = (f"{error}; {damaged[0].cause}",)
        raise
    if damaged:
        notes.append(("unreadable_file", f"{len(damaged)} DICOM file(s) could not be read, and may have held slices."))
    return _cine(stack, slices, [*notes, *gaps, *_repeats(stack)])


def read_long_axes(sources: Sequence[Source], cine: Cine) -> list[Cine]:
    images, _ = read_images(sources)
    stack, _ = _short_axis(images, [], cine.series)
    middle = len(stack.slices) // 2
    phases = lined_up(stack)[0][middle]
    if len(phases) != len(cine.pixels) or not np.allclose(stack.normal, cine.geometry.normal, atol=1e-3):
        raise SemiSegError("it no longer holds the cine that was read from it")
    ours, views = stack.frames_of_reference, []
    same_sitting = (item for item in find_slices(images) if not ours or item.frame_of_reference in {*ours, ""})
    for view in find_stacks(image for item in same_sitting for image in item.images):
        if not view.unfit and abs(view.normal @ stack.normal) <= _LONG_AXIS_COSINE:
            with suppress(SemiSegError):  # a view is only an aid: one that is damaged is not shown
                lined_up(view)
                slices = [in_phase(item, stack.slices[middle], phases) for item in view.slices]
                views.append(replace(_cine(view, slices, []), frame_times_ms=cine.frame_times_ms))
    return sorted(views, key=lambda view: view.pixels.shape[1])


def _short_axis(images: list[Image], rejected: list[Rejected], series: Sequence[int]) -> tuple[Stack, list[Note]]:
    if not images:
        raise SemiSegError(rejected[0].cause if rejected else "its DICOM files hold no MR slices")
    present = sorted({image.series.number for image in images})
    if absent := sorted(set(series) - set(present)):
        raise SemiSegError(f"it has no MR series {listed(absent)}, only {listed(present)}")
    wanted = [image for image in images if not series or image.series.number in series]
    stack, notes = choose_stack(find_stacks(wanted, chosen=bool(series)), chosen=bool(series))
    taken = [item.first.series for place in stack.acquisitions for item in place]
    if unused := sorted(set(series) - {item.number for item in taken}):
        raise SemiSegError(
            f"series {listed(unused)} and {listed(stack.series)} differ in contrast, size or orientation"
        )
    for item in rejected:
        if item.series_uid in {used.first.series.uid for used in stack.slices}:
            raise SemiSegError(item.cause)
    if len(stack.frames_of_reference) > 1:
        notes.append(("patient_moved", "The slices differ in their frame of reference: the patient may have moved."))
    return stack, notes


def _repeats(stack: Stack) -> list[Note]:
    notes = []
    for index, (place, used) in enumerate(zip(stack.acquisitions, stack.slices, strict=True)):
        if len(place) > 1:
            which = "last" if used is max(place, key=lambda item: item.order) else "last complete"
            name = slice_name(stack, index).capitalize()
            notes.append(("repeated_slice", f"{name} was acquired {len(place)} times; the {which} one was used."))
    return notes


def _cine(stack: Stack, slices: Sequence[Sequence[Image]], notes: list[Note]) -> Cine:
    origins = stack.origins_mm
    # The grid is at right angles, as every reader of NIfTI needs; the slices' true places go beside it.
    affine = complete_affine(np.reshape(stack.first.grid.steps_mm, (2, 3)), origins[0])
    if len(slices) > 1:
        affine[:3, 2] *= (origins[-1] - origins[0]) @ stack.normal / (len(slices) - 1)
    phases = tuple(zip(*slices, strict=True))
    times = None
    if all(item.times_ms for item in stack.slices):
        times = tuple(median(image.trigger_ms or 0.0 for image in phase) for phase in phases)
    subject, doubts = checked_subject(image.subject for phase in phases for image in phase)
    return Cine(
        pixels=read_pixels(phases),
        geometry=Geometry(affine=affine, slice_origins_mm=origins, oriented=True),
        frame_times_ms=times,
        subject=subject,
        series=stack.series,
        notes=(*notes, *doubts),
        dicom_images=phases,
    )
