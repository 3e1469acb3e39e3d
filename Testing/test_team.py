"""Training under torchrun, with two processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file

from forms import as_acdc
from photos import photo_dataset
from semiseg.models.card import model_folder
from semiseg_training.watch import Watch

CARDIAC = """
extends = "default"
[run]
steps = {steps}
batches = {batches}
mixed_precision = false
[optimiser]
name = "sgd"
rate = 0.05
[batch]
labelled = 4
taught_after_draws = 0
"""
LESION = """
extends = "default"
[run]
steps = 6
batches = {batches}
mixed_precision = false
eight_bit = false
[optimiser]
name = "sgd"
rate = 0.05
[batch]
labelled = 2
[objective]
supervised_share = 0.1
feedback = 20
adversary_rate = 0.02
"""


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, small):
    folder = tmp_path_factory.mktemp("dataset")
    for name in "abc":
        as_acdc(folder / name, small, labels=name != "b")
    (folder / "splits.json").write_text(json.dumps({"train": ["a", "b"], "validation": ["c"]}))
    return folder


def start(processes, dataset, output, recipe, *options):
    path = output.with_suffix(".toml")
    path.write_text(recipe)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = ["--master-addr=127.0.0.1", f"--master-port={probe.getsockname()[1]}"]
    torchrun = ["-m", "torch.distributed.run", f"--nproc-per-node={processes}", *address] if processes > 1 else []
    command = ["-m", "semiseg", "train", dataset, "--output", output, "--recipe", path, "--device=cpu", *options]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    environment |= {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, *torchrun, *command], env=environment, **pipes)


def weights(folder):
    return load_file(folder / "weights.safetensors")


def finish(process):
    output, _ = process.communicate(timeout=600)
    assert process.returncode == 0, output
    return output


def test_two_processes_stop_together_and_resume_to_the_weights_of_one(dataset, tmp_path):
    recipe, watch = CARDIAC.format(steps=12, batches=1), Watch(tmp_path / "two")
    team = start(2, dataset, watch.output, recipe)
    while team.poll() is None and not (watch.work / "checkpoint.pt").exists():
        time.sleep(0.01)
    watch.stop()
    assert "Stopped at step" in finish(team) and not watch.finished
    assert finish(start(2, dataset, watch.output, recipe)).count("Wrote ") == 1
    finish(start(1, dataset, tmp_path / "one", CARDIAC.format(steps=12, batches=2)))

    two, one = (weights(tmp_path / name) for name in ("two", "one"))
    torch.testing.assert_close(two, one, atol=1e-4, rtol=1e-3)
    parent = weights(model_folder(None, task="cardiac"))
    assert (two["heads.0_3.0.weight"] - parent["heads.0_3.0.weight"]).abs().max() > 5e-4
    assert json.loads((watch.output / "model.json").read_text())["training"]["batches"] == 2


def test_two_processes_train_every_part_of_sauf_net_as_one_does(tmp_path, tiny_lesion_model):
    photos = photo_dataset(tmp_path / "photos", 4)
    for name, processes in (("two", 2), ("one", 1)):
        recipe = LESION.format(batches=2 // processes)
        finish(start(processes, photos, tmp_path / name, recipe, "--model", tiny_lesion_model))
    assert "discriminator" in (tmp_path / "two" / "log.csv").read_text()
    torch.testing.assert_close(*(weights(tmp_path / name) for name in ("two", "one")), atol=1e-4, rtol=1e-3)
