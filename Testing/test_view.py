"""What is no short-axis cine gives no EF, and what is one is never refused."""

import numpy as np
import pytest
from scipy import ndimage

import impostors
from flaws import scaled, with_frames, with_slices
from semiseg import SemiSegError, segment_cine
from semiseg.cardiac.result import assess
from semiseg.faults import warning_codes
from semiseg.imaging.acdc import read_acdc_images, read_acdc_labels


def ejection_fractions(cine, model):
    try:
        metrics = segment_cine(cine, model=model).metrics
    except SemiSegError as error:
        assert "short-axis cine" in str(error) or "blank" in str(error)
        return []
    return [value for side in ("lv", "rv") if (value := metrics[f"{side}_ef_percent"]) is not None]


@pytest.fixture(scope="module")
def pair(small):
    return with_frames(small.cine, [0, 1]), with_frames(small.labels, [0, 1])


@pytest.fixture(scope="module")
def hypertrophic(data):
    """A validation patient whose cavity nearly closes."""
    return read_acdc_images(data / "acdc/patient030"), read_acdc_labels(data / "acdc/patient030")


IMPOSTORS = {
    "a long-axis stack": lambda cine, labels: impostors.long_axis(cine, labels, 0),
    "three long-axis slices": lambda cine, labels: impostors.long_axis(cine, labels, 90, slices=3),
    "other organs": impostors.beside_the_heart,
    "one picture twice": lambda cine, _: impostors.still(cine),
}
HARD = {
    "three slices": lambda cine: with_slices(cine, [1, 3, 5]),
    "one slice": lambda cine: with_slices(cine, [3]),
    "ES alone": lambda cine: with_frames(cine, [1]),
    "a child": lambda cine: scaled(cine, 0.6, 0.6, 0.6),
    "a flattened LV": lambda cine: scaled(cine, 0.8, 1.25, 1),
}


@pytest.mark.parametrize("blur_px", [0, 3, 8])
def test_noise_gives_no_ef(model, blur_px):
    assert ejection_fractions(impostors.noise(1, blur_px), model) == []


@pytest.mark.parametrize("value", [0, 7, np.nan])
def test_a_blank_gives_no_ef(model, value):
    assert ejection_fractions(impostors.stack_of(np.full((2, 8, 64, 64), value)), model) == []


@pytest.mark.parametrize("source", ["pair", "hypertrophic"])
@pytest.mark.parametrize("kind", IMPOSTORS)
def test_another_view_or_organ_gives_no_ef(request, model, source, kind):
    assert ejection_fractions(IMPOSTORS[kind](*request.getfixturevalue(source)), model) == []


@pytest.mark.parametrize("source", ["pair", "hypertrophic"])
@pytest.mark.parametrize("kind", HARD)
def test_a_hard_short_axis_cine_is_segmented(request, model, source, kind):
    result = segment_cine(HARD[kind](request.getfixturevalue(source)[0]), model=model)
    assert set(np.unique(result.labels.pixels)) == {0, 1, 2, 3}


def test_hypertrophy_gives_its_ef(hypertrophic, model):
    assert segment_cine(hypertrophic[0], model=model).metrics["lv_ef_percent"] == pytest.approx(74.6, abs=8)


@pytest.mark.parametrize("degrees", [0, 90])
def test_even_perfect_labels_of_a_long_axis_view_give_no_ef(pair, degrees):
    cine, labels = pair
    view, marks = impostors.long_axis(cine, labels, degrees), impostors.long_axis(labels, labels, degrees, order=0)
    with pytest.raises(SemiSegError, match="short-axis cine"):
        assess(view, marks.pixels, "a model")


def test_a_thick_wall_around_a_closing_cavity_is_not_refused(pair):
    cine, labels = pair
    pixels = labels.pixels.copy()
    for frame, layers in ((0, 4), (1, 8)):
        cavity = pixels[frame] == 3
        pixels[frame][cavity & ~ndimage.binary_erosion(cavity, np.ones((1, 3, 3)), layers * 3 // 4)] = 2
    assert assess(cine, pixels, "a model").metrics["lv_ef_percent"] > 95


def test_an_oblong_but_closed_lv_keeps_its_labels_and_has_no_ef(pair):
    cine, labels = pair
    metrics = assess(scaled(cine, 0.75, 1.3, 1), labels.pixels, "a model").metrics
    assert (metrics["lv_ef_percent"], warning_codes(metrics)) == (None, ["not_short_axis"])


def test_heavy_noise_does_not_hide_the_beat(pair):
    cine, labels = pair
    noisy = cine.with_pixels(cine.pixels + np.random.default_rng(0).normal(0, 250, cine.pixels.shape))
    assert assess(noisy, labels.pixels, "a model").metrics["lv_ef_percent"] > 0
