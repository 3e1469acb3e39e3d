"""released-datasets.zip holds two datasets as commit 657ed75 wrote them, from the drawings below. Never rewrite it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from semiseg.cardiac.phases import Phases
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Geometry
from semiseg.imaging.photo import Photo
from semiseg_training.store import Dataset, Submission

AFFINE = np.array([[0, 1.5, 0, -20], [1.25, 0, 0, 30], [0, 0, 8, 5], [0, 0, 0, 1]])


def drawing(task, number):
    """An image, a model's labels, and those labels less one pixel of the first frame."""
    rows, columns = np.indices((32, 36))
    radius, ramp = np.hypot(rows - 12 - 3 * number, columns - 20), (rows * (number + 1) + columns * number) % 50
    if task == "cardiac":
        planes = [np.select([radius < r, radius < r + 2, (radius < r + 6) & (columns < 18)], [3, 2, 1]) for r in (6, 4)]
        drawn = np.repeat(np.array(planes, np.uint8)[:, None], 3, 1)
        pixels = (100 * drawn.astype(int) + ramp).astype(np.int16)
        image = Cine(pixels=pixels, geometry=Geometry.regular(AFFINE, 3), frame_times_ms=(0, 350))
    else:
        drawn = radius < 7
        pixels = np.where(drawn[..., None], (90, 55, 40), (200, 165, 145)) + ramp[..., None] - 15 * number
        image = Photo(pixels=pixels.astype(np.uint8), mm_per_pixel=0.1)
    corrected = drawn.copy()
    corrected.flat[np.flatnonzero(drawn)[0]] = 0
    return image, drawn, corrected


@pytest.fixture(params=["cardiac", "lesion"])
def released(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("released-datasets.zip"), tmp_path)
    return Dataset(tmp_path / request.param, annotator="ann")


def by_state(dataset):
    return {entry.state: dataset.open(entry.id) for entry in dataset.entries()}


def test_every_image_label_and_revision_opens(released):
    cases, cine = by_state(released), released.task == "cardiac"
    for number, state in enumerate(("approved", "open", "rejected")):
        (image, drawn, corrected), case = drawing(released.task, number), cases[state]
        assert np.array_equal(case.image.pixels, image.pixels) and np.array_equal(case.drawn, drawn)
        assert np.array_equal(case.labels, drawn if state == "open" else corrected) and case.model == "model 1"
        if cine:
            assert np.array_equal(case.image.geometry.affine, AFFINE) and case.image.frame_times_ms == (0, 350)
            assert case.phases == Phases(ed_frame=0, es_frame=1)
        else:
            assert case.image.mm_per_pixel == 0.1
    approved, rejected = cases["approved"].entry, cases["rejected"].entry
    assert (approved.side, approved.revision.annotator, approved.revision.changed_px) == ("validation", "ann", [1])
    assert [(r.action, r.reason) for r in released.history(rejected.id)] == [("submitted", ""), ("rejected", "blurred")]
    assert [entry.rank.score for entry in released.queue()] == [0.25] and (cases["open"].uncertainty == 7).all()


def test_its_scans_and_patients_are_recognised_and_work_goes_on(released):
    before = by_state(released)["approved"].entry
    image, drawn, _ = drawing(released.task, 0)
    again = released.add(image, None, submission=Submission(labels=drawn))
    assert again.duplicate and (again.entry.id, again.entry.revision.number) == (before.id, 2)
    new = released.add(drawing(released.task, 3)[0], "patient 0")
    assert not new.duplicate and (new.entry.patient, new.entry.side) == (before.patient, "validation")
    released.purge(before.id)
    assert released.add(image, "patient 0").entry.id == before.id
