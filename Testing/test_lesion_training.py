"""SAUF-Net's objective as a whole, its switches, and a short real run."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import semiseg
from photos import TINY, photo_dataset, skin
from semiseg.device import Device, choose_device
from semiseg.files import write_json
from semiseg.imaging.photo import Photo
from semiseg.networks.sauf_net import Decomposition, SAUFNet
from semiseg_training.lesion.cache import Cache, Example, write_cache
from semiseg_training.lesion.losses import weighted_bce
from semiseg_training.lesion.method import LesionMethod, LesionRecipe
from semiseg_training.lesion.views import colour_view, wavelet_view
from semiseg_training.recipe import from_table, read_recipe
from semiseg_training.scores import dice

SUPERVISED = {"loss", "supervised", "auxiliary"}
FEEDBACK = {"feedback", "discriminator", "generators"}
EVERY_TERM = SUPERVISED | FEEDBACK | {"consistency", "swap"}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lesions") / "cache"
    pairs = enumerate(skin(seed=seed) for seed in range(4))
    write_cache(folder, (Example(name="", pixels=x, mask=y if seed < 2 else None) for seed, (x, y) in pairs), 64)
    return Cache(folder)


def method_of(cache, network=TINY, **objective):
    """The paper's recipe, on small pictures. An untrained network is never confident, so the bar is lowered."""
    tables = read_recipe("paper", task="lesion")
    tables["network"] |= network
    tables["preprocessing"]["size_px"] = 64
    tables["objective"] |= {"confidence": 0.5} | objective
    recipe = from_table(LesionRecipe, tables)
    torch.manual_seed(0)
    return LesionMethod(SAUFNet(recipe.network, 64), recipe, cache, choose_device("cpu"))


def losses_of(method, progress=0.9):
    return method.losses(np.random.default_rng(0), progress) | method.finish()


def test_the_total_is_the_papers_in_both_stages(cache):
    method = method_of(cache)
    first, second = ({name: x.item() for name, x in losses_of(method, time).items()} for time in (0.66, 0.9))
    assert set(first) == SUPERVISED and first["loss"] == pytest.approx(first["supervised"] + 0.4 * first["auxiliary"])
    assert set(second) == EVERY_TERM and min(second.values()) > 0.1
    weight = 0.1 * math.exp(-5 * (1 - 35 / 50) ** 2)  # epoch 135 of 150 is the second stage's 35th of 50
    unlabelled = weight * second["consistency"] + 0.05 * second["swap"] + 0.1 * weight * second["feedback"]
    assert second["loss"] == pytest.approx(second["supervised"] + 0.4 * second["auxiliary"] + unlabelled, abs=2e-5)
    assert [method.recipe.optimiser.rate_at(time) for time in (0, 0.66, 0.67)] == pytest.approx([1e-4, 1e-4, 1e-5])


@pytest.mark.parametrize(
    ("network", "objective", "gone"),
    [
        ({}, {"auxiliary": 0}, {"auxiliary"}),
        ({}, {"consistency": 0}, {"consistency"}),
        ({}, {"swap": 0}, {"swap"}),
        ({}, {"feedback": 0}, FEEDBACK),
        ({}, {"supervised_share": 1}, EVERY_TERM - SUPERVISED),
        ({"dgm": False}, {}, set()),
        ({"sadm": False}, {}, {"auxiliary", "swap"} | FEEDBACK),
    ],
)
def test_a_switch_takes_out_its_own_terms(cache, network, objective, gone):
    losses = losses_of(method_of(cache, TINY | network, **objective))
    assert set(losses) == EVERY_TERM - gone and losses["loss"].isfinite()


def test_each_view_has_its_switch(cache):
    assert method_of(cache, colour_view=False).views == [wavelet_view]
    assert method_of(cache, wavelet_view=False).views == [colour_view]
    neither = losses_of(method_of(cache, colour_view=False, wavelet_view=False))
    assert neither["consistency"] != losses_of(method_of(cache))["consistency"]


def test_a_batch_is_augmented_on_the_networks_device(cache):
    """The meta device holds no values, so any trip through the CPU raises."""
    method = method_of(cache)
    every = {name: 1.0 for name in vars(method.recipe.augmentation) if name.endswith("_share")}
    settings = replace(
        method.recipe.augmentation, **every | {"fill_share": 0.2, "beside_share": 0.2, "camera_share": 8}
    )
    method.recipe, method.device = replace(method.recipe, augmentation=settings), Device(torch.device("meta"), "meta")
    images, targets = method._batch(8, np.random.default_rng(0))
    assert images.is_meta and images.shape == (18, 3, 64, 64) and targets.is_meta and targets.shape == (2, 1, 64, 64)


def unlabelled_terms(method):
    """Of two unlabelled images, two labelled ones and two changed views, from outputs that record their gradients."""
    logits, structure_logits, appearance_logits = ((3 * torch.randn(6, 1, 64, 64)).requires_grad_() for _ in range(3))
    features = (torch.rand(6, 8, 2, 2, requires_grad=True) for _ in range(2))
    parts = Decomposition(*features, structure_logits, appearance_logits)
    return logits, parts, method.unlabelled_terms(logits, parts, torch.ones(2, 1, 64, 64), 1.0)


@pytest.mark.parametrize("reliability", [True, False])
def test_the_view_and_the_swap_learn_the_plain_images_pseudo_labels(cache, reliability):
    method = method_of(cache, reliability=reliability, confidence=0.95)
    logits, parts, terms = unlabelled_terms(method)
    main, structure, appearance = (
        x[:2].detach().sigmoid() for x in (logits, parts.structure_logits, parts.appearance_logits)
    )
    reliable = (1 - abs(main - structure)) * abs(structure - appearance) if reliability else 1.0
    pseudo = main.round(), ((main > 0.95) | (main < 0.05)) * reliable
    mixed = method.network.joint_logits(parts.structure[:2], parts.appearance[[3, 0]])
    assert terms["consistency"][1].item() == pytest.approx(weighted_bce(logits[4:], *pseudo).item(), rel=1e-4)
    assert terms["swap"][1].item() == pytest.approx(weighted_bce(mixed, *pseudo).item(), rel=1e-4)


@pytest.mark.parametrize(
    ("term", "reached"),
    [
        ("consistency", {"logits": [4, 5]}),
        ("swap", {"structure": [0, 1], "appearance": [0, 3]}),
        ("feedback", {"structure": [4, 5], "appearance": [4, 5]}),
    ],
)
def test_gradients_stop_where_the_paper_stops_them(cache, term, reached):
    logits, parts, terms = unlabelled_terms(method_of(cache))
    terms[term][1].backward()
    outputs = {"logits": logits} | vars(parts)
    gradients = {name: output.grad.flatten(1) for name, output in outputs.items() if output.grad is not None}
    assert {name: gradient.any(1).nonzero().ravel().tolist() for name, gradient in gradients.items()} == reached


def test_the_papers_encoder_trains_with_every_term(cache):
    pytest.importorskip("transformers")
    method = method_of(cache, {})
    losses = method.losses(np.random.default_rng(0), 0.9)
    losses["loss"].backward()
    losses |= method.finish()
    encoder = list(method.network.encoder.parameters())
    assert sum(weight.numel() for weight in encoder) == pytest.approx(60.8e6, rel=0.01)  # MiT-B4's published size
    assert set(losses) == EVERY_TERM and encoder[0].grad.any() and encoder[0].grad.isfinite().all()


@pytest.mark.parametrize("name", ["default", "polyp"])
def test_the_bundled_recipes_use_every_term(cache, name):
    recipe = from_table(LesionRecipe, read_recipe(name, task="lesion"))
    small = method_of(cache)
    recipe = replace(recipe, network=small.recipe.network, preprocessing=small.recipe.preprocessing)
    assert set(losses_of(LesionMethod(small.network, recipe, cache, small.device), 0.95)) == EVERY_TERM


def test_a_short_run_learns_to_find_a_lesion(tmp_path, command):
    dataset, out = photo_dataset(tmp_path / "data", 12), tmp_path / "model"
    for name in "01":
        (dataset / "masks" / f"{name}.png").unlink()
    write_json(dataset / "splits.json", {"train": [*"0123456"], "validation": [*"789", "10", "11"]})
    network = "\n".join(f"{key} = {json.dumps(value)}" for key, value in TINY.items())
    (tmp_path / "recipe.toml").write_text(
        'extends = "polyp"\n[run]\nsteps = 60\nvalidate_every = 30\npretrained = false\nmixed_precision = false\n'
        f"[optimiser]\nrate = 0.02\nencoder_factor = 0.5\n[preprocessing]\nsize_px = 64\n[network]\n{network}"
    )
    assert command("train", dataset, "--output", out, "--recipe", tmp_path / "recipe.toml", "--from-scratch")[0] == 0
    card = json.loads((out / "model.json").read_text())
    assert (card["training"]["labelled_images"], card["training"]["unlabelled_images"]) == (5, 2)
    pixels, mask = skin((300, 400), seed=99)
    result = semiseg.segment_lesion(Photo(pixels=pixels), model=out)
    assert dice(result.mask, mask) > 0.8 and card["scores"]["validation"]["dice"] > 0.8
    assert result.metrics["finding"] == "polyp"
