import json
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forms import as_nifti
from packaged import ROOT
from photos import as_photo
from scans import mole, retouched
from semiseg import SemiSegError, segment_cine
from semiseg.imaging.photo import Photo
from semiseg.imaging.photo_cases import PhotoCase
from semiseg.lesion.measure import Reading, measure
from semiseg.lesion.result import LesionResult
from semiseg.scene.bundle import StandaloneScene
from semiseg.worker import files, models
from semiseg.worker.command import run_command
from semiseg.worker.messages import Channel, Decoder, encode
from semiseg_training import calls

WORKER = [sys.executable, "-P", str(ROOT / "SemiSegLib" / "worker_main.py")]


@contextmanager
def worker():
    with subprocess.Popen(WORKER, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        channel = Channel(process.stdout, process.stdin)
        assert next(channel.incoming) == {"kind": "started", "pid": process.pid} or os.name == "nt"

        def ask(call, **arguments):
            channel.send(call=partial(call, **arguments))
            replies = [next(channel.incoming)]
            while replies[-1]["kind"] in ("progress", "device"):
                replies.append(next(channel.incoming))
            return replies

        yield ask
    assert process.returncode == 0  # it ends by itself once its input closes


@given(st.integers(1, 400))
def test_messages_survive_any_chunking_and_text_before_them(size):
    array = np.arange(24, dtype=">i2").reshape(2, 3, 4)[:, ::-1]
    data, decoder = (
        b"".join([b"a start-up script's greeting\n", *encode({"a": array, "b": "é"}), *encode({"c": None})]),
        Decoder(),
    )
    first, second = (
        message for start in range(0, len(data), size) for message in decoder.feed(data[start : start + size])
    )
    np.testing.assert_array_equal(first["a"], array)
    assert (first["b"], second) == ("é", {"c": None})


def test_the_worker_reads_and_segments_as_python_does_and_outlives_bad_input(tmp_path, small, model):
    path = as_nifti(tmp_path / "a.nii", small.cine.pixels, small.cine.geometry.affine)
    cpu = models.ModelChoice("cardiac", "", "cpu")
    with worker() as ask:
        (failure,) = ask(files.open_cine, source=tmp_path / "none.nii")
        assert (failure["kind"], failure["restart"]) == ("failed", False)
        assert "none.nii: No such file" in failure["cause"]
        assert (
            "cuda:99 cannot be used"
            in ask(models.warm, choice=models.ModelChoice("cardiac", "", "cuda:99"))[0]["cause"]
        )
        assert ask(models.warm, choice=cpu)[0]["device"] == "cpu (as asked)"
        cine = ask(files.open_cine, source=path)[0]["result"].image
        _, *progress, done = ask(models.segment, choice=cpu, image=cine)
    assert [step["share"] for step in progress] == [0, 1 / 3, 2 / 3, 1]
    np.testing.assert_array_equal(done["result"].labels, segment_cine(path, model=model).labels.pixels)


def test_a_result_whose_mask_was_turned_is_not_opened_on_its_picture(tmp_path):
    photo, mask = mole(0)
    case, reading = PhotoCase("a", as_photo(tmp_path / "a.png", photo.pixels)), Reading(finding="skin_lesion")
    result = LesionResult(photo, mask, reading, measure(mask, reading))
    folder = files.export_result(None, result, None, files.Origin(case=case), tmp_path / "a", ())
    assert np.array_equal(files.open_result(None, "lesion", folder, case.path).result.mask, mask)
    as_photo(folder / "mask.png", np.rot90(mask))
    with pytest.raises(SemiSegError, match="its labels have the shape 120 x 90, but its input 90 x 120"):
        files.open_result(None, "lesion", folder, case.path)


def test_a_duplicates_next_labels_are_turned_to_fit_like_its_first(tmp_path):
    (photo, mask), desk = mole(0), calls.Desk(tmp_path / "set", "lesion", "ann")
    calls.create(None, desk, None)
    case = desk.open().add(photo, "a").entry.id
    copy, origin, reading = Photo(pixels=photo.pixels[::-1]), files.Origin(), Reading(finding="skin_lesion")
    for drawn in (mask, retouched(mask)):
        result = LesionResult(copy, drawn[::-1], reading, measure(drawn, reading))
        filing = calls.Filing(image=copy, origin=origin, result=result, approved_frames=[0])
        origin.filed = calls.file(None, desk, filing)
        assert np.array_equal(desk.open().open(case).labels, drawn)
    assert (origin.filed.case, origin.filed.folder) == (case, None)


def test_slicers_side_needs_only_what_slicer_bundles(tmp_path, small):
    """With another Python named for the worker, Slicer's own has none of the readers' libraries."""
    cine = files.open_cine(None, as_nifti(tmp_path / "a.nii", small.cine.pixels, small.cine.geometry.affine))
    script = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys('torch nibabel nrrd safetensors matplotlib tqdm filelock'.split()))\n"
        "import semiseg.scene.bundle, semiseg.worker.models, semiseg.worker.command, semiseg_training.calls\n"
        "import semiseg_training.watch\n"
        "from semiseg.worker.messages import Decoder\n"
        "print(next(Decoder().feed(sys.stdin.buffer.read()))['result'].image.pixels.shape)"
    )
    run = subprocess.run([sys.executable, "-c", script], input=b"".join(encode({"result": cine})), capture_output=True)
    assert run.stdout.decode().strip() == str(small.cine.pixels.shape), run.stderr.decode()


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
