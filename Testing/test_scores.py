import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from medpy.metric import binary
from scipy import ndimage

from semiseg_training.cardiac.evaluate import score_patient
from semiseg_training.scores import dice, hd95, pixel_scores, statistics


@given(st.integers(0, 1000), st.sampled_from([(1, 1, 1), (10, 1.4, 1.6)]))
def test_dice_and_hd95_agree_with_medpy(seed, spacing):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(2, 6, 24, 20)), 2, axes=(1, 2, 3))
    first, second = (field > np.percentile(field, 85) for field in noise)
    assert dice(first, second) == pytest.approx(binary.dc(first, second))
    assert hd95(first, second, spacing) == pytest.approx(binary.hd95(first, second, spacing))


def test_a_missed_structure_scores_worst_not_best():
    present, absent = np.ones((3, 4), bool), np.zeros((3, 4), bool)
    assert (dice(absent, present), hd95(absent, present, (1, 1))) == (0, 5)
    assert (dice(absent, absent), hd95(absent, absent, (1, 1))) == (1, 0)


def test_pixel_scores_match_values_worked_out_by_hand():
    scores = pixel_scores(np.array([0, 0, 0, 1, 1, 0]), np.array([0, 0, 0, 0, 1, 1]), classes=4)
    assert scores == pytest.approx(
        {
            "pixel_accuracy": 4 / 6,
            "class_accuracy": (3 / 4 + 1 / 2) / 2,
            "miou": (3 / 5 + 1 / 3) / 2,
            "frequency_weighted_iou": 4 / 6 * 3 / 5 + 2 / 6 / 3,
        }
    )


def test_statistics_count_only_patients_with_a_value():
    found = statistics([1, 2, 3, 4, 5, math.nan])
    assert [found[key] for key in ("patients", "mean", "median", "q1", "q3", "sd")] == [5, 3, 3, 2, 4, 1.5811]
    assert (found["ci95_low"], found["ci95_high"]) == pytest.approx((1.8, 4.2), abs=0.21)


def test_clinical_errors_are_prediction_less_reference(small):
    pixels = small.labels.pixels.copy()
    lost_ml = (pixels[0, 0] == 3).sum() * 2 * 2 * 12.5 / 1000
    pixels[0, 0] = 0
    scores = score_patient(small.labels.with_pixels(pixels), small.labels)
    assert scores["lv_edv_ml_error"] == pytest.approx(-lost_ml, abs=0.01)
    assert scores["lv_esv_ml_error"] == 0
    assert scores["lv_ef_percent_absolute_error"] == -scores["lv_ef_percent_error"] > 5
