"""The AHA segments, on a heart that is drawn in the patient's own axes, whatever grid it is then stored on."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from flaws import changed, with_frames, with_slices
from forms import as_nifti, restored
from semiseg import measure_labels, segment_cine
from semiseg.cardiac.measure import measure
from semiseg.imaging.cine import Cine

NAMES = [
    *(
        f"{level} {side}"
        for level in ("basal", "mid")
        for side in ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
    ),
    *(f"apical {side}" for side in ("anterior", "septal", "inferior", "lateral")),
]
# The middle of each, from the septum through the anterior wall.
DEGREES = [90, 30, -30, -90, -150, 150] * 2 + [90, 0, -90, 180]
ED_MM, ES_MM, THIN_MM = 10, 15, 5
KEYS = ("wall_thickness_ed_mm", "wall_thickness_es_mm", "wall_thickening_percent")


def unit(vector):
    return np.array(vector) / np.linalg.norm(vector)


APEX = unit([0.66, -0.60, -0.45])  # in LPS: left, forward and down
SEPTUM = unit(np.cross([0, 0, 1], -APEX))  # right and forward
ANTERIOR = np.cross(SEPTUM, APEX)  # mostly up


def heart(thin, *, degrees=0, pixel_mm=(1.25, 1.25), septum_degrees=120):
    """Voxels and affine of nine slices at ED and ES, turned by `degrees` in their plane. One segment is thin."""
    turn = np.exp(1j * np.radians(degrees))
    steps = np.multiply(pixel_mm, [turn, 1j * turn])  # as septal + 1j * anterior
    columns, rows = (np.arange(count := round(120 / size)) - count / 2 + 0.2 for size in pixel_mm)
    places = columns * steps[0] + rows[:, None] * steps[1]
    angles, half = np.angle(places, deg=True), septum_degrees / 2
    around = np.interp(angles, (-180, -half, half, 180), (-180, -60, 60, 180))
    voxels = np.zeros((2, 9, *places.shape), np.uint8)
    for (frame, wall_mm), index in itertools.product(enumerate((ED_MM, ES_MM)), range(9)):
        cavity_mm = (26, 18)[frame] * np.sqrt(1 - (index / 8.6) ** 2)
        inside = (abs((around - DEGREES[thin] + 180) % 360 - 180) < (30 if thin < 12 else 45)) & (
            index // 3 == thin // 6
        )
        beyond = abs(places) - cavity_mm - np.where(inside, THIN_MM, wall_mm)
        right = (abs(angles) < half) & (beyond < (20, 10)[frame])
        voxels[frame, index] = np.select([abs(places) < cavity_mm, beyond < 0, right], [3, 2, 1])
    affine = np.eye(4)
    affine[:3, :3] = np.transpose([*(step.real * SEPTUM + step.imag * ANTERIOR for step in steps), 10 * APEX])
    return voxels, affine


def assert_thin(metrics, thin):
    assert metrics["wall_segment_names"] == NAMES
    for key, usual, expected, within in zip(
        KEYS, (ED_MM, ES_MM, 50), (THIN_MM, THIN_MM, 0), (0.6, 0.8, 9), strict=True
    ):
        assert metrics[key] == pytest.approx([expected if n == thin else usual for n in range(16)], abs=within), key


def test_the_drawn_heart_lies_as_a_patients_does():
    assert SEPTUM[0] < 0 and SEPTUM[1] < 0 and ANTERIOR[2] > 0.8


@pytest.mark.parametrize("thin", range(16))
def test_the_thin_segment_is_found_at_any_rotation(thin):
    assert_thin(measure(Cine.from_stored(*heart(thin, degrees=47 * thin))), thin)


@pytest.mark.parametrize("form", [{"pixel_mm": (0.9, 1.6)}, {"septum_degrees": 90}, {"septum_degrees": 160}])
def test_oblong_pixels_and_the_insertion_points_are_followed(form):
    assert_thin(measure(Cine.from_stored(*heart(7, degrees=20, **form))), 7)


@pytest.mark.parametrize("oriented", [True, False])
def test_every_way_to_store_the_labels_gives_the_same_segments(oriented):
    voxels, affine = heart(10, degrees=20, pixel_mm=(2, 2))
    results = [
        measure(Cine.from_stored(*restored(voxels, affine, order, np.flatnonzero(flips)), scanner_space=oriented))
        for order in ((0, 1, 2), (1, 0, 2), (2, 0, 1))
        for flips in itertools.product((0, 1), repeat=3)
    ]
    for metrics in results:
        assert metrics["wall_segment_names"] == (NAMES if oriented else [None] * 16)
        for key in KEYS:
            assert metrics[key] == pytest.approx(results[0][key], abs=0.01)


def test_a_heart_on_the_right_side_is_named_as_its_mirror_image():
    voxels, affine = heart(0)
    assert_thin(measure(Cine.from_stored(voxels, np.diag([-1, 1, 1, 1]) @ affine)), 0)


def test_a_header_like_acdcs_names_nothing_but_keeps_level_and_side(tmp_path):
    metrics = measure_labels(as_nifti(tmp_path / "a.nii", heart(7)[0], np.diag([1.25, 1.25, 10, 1])))
    assert metrics["wall_segment_names"] == [None] * 16
    assert NAMES[np.argmin(metrics[KEYS[0]])] in ("mid anteroseptal", "mid inferoseptal")


def test_a_header_that_the_heart_contradicts_names_nothing():
    voxels, affine = heart(0)
    for wrong in (voxels[:, ::-1], voxels[..., ::-1, ::-1]):
        assert measure(Cine.from_stored(wrong, affine))["wall_segment_names"] == [None] * 16
    for degrees in range(0, 360, 45):  # DICOM that a converter made up
        axial = Cine.from_stored(heart(0, degrees=degrees)[0], np.diag([1.25, 1.25, -10, 1]))
        claimed = replace(axial, geometry=replace(axial.geometry, oriented=True))
        assert measure(claimed)["wall_segment_names"] == [None] * 16


def test_a_segment_with_a_hole_is_null_and_not_the_mean_of_the_rest():
    def cut(pixels):
        strip = pixels[0, 3:6, 48:, 45:51]  # through the mid anterior wall
        strip[strip == 2] = 0

    metrics = changed(Cine.from_stored(*heart(0)), cut)
    for key in (KEYS[0], KEYS[2]):
        assert [name for name, value in zip(NAMES, metrics[key], strict=True) if value is None] == ["mid anterior"]


def test_what_cannot_be_measured_is_null():
    labels = Cine.from_stored(*heart(0))
    one_frame = measure(with_frames(labels, [0]))
    assert one_frame[KEYS[0]] == measure(labels)[KEYS[0]] and one_frame[KEYS[1]] == one_frame[KEYS[2]] == [None] * 16
    without_rv = changed(labels, lambda pixels: np.putmask(pixels, pixels == 1, 0))
    for metrics in (
        without_rv,
        measure(with_slices(labels, [0, 1, 2, 4, 5, 6, 7, 8])),
        changed(labels, lambda p: p.fill(0)),
    ):
        assert [metrics[key] for key in KEYS] == [[None] * 16] * 3


def test_a_scanners_study_is_named_and_acdc_is_not(data, sunnybrook, model):
    assert segment_cine(sunnybrook / "SCD0000301", model=model).metrics["wall_segment_names"] == NAMES
    hypertrophic = measure_labels(data / "acdc" / "patient028")
    assert hypertrophic["wall_segment_names"] == [None] * 16
    assert max(hypertrophic[KEYS[0]]) > 15
