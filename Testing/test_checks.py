"""Each check on the phantom. Its LV lies in slices 1 to 8 of 10; ED is frame 0 and ES frame 8."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import semiseg
from flaws import changed, scaled, with_frames, with_slices
from semiseg.cardiac.measure import Reading, measure
from semiseg.cardiac.phantom import make_phantom
from semiseg.faults import warning_codes

RV, WALL, LV = 1, 2, 3
ALL = list(range(20))


def repaint(pixels, old, new=0):
    pixels[np.isin(pixels, old)] = new


def peel(pixels, old, new, layers=2):
    """Give the outer layers of a region in each slice to another label."""
    region = np.isin(pixels, old)
    cross = ndimage.generate_binary_structure(2, 1).reshape((1,) * (pixels.ndim - 2) + (3, 3))
    pixels[region & ~ndimage.binary_erosion(region, cross, layers)] = new


def finding(metrics, code):
    (found,) = (item for item in metrics["findings"] if item["code"] == code)
    assert f"{code}: {found['text']}" in metrics["warnings"]
    assert re.search(rf"slices? {found['slices'][0]}\b", found["text"])
    assert not found["frames"] or re.search(rf"\(frames? {found['frames'][0]}\b", found["text"])
    return found["slices"], found["frames"], found["voids"]


@pytest.fixture(scope="module")
def pair(phantom):
    """ED and ES alone, as ACDC has them."""
    return with_frames(phantom.labels, [0, 8])


@pytest.mark.parametrize(("frames", "slices", "size_px"), [(2, 6, 128), (8, 10, 160), (12, 20, 100), (50, 8, 100)])
def test_a_clean_phantom_raises_nothing_from_either_end(frames, slices, size_px):
    labels = make_phantom(frames=frames, slices=slices, size_px=size_px).labels
    for order in (slice(None), slice(None, None, -1)):
        assert measure(with_slices(labels, order), Reading(model="a model"))["warnings"] == []


@pytest.mark.parametrize(
    ("code", "change", "slices", "frames", "voids"),
    [
        ("structure_gap", lambda p: repaint(p[3, 2], RV), [3], [3], ["rv"]),
        ("partial_gap", lambda p: peel(p[3, 2], LV, WALL, 5), [3], [3], []),
        ("open_ring", lambda p: repaint(p[4:7, 3, 70:76, 95:], WALL), [4], [4, 5, 6], []),
        ("open_ring", lambda p: p[0, 3, 70:74, 90:94].fill(0), [4], [0], []),
        ("open_base", lambda p: repaint(p[8, 0], WALL), [1], [8], []),
        ("open_wall", lambda p: repaint(p[2, :5], WALL), [1, 2, 3, 4, 5], [2], ["lv", "myocardium"]),
        ("one_slice_labelled", lambda p: p[5, 1:].fill(0), [1], [5], ["lv", "myocardium"]),
        ("apex_not_labelled", lambda p: p[0, 5:].fill(0), [5], [0], []),
        ("beyond_apex", lambda p: np.copyto(p[0, 8], p[0, 2], where=p[0, 2] != RV), [9], [0], ["lv", "myocardium"]),
        ("volume_jump", lambda p: repaint(p[14, :2], (LV, WALL)), [1], [14], []),
        ("mass_change", lambda p: peel(p[5, 1:6], (LV, WALL), 0), [2], [5], []),
    ],
)
def test_a_flaw_in_the_labels_is_named_by_slice_and_frame(phantom, code, change, slices, frames, voids):
    metrics = changed(phantom.labels, change)
    assert finding(metrics, code) == (slices, frames, voids)
    for key in ("lv", "myocardium", "rv"):
        assert (metrics[f"{key}_volume_curve_ml"][frames[0]] is None) == (key in voids)


@pytest.mark.parametrize(
    ("code", "change", "slices", "frames"),
    [
        ("base_mismatch", lambda p: p[0, 0].fill(0), [1, 2], [0, 1]),
        ("base_mismatch", lambda p: p[1, :3].fill(0), [1, 4], [0, 1]),
        ("mass_change", lambda p: peel(p[1], (LV, WALL), 0), [1], [1]),
        ("stroke_mismatch", lambda p: repaint(p[0, :2], RV), [2], [0, 1]),
    ],
)
def test_two_frames_are_checked_against_each_other(pair, code, change, slices, frames):
    assert finding(changed(pair, change), code) == (slices, frames, [])


@pytest.mark.parametrize(
    ("code", "form", "slices", "frames", "accepted"),
    [
        ("missing_slice", lambda labels: with_slices(labels, [0, 1, 2, 4, 5, 6, 7, 8, 9]), [3], [], True),
        ("apex_not_covered", lambda labels: with_slices(labels, slice(4)), [4], ALL, True),
        ("base_not_covered", lambda labels: with_slices(labels, slice(5, None)), [1], ALL, True),
        ("not_short_axis", lambda labels: scaled(labels, 1.4, 0.8, 1), [1], ALL, True),
        ("implausible_spacing", lambda labels: scaled(labels, 1, 1, 2), [1], ALL, False),
        ("implausible_spacing", lambda labels: scaled(labels, 1, 1, 0.4), [1], ALL, False),
        ("implausible_spacing", lambda labels: scaled(labels, 2, 2, 2), [1], ALL, False),
    ],
)
def test_a_flaw_of_the_stack_voids_the_volumes(phantom, code, form, slices, frames, accepted):
    labels = form(phantom.labels)
    metrics = measure(labels)
    assert finding(metrics, code) == (slices, frames, ["rv", "myocardium", "lv"])
    assert {metrics[key] for key in ("lv_ef_percent", "rv_ef_percent", "lv_edv_ml", "lv_mass_g")} == {None}
    despite = measure(labels, Reading(accept_gaps=True))
    assert code in warning_codes(despite) and (despite["lv_ef_percent"] is not None) == accepted


def test_accepting_an_oblong_lv_leaves_the_other_checks_of_the_stack_in_force(phantom):
    oblong, accepted = scaled(phantom.labels, 1.4, 0.8, 1), Reading(accept_gaps=True)
    true_edv_ml = 1.4 * 0.8 * measure(phantom.labels)["lv_edv_ml"]
    assert measure(oblong, accepted)["lv_edv_ml"] == pytest.approx(true_edv_ml, abs=0.01)
    stretched = measure(scaled(oblong, 1, 1, 2.5), accepted)
    assert finding(stretched, "implausible_spacing") == ([1], ALL, ["rv", "myocardium", "lv"])
    assert "not_short_axis" in warning_codes(stretched) and stretched["lv_edv_ml"] is None
    cut = measure(with_slices(oblong, slice(2, None)), accepted)
    assert {"not_short_axis", "base_not_covered"} <= set(warning_codes(cut))


def test_a_stack_that_starts_just_below_the_base_is_measured_with_a_warning(phantom):
    metrics = measure(with_slices(phantom.labels, slice(2, None)))
    assert finding(metrics, "base_not_covered") == ([1], ALL, []) and metrics["lv_ef_percent"] > 0


def test_slices_keep_their_own_numbers_in_a_stack_that_starts_at_the_apex(phantom):
    metrics = changed(with_slices(phantom.labels, slice(None, None, -1)), lambda p: p[0, :5].fill(0))
    assert finding(metrics, "apex_not_labelled") == ([6], [0], [])


def test_a_stray_rv_beyond_the_apex_does_not_turn_the_stack_over(pair):
    metrics = changed(pair, lambda pixels: pixels[:, 9, 40:110, 50:120].fill(RV))
    assert metrics["lv_ef_percent"] == measure(pair)["lv_ef_percent"] and "structure_gap" in warning_codes(metrics)


def test_a_models_lv_without_an_rv_has_no_ef_until_a_person_has_looked(pair):
    def lose(pixels):
        repaint(pixels, RV)

    metrics = changed(pair, lose, model="a model")
    assert finding(metrics, "no_rv_found")[0] == [1] and metrics["lv_ef_percent"] is None
    for reading in ({"model": "a model", "accept_gaps": True}, {"model": "a model", "edited": True}, {}):
        assert changed(pair, lose, **reading)["lv_ef_percent"] == measure(pair)["lv_ef_percent"]


def test_a_models_lv_that_is_open_and_as_short_as_across_its_long_axis_has_no_ef(pair):
    short = scaled(pair, 1, 1, 0.6)
    assert measure(short, Reading(model="a model"))["warnings"] == []
    metrics = changed(short, lambda pixels: repaint(pixels[:, 2:4, 66:80, 95:], WALL), model="a model")
    assert finding(metrics, "not_short_axis")[:2] == ([1], [0, 1]) and metrics["lv_ef_percent"] is None


def test_a_cine_that_stops_short_of_the_next_beat_keeps_its_first_frame_as_ed():
    beat = make_phantom(frames=60, size_px=128).labels
    metrics = measure(with_frames(beat, [0, 6, 10, 13, 16, 19, 22, *range(24, 44)]))
    assert (metrics["ed_frame"], metrics["warnings"]) == (0, [])


@pytest.mark.parametrize("frames", [[0], [19], [0, 1], [18, 19], [19, 0]])
def test_a_jump_is_found_at_either_end_of_the_cine(phantom, frames):
    def cut(pixels):
        pixels[frames, :3] = 0

    jumps = [f for f in changed(phantom.labels, cut)["findings"] if f["text"].startswith("The LV volume")]
    assert sorted(frame for jump in jumps for frame in jump["frames"]) == sorted(frames)


def test_a_cavity_that_closes_in_systole_is_measured(pair):
    def squeeze(pixels):
        peel(pixels[1], LV, WALL, 7)

    metrics = changed(pair, squeeze, model="a model")
    assert 97 < metrics["lv_ef_percent"] < 100 and not any(item["voids"] for item in metrics["findings"])


def test_the_gravest_warning_comes_first(phantom):
    def spoil(pixels):
        repaint(pixels[3, 2], RV)
        pixels[0, 3, 70:74, 90:94] = 0
        repaint(pixels[8, 2], RV)
        repaint(pixels[12, 1], RV)

    labels = replace(phantom.labels, notes=(("a_note", "From reading."),))
    places = [(item["code"], item["frames"]) for item in changed(labels, spoil)["findings"]]
    assert places[:3] == [("structure_gap", [3, 8]), ("a_note", []), ("open_ring", [0])]
    assert ("structure_gap", [12]) in places[3:]


def test_every_code_is_in_the_manual():
    package = Path(semiseg.__file__).parent
    sources = "".join(
        path.read_text("utf-8") for part in ("cardiac", "scene") for path in (package / part).glob("*.py")
    )
    codes = set(re.findall(r'Fault\(\s*"(\w+)"', sources))
    manual = (Path(__file__).parents[1] / "docs" / "checks.md").read_text("utf-8")
    assert len(codes) > 20 and [code for code in codes if f"`{code}`" not in manual] == []
