import csv
import gzip
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import nibabel
import numpy as np
import pytest
from PIL import Image

import semiseg
from forms import as_acdc, as_dicom, as_itk, as_nifti, as_nrrd
from semiseg.export.seg_nrrd import read_seg_nrrd
from semiseg.models.card import model_folder


@pytest.fixture
def cine_file(tmp_path, small):
    return as_nifti(tmp_path / "heart.nii.gz", small.cine.pixels, small.cine.geometry.affine)


def summary(folder):
    with (folder / "summary.csv").open(encoding="utf-8", newline="") as file:
        return {row["case"]: row for row in csv.DictReader(file)}


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_the_demo_measures_its_phantom_and_says_that_it_is_synthetic(tmp_path, command):
    status, output, errors = command("demo", "--output", tmp_path)
    metrics = metrics_of(tmp_path / "synthetic-phantom")
    assert (status, errors, metrics["synthetic"], metrics["warnings"]) == (0, [], True, [])
    assert "synthetic phantom" in output and "131.4" in output
    assert metrics["lv_edv_ml"] == pytest.approx(131.4, rel=0.12)
    assert metrics["lv_ef_percent"] == pytest.approx(56.3, abs=5)
    colours = {colour for _, colour in Image.open(tmp_path / "synthetic-phantom" / "contours.png").getcolors(10**6)}
    assert {(86, 180, 233), (0, 200, 130), (240, 90, 50)} <= colours


def test_every_format_and_python_give_one_result_that_measure_repeats(tmp_path, small, cine_file, command, model):
    cohort, out, form = tmp_path / "cohort", tmp_path / "out", (small.cine.pixels, small.cine.geometry.affine)
    as_dicom(cohort / "dicom", small.cine)
    as_acdc(cohort / "acdc", small, whole=True)
    as_nrrd(cohort / "slicer.seq.nrrd", *form)
    as_itk(cohort / "meta.mhd", *form)
    assert command("cardiac", cohort, cine_file, "--output", out, "--device", "cpu")[::2] == (0, [])
    expected = semiseg.segment_cine(cine_file, model=model)
    assert list(summary(out)) == ["acdc", "dicom", "heart", "meta", "slicer"]
    for name, row in summary(out).items():
        assert row["status"] == ("review" if expected.metrics["warnings"] else "ok")
        assert float(row["lv_ef_percent"]) == expected.metrics["lv_ef_percent"]
        np.testing.assert_array_equal(
            np.asarray(nibabel.load(out / name / "labels.nii.gz").dataobj).T, expected.labels.pixels
        )
        assert json.loads(command("measure", out / name / "labels.nii.gz")[1]) == metrics_of(out / name)


def test_uneven_slices_are_measured_where_they_lie_and_never_without_their_places(tmp_path, small, command):
    origins = small.cine.geometry.slice_origins_mm.copy()
    origins[1:] += (1, 0, 3)
    as_dicom(tmp_path / "uneven", replace(small.cine, geometry=replace(small.cine.geometry, slice_origins_mm=origins)))
    command("cardiac", tmp_path / "uneven", "--output", tmp_path / "out")
    result = tmp_path / "out" / "uneven"
    areas = (np.asarray(nibabel.load(result / "labels.nii.gz").dataobj)[..., 0] == 3).sum((0, 1)) * 4
    assert metrics_of(result)["lv_edv_ml"] == pytest.approx(areas @ [15.5, 14, *[12.5] * 6] / 1000, abs=0.001)
    assert semiseg.measure_labels(result) == metrics_of(result)
    (result / "labels.semiseg.json").unlink()
    with pytest.raises(semiseg.SemiSegError, match=r"labels\.semiseg\.json, which places them, is missing"):
        semiseg.measure_labels(result)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.dcm", "a.txt"])
@pytest.mark.parametrize("damage", ["empty", "truncated", "text", "missing"])
def test_a_bad_file_gets_one_line_and_leaves_no_output(tmp_path, small, command, name, damage):
    path = tmp_path / name
    if name == "a.dcm":
        (as_dicom(tmp_path / "series", small.cine) / "0-0.dcm").rename(path)
    else:
        as_itk(tmp_path / name.replace("txt", "nii"), small.cine.pixels, small.cine.geometry.affine).rename(path)
    content = path.read_bytes()
    path.write_bytes(
        {"truncated": content[: len(content) * 9 // 10], "text": b"Dear colleague,\n" * 99}.get(damage, b"")
    )
    if damage == "missing":
        path.unlink()
    status, _, (line,) = command("cardiac", path, "--output", tmp_path / "out")
    cause = {"empty": "is empty", "missing": "No such file"}.get(
        damage, "not a NIfTI" if name == "a.txt" else "truncated"
    )
    assert status == 1 and name in line and cause in line
    assert {item.name for item in (tmp_path / "out").iterdir()} - {".semiseg.lock"} == {"summary.csv"}


def test_a_failed_case_does_not_stop_the_others_and_its_name_stays_text(tmp_path, cine_file, command):
    (tmp_path / "=SUM(A1).nii").touch()
    status, _, errors = command("cardiac", tmp_path, "--output", tmp_path / "out")
    assert (status, len(errors)) == (1, 1)
    failed = {name: row["status"] == "failed" for name, row in summary(tmp_path / "out").items()}
    assert failed == {"'=SUM(A1)": True, "heart": False}


def test_names_never_clash_and_stay_as_the_cohort_grows(tmp_path, cine_file, command):
    command("cardiac", tmp_path, "--output", tmp_path / "out")
    before = (tmp_path / "out" / "heart" / "semiseg-case.json").read_text()
    (tmp_path / "Heart.nii").write_bytes(gzip.decompress(cine_file.read_bytes()))
    assert command("cardiac", tmp_path, cine_file, "--output", tmp_path / "out")[0] == 0
    new, old = summary(tmp_path / "out")
    assert (old, new[:6]) == ("heart", "Heart-")
    assert (tmp_path / "out" / "heart" / "semiseg-case.json").read_text() == before


def test_edited_labels_are_never_overwritten_and_keep_their_phases(tmp_path, cine_file, command):
    command("cardiac", cine_file, "--output", tmp_path / "out")
    path = tmp_path / "out" / "heart" / "labels.nii.gz"
    image = nibabel.load(path)
    voxels = np.asarray(image.dataobj)
    voxels[:, :, :3, 0] = 0  # now the smallest LV of all
    nibabel.Nifti1Image(voxels, image.affine).to_filename(path)
    edited = path.read_bytes()
    status, _, (line,) = command("cardiac", cine_file, "--output", tmp_path / "out", "--height-cm", 170)
    assert (status, path.read_bytes()) == (1, edited) and "labels.nii.gz there is not as SemiSeg wrote it" in line
    metrics = semiseg.measure_labels(path)
    assert (metrics["ed_frame"], metrics["es_frame"], metrics["edited"]) == (0, 1, True)


def test_one_patients_values_are_refused_for_several(tmp_path, cine_file, command):
    shutil.copy(cine_file, tmp_path / "other.nii.gz")
    status, _, (line,) = command("cardiac", tmp_path, "--output", tmp_path / "out", "--weight-kg", 70)
    assert status == 1 and "there are 2 cases" in line and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.json", '{"format_version": 3}', "model format 3"),
        ("model.json", "{", "damaged"),
        ("weights.safetensors", "x", "damaged"),
    ],
)
def test_a_bad_model_is_named(tmp_path, cine_file, command, name, content, cause):
    (shutil.copytree(model_folder(None, task="cardiac"), tmp_path / "model") / name).write_text(content)
    status, _, (line,) = command("cardiac", cine_file, "--output", tmp_path / "out", "--model", tmp_path / "model")
    assert status == 1 and cause in line


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("semiseg.cli.main", "numpy"),
        ("semiseg.cli.cardiac", "torch scipy nibabel pydicom SimpleITK distributed"),
        ("semiseg.batch.revisit", "torch filelock"),
        ("semiseg.api, semiseg.scene.bundle", "torch"),
        ("semiseg.cardiac.segment", "torchvision timm semiseg_training"),
        ("semiseg_training.train, semiseg_training.cardiac.task", "SimpleITK nibabel pydicom nrrd PIL matplotlib"),
        ("semiseg_training.lesion.task", "SimpleITK nibabel pydicom nrrd matplotlib"),
        ("semiseg.cli.lesion, semiseg.lesion.result, semiseg.report.lesion", "torch"),
    ],
)
def test_imports_stay_within_their_layers(modules, unwanted):
    code = f"import sys; sys.path[:] = {sys.path!r}; import {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not set(unwanted.split()) & set(loaded)


def test_a_list_a_table_and_an_export_serve_a_cohort(tmp_path, small, cine_file, command):
    out = tmp_path / "out"
    command("cardiac", tmp_path / "=lost.nii", "--output", out)
    shutil.copy(cine_file, tmp_path / "a b.nii.gz")
    (tmp_path / "list.txt").write_bytes(f'\ufeffheart.nii.gz \r\n\r\n"{tmp_path / "a b.nii.gz"}"\r\n'.encode())
    table = tmp_path / "subjects.csv"
    table.write_text("case,height_cm,weight_kg\nheart,180,80\na b,160,\n")
    arguments = [
        "cardiac",
        "--list",
        tmp_path / "list.txt",
        "--subjects",
        table,
        "--export",
        "seg-nrrd",
        "--output",
        out,
    ]
    assert command(*arguments)[::2] == (0, [])
    assert {name: row["bsa_m2"] for name, row in summary(out).items()} == {"'=lost": "", "a b": "", "heart": "2.0"}
    labels = semiseg.read_cine(out / "heart" / "labels.nii.gz")
    for phase in ("ed", "es"):
        exported = read_seg_nrrd(out / "heart" / f"{phase}.seg.nrrd", labels.geometry, labels.pixels.shape[1:])
        np.testing.assert_array_equal(exported, labels.pixels[metrics_of(out / "heart")[f"{phase}_frame"]])
    table.write_text("case,height_cm,weight_kg\nheart,180,80\na b,160,90\n")
    assert command(*arguments)[1].startswith("Already done: 1 of 2\na b: ")
    assert summary(out)["a b"]["bsa_m2"] == "2.0"


@pytest.mark.parametrize("options", ["", "a --jobs 0", "a --series x", "a --export pdf", "a --jobs 2 --scheduler b"])
def test_a_wrong_option_is_refused_before_any_work(tmp_path, command, options):
    with pytest.raises(SystemExit, match="2"):
        command("cardiac", "--output", tmp_path / "out", *options.split())
    assert not (tmp_path / "out").exists()
