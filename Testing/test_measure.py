import json
import math
import re
from dataclasses import replace

import numpy as np
import pytest

from flaws import changed, with_slices
from forms import as_acdc, as_nifti
from semiseg import measure_labels
from semiseg.cardiac.label_file import read_labels, write_labels
from semiseg.cardiac.measure import Reading, measure
from semiseg.cardiac.phases import Phases
from semiseg.faults import warning_codes
from semiseg.imaging.cine import Subject
from semiseg.imaging.nifti import write_nifti


def test_the_phantom_measures_as_its_formulas_say(phantom):
    subject = Subject(height_cm=180, weight_kg=80, heart_rate_bpm=60)
    metrics = measure(replace(phantom.labels, subject=subject))
    edv, esv = (2 / 3 * math.pi * radius**2 * 80 / 1000 for radius in (28, 18.5))
    expected = {
        "lv_edv_ml": edv,
        "lv_esv_ml": esv,
        "lv_sv_ml": edv - esv,
        "lv_ef_percent": 100 * (edv - esv) / edv,
        "lv_co_l_min": (edv - esv) * 0.06,
        "lv_mass_g": 112 * 1.05,
        "bsa_m2": 2,
        "lv_edv_index_ml_m2": edv / 2,
        "lv_mass_index_g_m2": 112 * 1.05 / 2,
        "rv_edv_ml": phantom.volumes_ml["rv"][0],
        "rv_esv_ml": phantom.volumes_ml["rv"][8],
    }
    assert {key: metrics[key] for key in expected} == pytest.approx(expected, rel=0.025)  # 2 mm pixels
    assert (metrics["ed_frame"], metrics["es_frame"], metrics["warnings"]) == (0, 8, [])
    assert metrics["lv_volume_curve_ml"] == pytest.approx(phantom.volumes_ml["lv"], rel=0.03)
    # Half a cosine of 0.36 s and one of 0.54 s; smoothing takes a few percent off their peaks.
    assert metrics["lv_peak_ejection_rate_ml_s"] == pytest.approx((edv - esv) * math.pi / 2 / 0.36, rel=0.08)
    assert metrics["lv_peak_filling_rate_ml_s"] == pytest.approx((edv - esv) * math.pi / 2 / 0.54, rel=0.08)


def test_patient001_gives_the_published_check_values(data, command):
    status, output, _ = command("measure", data / "acdc" / "patient001")
    expected = {
        "lv_edv_ml": 295.5,
        "lv_esv_ml": 225.6,
        "rv_edv_ml": 139.7,
        "rv_esv_ml": 59.5,
        "myocardium_ed_ml": 164.3,
    }
    assert status == 0
    assert {key: json.loads(output)[key] for key in expected} == pytest.approx(expected, abs=0.1)


def test_no_value_is_made_from_a_default(phantom):
    for times in (None, tuple(range(20)), tuple(range(0, 20_000, 1000))):
        metrics = measure(phantom.labels, Reading(frame_times_ms=times, subject=Subject(height_cm=180)))
        for key in ("lv_peak_ejection_rate_ml_s", "lv_co_l_min", "bsa_m2", "lv_edv_index_ml_m2", "frame_times_ms"):
            assert metrics[key] is None, key


def test_one_frame_has_no_ef_and_one_slice_no_volume(phantom):
    metrics = changed(phantom.labels, lambda pixels: pixels[1:].fill(0))
    assert (metrics["lv_esv_ml"], metrics["lv_ef_percent"], warning_codes(metrics)) == (None, None, ["one_phase"])
    metrics = measure(with_slices(phantom.labels, [3]))
    assert (metrics["lv_edv_ml"], metrics["lv_ef_percent"], warning_codes(metrics)) == (None, None, ["single_slice"])


def test_an_empty_frame_is_unlabelled_and_never_end_systole(phantom):
    metrics = changed(phantom.labels, lambda pixels: pixels[3].fill(0))
    assert (metrics["es_frame"], metrics["lv_volume_curve_ml"][3], metrics["warnings"]) == (8, None, [])


def test_an_absent_structure_is_null(phantom):
    metrics = changed(phantom.labels, lambda pixels: np.putmask(pixels, pixels == 1, 0))
    assert (metrics["rv_edv_ml"], metrics["rv_ef_percent"], warning_codes(metrics)) == (
        None,
        None,
        ["absent_structure"],
    )


def test_a_frame_that_fails_a_check_is_no_phase(phantom):
    for change, code in ((lambda p: p[5, 1].fill(0), "structure_gap"), (lambda p: p[2, :4].fill(0), "volume_jump")):
        metrics = changed(phantom.labels, change)
        assert (metrics["es_frame"], warning_codes(metrics)) == (8, [code])


def test_a_voided_end_diastole_is_not_replaced_by_end_systole(small):
    metrics = changed(small.labels, lambda pixels: pixels[0, 2].fill(0))
    assert (metrics["ed_frame"], metrics["lv_edv_ml"], metrics["lv_ef_percent"]) == (0, None, None)
    assert metrics["lv_esv_ml"] == measure(small.labels)["lv_esv_ml"]
    assert changed(small.labels, lambda pixels: pixels[0, 2].fill(0), accept_gaps=True)["lv_edv_ml"] > 100


def test_a_slice_missing_inside_the_heart_voids_the_volumes_until_accepted(phantom):
    gapped = with_slices(phantom.labels, [0, 1, 2, 4, 5, 6, 7, 8, 9])
    metrics = measure(gapped)
    assert (metrics["lv_edv_ml"], metrics["rv_edv_ml"], metrics["lv_mass_g"]) == (None, None, None)
    assert metrics["warnings"] == [
        "missing_slice: A slice is missing after slice 3 of 9 (gap of 20.0 mm, expected 10.0)."
    ]
    accepted = measure(gapped, Reading(accept_gaps=True))
    assert accepted["lv_edv_ml"] == pytest.approx(phantom.volumes_ml["lv"][0], rel=0.02)


def test_an_accepted_gap_does_not_cover_one_that_a_later_edit_makes(tmp_path, small):
    path, pixels = tmp_path / "labels.nii.gz", small.labels.pixels.copy()
    write_labels(path, small.labels, Reading(accept_gaps=True), {"ed_frame": 0, "es_frame": 1})
    assert read_labels(path)[1].accept_gaps
    pixels[0, 3] = 0
    write_nifti(small.labels.with_pixels(pixels), path)
    assert measure_labels(path)["lv_edv_ml"] is None and measure_labels(path, accept_gaps=True)["lv_edv_ml"] > 0


def test_a_header_that_lost_its_spacing_gives_no_volume(tmp_path, small):
    metrics = measure_labels(as_nifti(tmp_path / "a.nii", small.labels.pixels, np.eye(4)))
    assert (metrics["lv_edv_ml"], warning_codes(metrics)) == (None, ["implausible_spacing"])


def test_chosen_phases_hold_and_the_rv_can_have_its_own(phantom):
    metrics = measure(phantom.labels, Reading(phases=Phases(es_frame=4, rv_es_frame=9)))
    assert metrics["lv_esv_ml"] == metrics["lv_volume_curve_ml"][4]
    assert metrics["rv_esv_ml"] == metrics["rv_volume_curve_ml"][9]
    assert warning_codes(metrics) == ["phase_off_extreme"]
    swapped = measure(phantom.labels, Reading(phases=Phases(ed_frame=8, es_frame=0)))
    assert swapped["lv_ef_percent"] is None


def test_acdc_labels_lie_in_the_frames_of_the_4d_file(tmp_path, small):
    metrics = measure_labels(as_acdc(tmp_path / "patient", small, whole=True))
    assert metrics["lv_volume_curve_ml"] == [*measure(small.labels)["lv_volume_curve_ml"][:2], None]


@pytest.mark.parametrize(
    ("values", "cause", "label_map"),
    [
        ((0, 3, 2, 1), "looks like --label-map lv=1,myocardium=2,rv=3", "lv=1,myocardium=2,rv=3"),
        ((0, 600, 205, 500), "unknown label values 205, 500, 600; .* --label-map", "LV=500, myocardium=205, rv=600"),
        ((0, 0, 0, 1), "does not surround .* --label-map lv=1 for a cavity alone", "lv=1"),
    ],
)
def test_another_tools_labels_are_refused_until_mapped(tmp_path, small, command, values, cause, label_map):
    path = as_nifti(tmp_path / "a.nii", np.array(values, np.float32)[small.labels.pixels], small.labels.geometry.affine)
    status, output, (line,) = command("measure", path)
    assert (status, output) == (1, "")
    assert re.search(f"a.nii: .*{cause}", line)
    _, output, _ = command("measure", path, "--label-map", label_map)
    assert json.loads(output)["lv_ef_percent"] == measure(small.labels)["lv_ef_percent"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--height-cm", "1.8"), "height_cm must be between 20 and 280, got 1.8"),
        (("--weight-kg", "nan"), "weight_kg must be between"),
        (("--es-frame", "3"), "es_frame must be from 0 to 2, got 3"),
        (("--label-map", "lv=1,rv=1"), "each value once"),
        (("--label-map", "aorta=1"), "not 'aorta'"),
    ],
)
def test_a_bad_option_is_quoted(tmp_path, small, command, options, cause):
    path = as_nifti(tmp_path / "a.nii", small.labels.pixels, small.labels.geometry.affine)
    status, _, (line,) = command("measure", path, *options)
    assert status == 1 and cause in line


def test_frames_that_the_model_missed_never_move_a_phase_silently(phantom):
    def miss(pixels):
        pixels[5:12] = 0

    metrics = changed(phantom.labels, miss, model="a model")
    assert (metrics["es_frame"], metrics["lv_ef_percent"], warning_codes(metrics)) == (None, None, ["no_lv_found"])
    assert changed(phantom.labels, miss, model="a model", phases=Phases(es_frame=12))["lv_ef_percent"] > 0


def test_two_bad_frames_in_a_row_and_a_bad_rv_are_noticed(phantom):
    metrics = changed(phantom.labels, lambda pixels: pixels[14:16, :4].fill(0))
    assert (metrics["es_frame"], warning_codes(metrics)) == (8, ["volume_jump"])
    metrics = changed(phantom.labels, lambda pixels: np.putmask(pixels[8, :4], pixels[8, :4] == 1, 0))
    assert [(f["code"], f["frames"]) for f in metrics["findings"]] == [("volume_jump", [8])]
    assert "The RV volume" in metrics["warnings"][0]


def test_a_few_middle_slices_give_no_volume(phantom):
    metrics = measure(with_slices(phantom.labels, [1, 2, 3]))
    assert (metrics["lv_edv_ml"], warning_codes(metrics)) == (None, ["apex_not_covered"])


def test_times_that_contradict_the_heart_rate_give_no_rates(phantom):
    metrics = measure(replace(phantom.labels, frame_times_ms=tuple(range(0, 1800, 90))))
    assert (metrics["lv_peak_ejection_rate_ml_s"], warning_codes(metrics)) == (None, ["timing_mismatch"])


def test_a_wall_drawn_at_end_diastole_alone_is_enough(tmp_path, small):
    pixels = small.labels.pixels.copy()
    pixels[1:][pixels[1:] == 2] = 0
    metrics, whole = (
        measure_labels(as_nifti(tmp_path / "a.nii", pixels, small.labels.geometry.affine)),
        measure(small.labels),
    )
    assert (metrics["lv_ef_percent"], metrics["lv_mass_g"], metrics["warnings"]) == (
        whole["lv_ef_percent"],
        whole["lv_mass_g"],
        [],
    )
