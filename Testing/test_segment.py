import copy
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
import torch
from scipy import ndimage

from forms import oblique, restored
from semiseg import SemiSegError, read_cine, segment_cine
from semiseg.cardiac.cleanup import remove_islands
from semiseg.cardiac.segment import best_class, segment
from semiseg.cardiac.window import Span
from semiseg.device import Device, choose_device
from semiseg.imaging.cine import Cine
from semiseg_training.cardiac.corruptions import corrupt
from semiseg_training.cardiac.evaluate import score_patient
from semiseg_training.cardiac.sources import read_patient
from semiseg_training.scores import dice


@pytest.fixture(scope="module", params=["phantom", "real"])
def case(request, small, model):
    """A cine and the model's labels for it."""
    cine = small.cine if request.param == "phantom" else read_cine(request.getfixturevalue("data") / "acdc/patient019")
    return cine, segment(cine, model).pixels


def agreement(first, second):
    return min(dice(first == value, second == value) for value in (1, 2, 3))


@pytest.mark.parametrize(
    ("order", "flips"), [((1, 0, 2), ()), ((0, 1, 2), (0, 2)), ((2, 0, 1), (1,)), ((1, 2, 0), (0, 1))]
)
def test_axis_order_flips_and_obliquity_give_the_same_labels(case, model, order, flips):
    cine, labels = case
    other = Cine.from_stored(*restored(cine.pixels, oblique(cine.geometry.affine), order, flips))
    expected, _ = restored(labels, cine.geometry.affine, order, flips)
    assert agreement(segment(other, model).stored_voxels, expected) > 0.999


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (40.0, -30_000)])
def test_the_intensity_scale_does_not_matter(case, model, scale, offset):
    cine, labels = case
    assert agreement(segment(cine.with_pixels(cine.pixels * scale + offset), model).pixels, labels) > 0.999


def test_the_heart_is_found_in_a_corner_of_a_large_field(case, model):
    cine, labels = case
    padding = ((0, 0), (0, 0), (0, 200), (230, 0))
    found = segment(cine.with_pixels(np.pad(cine.pixels, padding)), model).pixels
    assert agreement(found, np.pad(labels, padding)) > 0.95


@pytest.mark.parametrize(
    ("patient", "damage"), [("patient039", ("breathing", "low_resolution")), ("patient082", ("noise", "banding"))]
)
def test_in_a_poor_scan_the_heart_wins_over_an_organ_that_looks_like_it(data, model, patient, damage):
    images, reference = read_patient(data / "acdc" / patient)
    for pixels, truth in zip(images.pixels, reference.pixels, strict=True):
        poor = reduce(corrupt, damage, Cine(pixels=pixels[None], geometry=images.geometry))
        assert dice(segment(poor, model).pixels[0] > 0, truth > 0) > 0.6


def test_finer_oblong_pixels_give_the_same_volumes(case, model):
    cine, _ = case
    pixels = ndimage.zoom(cine.pixels, (1, 1, 2, 1), order=1, grid_mode=True, mode="nearest")
    fine = Cine.from_stored(pixels, cine.geometry.affine @ np.diag([1, 0.5, 1, 1]))
    first, second = (segment_cine(source, model=model).metrics for source in (cine, fine))
    for key in ("lv_edv_ml", "rv_edv_ml", "lv_mass_g"):
        assert second[key] == pytest.approx(first[key], rel=0.05)


def test_voxels_that_are_not_numbers_count_as_air(small, model):
    pixels = small.cine.pixels.astype(np.float32)
    pixels[..., :10, :] = np.nan
    assert agreement(segment(small.cine.with_pixels(pixels), model).pixels, small.labels.pixels) > 0.75


def test_a_blank_or_noise_gives_no_result(small, model):
    noise = np.random.default_rng(0).normal(size=small.cine.pixels.shape)
    for pixels, cause in ((np.zeros_like(noise), "blank"), (noise, "no left ventricle")):
        with pytest.raises(SemiSegError, match=cause):
            segment_cine(small.cine.with_pixels(pixels), model=model)


def test_a_field_that_cannot_hold_a_heart_is_refused(small, model):
    geometry = replace(small.cine.geometry, affine=np.diag([0.002, 0.002, 0.01, 1]))
    with pytest.raises(SemiSegError, match="check the header's spacing"):
        segment(replace(small.cine, geometry=geometry), model)


def test_the_bundled_model_matches_a_validation_patient(data, model):
    images, reference = read_patient(data / "acdc" / "patient019")
    scores = score_patient(segment(images, model), reference)
    assert scores["dice"] > 0.93 and scores["lv_ef_percent_absolute_error"] < 3


@pytest.mark.parametrize(
    ("study", "edv_ml", "esv_ml", "contoured"),
    [("SCD0000201", 242, 180, slice(2, 11)), ("SCD0000301", 230, 180, slice(None))],
)
def test_sunnybrook_studies_match_their_contours(sunnybrook, model, study, edv_ml, esv_ml, contoured):
    """In SCD0000201 the model takes one more basal slice than the contours do: see docs/accuracy.md."""
    result = segment_cine(sunnybrook / study, model=model)
    assert result.metrics["lv_ef_percent"] == pytest.approx(100 * (1 - esv_ml / edv_ml), abs=6)
    cavity = result.labels.pixels[result.metrics["ed_frame"]] == 3
    assert result.metrics["lv_edv_ml"] * cavity[contoured].sum() / cavity.sum() == pytest.approx(edv_ml, rel=0.15)
    assert (cavity.sum((1, 2)) > 0.01 * cavity.sum()).sum() <= len(cavity[contoured]) + 1
    curve = np.count_nonzero(result.labels.pixels == 3, axis=(1, 2, 3))
    assert np.abs(np.diff(curve, 2)).max() / 2 < 0.03 * curve.max()


_EXTRA_BASAL_SLICE = pytest.mark.xfail(strict=True, reason="18% over, by a basal slice: see docs/accuracy.md")


@pytest.mark.parametrize(
    ("study", "edv_ml"), [pytest.param("SCD0000201", 242, marks=_EXTRA_BASAL_SLICE), ("SCD0000301", 230)]
)
def test_a_sunnybrook_studys_whole_edv_is_within_15_percent(sunnybrook, model, study, edv_ml):
    assert segment_cine(sunnybrook / study, model=model).metrics["lv_edv_ml"] == pytest.approx(edv_ml, rel=0.15)


@pytest.mark.parametrize("step", [0.7, 1.0, 2.3])
def test_resampling_there_and_back_shifts_nothing(step):
    span, ramp = Span(centre=50.3, size=32, step=step, count=100), torch.arange(100.0)
    there = span.to_network() @ ramp[span.source]
    np.testing.assert_allclose(there, span.positions, atol=0.02)
    np.testing.assert_allclose((span.to_slice() @ there)[4:-4], ramp[span.inside][4:-4], atol=0.02)


def test_cleaning_drops_islands_but_keeps_a_detached_rv_and_both_sides_of_a_bad_slice(small):
    heart = small.labels.pixels[0].copy()
    heart[ndimage.binary_dilation(heart == 2, np.ones((1, 5, 5))) & (heart == 1)] = 0
    heart[2] = 0
    noisy = heart.copy()
    noisy[:, 120:, :60] = 3  # larger than the heart, but it has no wall
    noisy[:3, 5:25, 5:25] = 1
    noisy[7, 70:72, 90:92] = 1
    np.testing.assert_array_equal(remove_islands(noisy, (2, 2)), heart)


def test_a_heart_with_gaps_in_its_wall_wins_over_one_slice_of_a_perfect_ring(small):
    heart = np.pad(small.labels.pixels[0], ((0, 0), (0, 0), (0, 80)))
    heart[:, ::6][heart[:, ::6] == 2] = 3
    radius = np.hypot(*np.ogrid[-35:35, -35:35])
    noisy = heart.copy()
    noisy[0, :70, -70:] = np.select([radius < 28, radius < 33], [3, 2])
    np.testing.assert_array_equal(remove_islands(noisy, (2, 2)), heart)


def test_the_best_class_is_the_first_with_the_largest_logit():
    logits = torch.randint(-2, 3, (2, 4, 30, 30), generator=torch.Generator().manual_seed(0)).float()
    assert np.array_equal(best_class(logits), logits.numpy().argmax(1))


def test_a_gpus_batches_follow_its_free_memory(model, monkeypatch):
    on_gpu, sizes = copy.copy(model), []
    on_gpu.device = Device(torch.device("cuda"), "")
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 0)
    for gigabytes in (0.9, 3.6, 80):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _, free=int(gigabytes * 1e9): (free, free))
        sizes.append(on_gpu.batch_pixels)
    assert sizes == [500_000, 2_000_000, 8_000_000]


def test_a_named_device_is_used_or_refused_and_auto_says_why():
    assert choose_device("cpu").description == "cpu (as asked)"
    with pytest.raises(SemiSegError, match="the device cuda:99 cannot be used: "):
        choose_device("cuda:99")
    with pytest.raises(SemiSegError, match="got 'gpu'"):
        choose_device("gpu")
    chosen = choose_device()
    assert ("no CUDA: " in chosen.description) == (chosen.torch_device.type != "cuda")


def test_a_gpu_that_is_listed_but_cannot_compute_is_passed_over(monkeypatch):
    def refuse(*_):
        raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda *_, device: refuse())
    assert choose_device().description.startswith("cpu (no CUDA: a trial run failed (no kernel image is available)")
