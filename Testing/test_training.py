import csv
import json
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from PIL import Image

from forms import as_acdc
from semiseg import SemiSegError, load_cardiac_model
from semiseg.cardiac.model import Preprocessing
from semiseg.device import Device, choose_device
from semiseg.networks.sas_unetpp import SASUNetPlusPlus
from semiseg_training.cardiac.augment import Augmentation, crop_image, crop_labels, random_grid
from semiseg_training.cardiac.cache import Cache, write_cache
from semiseg_training.cardiac.corruptions import CORRUPTIONS
from semiseg_training.cardiac.method import CardiacMethod, CardiacRecipe
from semiseg_training.cardiac.sources import cavity_patients, patient_cases
from semiseg_training.recipe import from_table, read_recipe
from semiseg_training.train import train

TINY = """
extends = "{base}"
[run]
steps = {steps}
validate_every = {every}
[augmentation]
anywhere_share = 0.3
[network]
widths = [8, 16, 16]
dropout = [0.0, 0.1, 0.1]
[preprocessing]
pixel_mm = 4.0
window_px = 32
[batch]
labelled = 6
unlabelled = 2
"""


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, small):
    folder = tmp_path_factory.mktemp("dataset")
    for name in "abc":
        as_acdc(folder / name, small, whole=name == "a")
    splits = {"train": ["a", "b"], "validation": ["c"], "test": ["never read"], "few": ["a"]}
    (folder / "splits.json").write_text(json.dumps(splits))
    return folder


def tiny(folder, steps, base="default"):
    (folder / "recipe.toml").write_text(TINY.format(steps=steps, every=max(1, steps // 4), base=base))
    return str(folder / "recipe.toml")


def method_of(dataset, folder, base):
    write_cache(folder / "cache", patient_cases(dataset, "few"))
    recipe = from_table(CardiacRecipe, read_recipe(tiny(folder, 1, base), task="cardiac"))
    return CardiacMethod(SASUNetPlusPlus(recipe.network), recipe, Cache(folder / "cache"), choose_device("cpu"))


def test_training_learns_and_leaves_a_model_with_curves_and_no_images(dataset, tmp_path, command):
    out = tmp_path / "model"
    status, _, errors = command("train", dataset, "--output", out, "--recipe", tiny(tmp_path, 300), "--from-scratch")
    assert status == 0 and "1 validation cases are too few" in errors[0]
    assert sorted(path.name for path in out.iterdir()) == ["curves.png", "log.csv", "model.json", "weights.safetensors"]
    with (out / "log.csv").open() as file:
        best = max(float(row["validation_dice"] or 0) for row in csv.DictReader(file))
    report = json.loads(command("evaluate", dataset, "--model", out)[1])
    assert report["summary"]["dice"]["mean"] == pytest.approx(best, abs=0.002)
    assert best > 0.7
    assert {"hd95_mm", "hd95_voxels", "miou", "class_accuracy", "lv_mass_g_error"} <= report["patients"]["c"].keys()
    assert "already holds a model" in command("train", dataset, "--output", out)[2][0]


def test_a_killed_run_resumes_to_the_very_same_weights(dataset, tmp_path):
    options = {"recipe": tiny(tmp_path, 60), "from_scratch": True, "device": "cpu"}
    arguments = ["train", str(dataset), "--output", str(tmp_path / "killed"), "--recipe", options["recipe"]]
    # The weights depend on the number of threads, which Dask's tests change for later child processes.
    threads = f"import torch; torch.set_num_threads({torch.get_num_threads()})"
    code = f"import sys; sys.path[:] = {sys.path!r}; {threads}; import semiseg.__main__"
    with subprocess.Popen([sys.executable, "-c", code, *arguments, "--from-scratch", "--device", "cpu"]) as process:
        while process.poll() is None and not (tmp_path / "killed" / "unfinished" / "checkpoint.pt").exists():
            time.sleep(0.01)
        process.kill()
    with pytest.raises(SemiSegError, match="unfinished run with another labelled split"):
        train(dataset, tmp_path / "killed", labelled="few", **options)
    for name in ("killed", "unbroken"):
        train(dataset, tmp_path / name, **options)
    assert len({(tmp_path / name / "weights.safetensors").read_bytes() for name in ("killed", "unbroken")}) == 1


def test_by_default_the_bundled_model_is_fine_tuned_within_the_time_given(dataset, tmp_path, model):
    card = train(dataset, tmp_path, minutes=0.02)
    assert card.training["started_from"] == model.identity
    assert card.training["steps"] < 1000 and card.scores["validation"]["dice"] > 0.8
    assert load_cardiac_model(tmp_path).identity != model.identity


def test_only_the_named_labels_train_and_validation_patients_never_do(dataset, tmp_path):
    method = method_of(dataset, tmp_path, "default")
    assert {(entry.number, frame) for entry, frame, _ in method.labelled} == {(0, 0), (0, 1)}
    assert {(entry.number, frame) for entry, frame, _ in method.unlabelled} == {(0, 2), (1, 0), (1, 1)}
    assert not (tmp_path / "cache" / "1-labels.npy").exists()
    assert method.cache.entries[1].centre_px == [79.5, 79.5]


@pytest.mark.parametrize(("progress", "weight"), [(0, 0.1 * np.exp(-5)), (0.5, 0.1 * np.exp(-1.25)), (1, 0.1)])
def test_the_papers_objective_adds_scr_on_both_streams(dataset, tmp_path, progress, weight):
    losses = method_of(dataset, tmp_path, "paper").losses(np.random.default_rng(0), progress)
    assert losses["scr_labelled"] > 0 and losses["scr_unlabelled"] > 0
    expected = losses["supervised"] + 0.1 * losses["scr_labelled"] + weight * losses["scr_unlabelled"]
    assert losses["loss"].item() == pytest.approx(expected.item(), rel=1e-6)


def test_the_paper_recipe_has_the_papers_numbers():
    recipe = from_table(CardiacRecipe, read_recipe("paper", task="cardiac"))
    assert (recipe.run.steps, recipe.batch.labelled, recipe.batch.unlabelled) == (30_000, 8, 8)
    assert (recipe.preprocessing.pixel_mm, recipe.preprocessing.window_px, recipe.batch.slice_distance_mm) == (
        1.25,
        224,
        8,
    )
    (sgd,) = recipe.optimiser.build(torch.nn.Linear(1, 1))
    assert [sgd.param_groups[0][key] for key in ("lr", "momentum", "weight_decay")] == [0.01, 0.9, 1e-4]


def test_mixed_precision_computes_in_16_bits_and_keeps_32_bit_losses(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(Device, "fast_dtype", torch.bfloat16)
    method, seen = method_of(dataset, tmp_path, "default"), []
    method.network.heads["0_2"].register_forward_hook(lambda _, __, output: seen.append(output.dtype))
    with method.device.autocast():
        loss = method.losses(np.random.default_rng(0), 1)["loss"]
    loss.backward()
    assert (seen, loss.dtype) == ([torch.bfloat16], torch.float32)
    assert all(weight.grad.isfinite().all() for weight in method.network.parameters())


def test_a_crop_and_its_labels_move_together(small):
    labels, settings = small.labels.pixels[0, 2], Augmentation(shift_mm=20, zoom=1.3, stretch=1.1, elastic_mm=4)
    window, random = Preprocessing(pixel_mm=2, window_px=96), np.random.default_rng(3)
    grid = random_grid(labels.shape, (2, 2), (80, 80), window, settings, random, torch.device("cpu"))
    shares = crop_labels(labels, grid, 4).numpy()
    assert shares[3].sum() > 200
    assert np.abs(crop_image(labels == 3, grid).numpy() - shares[3]).max() < 0.2


def test_cavity_slices_train_or_score_by_their_patients_side(tmp_path, small, dataset, command):
    for kind, pixels in (("images", small.cine.pixels[0, 2] // 4), ("masks", 255 * (small.labels.pixels[0, 2] == 3))):
        (tmp_path / kind).mkdir()
        for patient in ("p1", "p10"):
            Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / kind / f"{patient}-7.png")
    (tmp_path / "splits.json").write_text('{"train": ["p1"], "validation": ["p10"]}')
    ((case,),) = cavity_patients(tmp_path)
    assert case.cavity_only and np.array_equal(case.labels[0, 0] == 3, small.labels.pixels[0, 2] == 3)
    scores = json.loads(command("evaluate", dataset, "--cavity-slices", tmp_path, "--corrupted")[1])
    assert scores["cavity_slices"]["dice_lv"]["patients"] == 1
    assert scores["cavity_slices"]["dice_lv"]["mean"] > 0.9
    assert scores["cavity_slices"]["area_ratio"]["mean"] == pytest.approx(1, abs=0.15)
    assert list(scores["corrupted_dice"]) == ["mean", *CORRUPTIONS]
    assert len({*scores["corrupted_dice"].values()}) > 5 and scores["corrupted_dice"]["mean"] > 0.75


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('extends = "default"\n[run]\nstep = 5', r"\[run\] has the unknown key 'step'"),
        ('extends = "default"\n[run]\nsteps = "many"', "gives steps as 'many'"),
        ('extends = "default"\n[preprocessing]\nwindow_px = 100', "multiple of 16"),
        ("[run]\nsteps = 5", "lacks 'optimiser'"),
        ('extends = "default"\n[preprocessing]\npixel_mm = 1.0', "pixel_mm is not that of the model to fine-tune"),
        ("[run", "is not TOML"),
    ],
)
def test_a_bad_recipe_is_refused_by_name(dataset, tmp_path, text, cause):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(SemiSegError, match=cause):
        train(dataset, tmp_path / "out", recipe=str(tmp_path / "r.toml"))
    assert not (tmp_path / "out").exists()


def test_a_patient_on_two_sides_is_refused(tmp_path, small):
    as_acdc(tmp_path / "a", small)
    (tmp_path / "splits.json").write_text('{"train": ["a"], "test": ["a"]}')
    with pytest.raises(SemiSegError, match="a is listed twice"):
        train(tmp_path, tmp_path / "out")


def test_a_refused_dataset_leaves_no_images_behind(tmp_path, small):
    as_acdc(tmp_path / "data" / "a", small, labels=False)
    (tmp_path / "data" / "splits.json").write_text('{"train": ["a"]}')
    with pytest.raises(SemiSegError, match="no training patient has labels"):
        train(tmp_path / "data", tmp_path / "out")
    assert not any((tmp_path / "out").iterdir())
