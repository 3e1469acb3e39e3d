"""What only the trained, bundled models can show."""

import numpy as np
import pytest

import semiseg
from photos import skin
from semiseg.imaging.photo import Photo, read_mask
from semiseg_training.lesion.evaluate import evaluate_lesions
from semiseg_training.scores import dice


@pytest.fixture(scope="module")
def skin_model():
    return semiseg.load_lesion_model(device="cpu")


def test_a_drawn_lesion_is_found_and_its_inside_is_reliable(skin_model):
    pixels, mask = skin((480, 640))
    result = semiseg.segment_lesion(Photo(pixels=pixels), model=skin_model)
    assert dice(result.mask, mask) > 0.9
    assert [result.metrics[key] for key in ("finding", "lesion_count", "warnings")] == ["skin_lesion", 1, []]
    assert np.median(result.reliability) > 0.8


def test_blank_skin_has_no_lesion(skin_model):
    metrics = semiseg.segment_lesion(Photo(pixels=skin((480, 640), lesion=False)[0]), model=skin_model).metrics
    assert (metrics["area_px"], [finding["code"] for finding in metrics["findings"]]) == (0, ["no_lesion"])


def test_a_full_size_photograph_gets_a_full_size_mask(data, skin_model):
    result = semiseg.segment_lesion(data / "isic-full-size" / "ISIC_0014600.jpg", model=skin_model)
    assert dice(result.mask, read_mask(data / "isic-full-size" / "ISIC_0014600_segmentation.png")) > 0.8


@pytest.mark.parametrize(
    ("name", "finding", "dataset", "least"),
    [("skin", "skin_lesion", "isic2016", 0.9), ("polyp", "polyp", "kvasir-seg", 0.87)],
)
def test_validation_dice(data, name, finding, dataset, least):
    model = semiseg.load_lesion_model(name, device="cpu")
    assert model.finding == finding
    assert evaluate_lesions(data / dataset, model)["summary"]["dice"]["mean"] > least
