"""Self-training on unlabelled cines, and the augmentation around it."""

import copy
import json

import numpy as np
import pytest
import torch

from forms import as_acdc
from semiseg.device import Device, choose_device
from semiseg.models.card import model_folder
from semiseg.models.weights import load_weights
from semiseg.networks.sas_unetpp import SASUNetPlusPlus
from semiseg_training.cardiac.appearance import change_appearance
from semiseg_training.cardiac.augment import paste_patches
from semiseg_training.cardiac.cache import Cache, write_cache
from semiseg_training.cardiac.method import CardiacMethod, CardiacRecipe
from semiseg_training.cardiac.sources import patient_cases
from semiseg_training.cardiac.teacher import ROUND_STEPS, plausible_slices
from semiseg_training.recipe import from_table, read_recipe
from semiseg_training.scores import dice


@pytest.fixture(scope="module")
def cache(tmp_path_factory, small):
    folder = tmp_path_factory.mktemp("dataset")
    for name in "ab":
        as_acdc(folder / name, small)
    (folder / "splits.json").write_text(json.dumps({"train": ["a", "b"], "few": ["a"]}))
    write_cache(folder / "cache", patient_cases(folder, "few"))
    return Cache(folder / "cache")


def method_of(cache, trained=True):
    tables = read_recipe("default", task="cardiac")
    tables["batch"]["labelled"] = 3
    recipe = from_table(CardiacRecipe, tables)
    network = SASUNetPlusPlus(recipe.network)
    if trained:
        load_weights(network, model_folder(None, task="cardiac"))
    return CardiacMethod(network, recipe, cache, choose_device("cpu"))


def test_the_teacher_labels_only_unlabelled_frames_and_centres_them_on_the_heart(cache, small):
    method = method_of(cache)
    for step, progress in ((1000, 0.2), (100, 0.5)):  # too early in the run; too few draws of each labelled slice
        method.begin(step, progress, method.network)
        assert not method.lessons
    method.begin(1000, 0.5, method.network)
    assert {entry.number for entry, *_ in method.lessons} == {1}
    ours, truth = zip(
        *((labels, small.labels.pixels[frame, index]) for _, frame, index, labels in method.lessons), strict=True
    )
    assert dice(np.array(ours) == 3, np.array(truth) == 3) > 0.9
    assert method.lessons[0][0].centre_px == pytest.approx(cache.entries[0].centre_px, abs=5)


def test_a_resumed_teacher_gives_its_rounds_lessons_and_a_new_round_takes_new_weights(cache):
    first, resumed = method_of(cache), method_of(cache, trained=False)
    first.begin(1000, 0.5, first.network)
    resumed.teacher.load_state_dict(copy.deepcopy(first.teacher.state_dict()))
    resumed.begin(999 + ROUND_STEPS, 0.5, resumed.network)
    assert first.lessons
    for ours, theirs in zip(resumed.lessons, first.lessons, strict=True):
        assert ours[:3] == theirs[:3] and np.array_equal(ours[3], theirs[3])
    resumed.begin(1000 + ROUND_STEPS, 0.5, resumed.network)
    assert not resumed.lessons
    assert resumed.losses(np.random.default_rng(0), 0.5)["loss"].isfinite()


@pytest.mark.parametrize("fault", ["no RV", "no LV", "open wall", "two cavities"])
def test_a_slice_that_no_heart_has_is_not_taught(small, fault):
    labels = small.labels.pixels[0].copy()
    *wide, apex = np.flatnonzero((labels == 3).any((1, 2))).tolist()
    assert (labels[apex] == 3).sum() < (labels[wide[0]] == 3).sum()
    assert plausible_slices(labels) == wide
    assert plausible_slices(labels[::-1]) == [len(labels) - 1 - index for index in wide[::-1]]
    spoilt, middle = labels[3], int(np.nonzero(labels[3] == 3)[0].mean())
    if fault == "two cavities":
        spoilt[middle][spoilt[middle] == 3] = 2
    elif fault == "open wall":
        spoilt[:middle][spoilt[:middle] == 2] = 0
    else:
        spoilt[spoilt == (1 if fault == "no RV" else 3)] = 0
    assert plausible_slices(labels) == [index for index in wide if index != 3]


def test_a_pasted_patch_brings_its_target():
    images = torch.arange(6.0)[:, None, None].repeat(1, 32, 32)
    targets = torch.stack([images, -images], 1)
    paste_patches(images, targets, 1.0, np.random.default_rng(0))
    assert torch.equal(targets, torch.stack([images, -images], 1))
    assert max(len(image.unique()) for image in images) == 2


def test_every_change_of_appearance_keeps_numbers_even_on_a_blank(small):
    images = torch.stack([torch.from_numpy(small.cine.pixels[0, 3] / small.cine.pixels.max()).float()] * 3)
    images[2] = 0
    changed = change_appearance(images, 100, np.random.default_rng(0))
    assert changed.isfinite().all() and changed.min() >= 0
    assert not torch.equal(changed[0], changed[1])
    assert torch.equal(change_appearance(images, 0, np.random.default_rng(0)), images)


def test_a_batch_is_made_on_the_networks_device(cache):
    """torch's meta device computes nothing, but refuses most mixing with the CPU's tensors, as a GPU would."""
    method = method_of(cache)
    method.begin(1000, 0.5, method.network)
    method.device = Device(torch.device("meta"), "meta")
    method.network.to("meta")
    assert method.losses(np.random.default_rng(0), 1)["loss"].is_meta
    assert change_appearance(torch.empty(2, 32, 32, device="meta"), 100, np.random.default_rng(0)).is_meta
