import json
import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forms import as_nifti
from packaged import ROOT
from semiseg import SemiSegError, segment_cine
from semiseg.scene.bundle import StandaloneScene
from semiseg.worker.command import run_command
from semiseg.worker.messages import Channel, Decoder, encode, pack_cine, unpack_cine

WORKER = [sys.executable, "-P", str(ROOT / "SemiSegLib" / "worker_main.py")]


@contextmanager
def worker():
    with subprocess.Popen(WORKER, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        channel = Channel(process.stdout, process.stdin)
        assert next(channel.incoming) == {"kind": "started", "pid": process.pid} or os.name == "nt"

        def ask(**request):
            channel.send(**request)
            replies = [next(channel.incoming)]
            while replies[-1]["kind"] == "progress":
                replies.append(next(channel.incoming))
            return replies

        yield ask
    assert process.returncode == 0  # it ends by itself once its input closes


@given(st.integers(1, 400))
def test_messages_survive_any_chunking_and_text_before_them(size):
    array = np.arange(24, dtype=">i2").reshape(2, 3, 4)[:, ::-1]
    data, decoder = b"a start-up script's greeting\n" + encode({"a": array, "b": "é"}) + encode({"c": None}), Decoder()
    first, second = (
        message for start in range(0, len(data), size) for message in decoder.feed(data[start : start + size])
    )
    np.testing.assert_array_equal(first["a"], array)
    assert (first["b"], second) == ("é", {"c": None})


def test_the_worker_reads_and_segments_as_python_does_and_outlives_bad_input(tmp_path, small, model):
    path, options = (
        as_nifti(tmp_path / "a.nii", small.cine.pixels, small.cine.geometry.affine),
        {"model": "", "device": "cpu"},
    )
    with worker() as ask:
        (failure,) = ask(task="read", path=str(tmp_path / "none.nii"))
        assert (failure["kind"], failure["restart"]) == ("failed", False) and "none.nii: No such file" in failure[
            "cause"
        ]
        assert "cuda:99 cannot be used" in ask(task="warm", model="", device="cuda:99")[0]["cause"]
        assert ask(task="warm", **options)[0]["device"] == "cpu (as asked)"
        cine = unpack_cine(ask(task="read", path=str(path))[0])
        *progress, result = ask(task="segment", **options, **pack_cine(cine))
    assert [(step["done"], step["total"]) for step in progress] == [(0, 3), (1, 3), (2, 3), (3, 3)]
    np.testing.assert_array_equal(result["labels"], segment_cine(path, model=model).labels.pixels)


def test_the_headless_route_gives_the_command_lines_outputs_and_status(tmp_path, small, command, capfd):
    as_nifti(tmp_path / "good.nii", small.cine.pixels, small.cine.geometry.affine)
    (tmp_path / "bad.nii").touch()
    arguments = ["cardiac", str(tmp_path / "good.nii"), str(tmp_path / "bad.nii"), "--scene", "--output"]
    status, output, errors = command(*arguments, tmp_path / "direct")
    assert run_command(WORKER, os.environ, [*arguments, str(tmp_path / "headless")]) == status == 1
    printed = capfd.readouterr()
    assert printed.out == output and errors[0] in printed.err
    for name in ("summary.csv", "good/metrics.json"):
        assert (tmp_path / "headless" / name).read_text() == (tmp_path / "direct" / name).read_text()
    home = StandaloneScene()
    (study,) = home.open(tmp_path / "headless" / "good" / "scene.mrb")
    assert study.metrics() == json.loads((tmp_path / "direct" / "good" / "metrics.json").read_text())
    assert run_command(WORKER, os.environ, ["cardiac"]) == 2


def test_a_worker_that_dies_is_reported():
    with pytest.raises(SemiSegError, match="ended unexpectedly with status 7"):
        run_command([sys.executable, "-c", "exit(7)"], os.environ, [])


def test_a_gpu_out_of_memory_is_explained():
    import torch

    from semiseg.errors import explain

    assert explain(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB\nmore")) == (
        "out of memory (CUDA out of memory. Tried to allocate 2 GiB); close other programs, or choose the device cpu"
    )
