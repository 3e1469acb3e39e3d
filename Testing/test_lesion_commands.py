import base64
import io
import json
import re
import shutil
import sys

import nrrd
import numpy as np
import pytest
import torch
from PIL import Image

import semiseg
from photos import as_dicom_photo, as_photo, ellipse, photo_dataset, skin
from semiseg.cli.main import main
from semiseg.files import read_json, write_json
from semiseg.lesion.labels import SKIN_LESION
from semiseg.lesion.measure import Reading, measure
from semiseg.lesion.segment import enlarge, without_specks
from semiseg_training.lesion.corruptions import CORRUPTIONS
from test_commands import metrics_of, summary

PIXELS, MASK = skin()


@pytest.fixture(scope="module")
def tiny(tiny_lesion_model):
    return semiseg.load_lesion_model(tiny_lesion_model, device="cpu")


def test_a_cohort_gives_pythons_result_which_measure_repeats_and_resumes(tmp_path, command, tiny_lesion_model, tiny):
    inputs, out, exif = tmp_path / "in", tmp_path / "out", Image.Exif()
    exif[0x0112] = 6
    expected = semiseg.segment_lesion(as_photo(inputs / "plain.png", PIXELS), model=tiny)
    as_photo(inputs / "=turned.tif", np.rot90(PIXELS), exif=exif)
    as_dicom_photo(inputs / "dicom.dcm", PIXELS, PixelSpacing=[0.1, 0.1])
    (inputs / "broken.jpg").write_text("Dear colleague")
    arguments = ["lesion", inputs, "--output", out, "--model", tiny_lesion_model, "--export", "seg-nrrd"]
    status, _, (line,) = command(*arguments)
    assert status == 1 and "broken.jpg: it is not a JPEG" in line
    area = expected.metrics["area_px"]
    assert 0 < area < MASK.size and 0 <= expected.reliability.min() <= expected.reliability.max() <= 1
    assert {name: (row["area_px"], row["area_mm2"]) for name, row in summary(out).items()} == {
        "'=turned": (str(area), ""),
        "broken": ("", ""),
        "dicom": (str(area), str(area / 100)),
        "plain": (str(area), ""),
    }
    for name in ("=turned", "dicom", "plain"):
        np.testing.assert_array_equal(Image.open(out / name / "mask.png"), expected.mask * 255)
        for path in (out / name, out / name / "mask.png"):
            assert json.loads(command("measure", path)[1]) == metrics_of(out / name)
    voxels, header = nrrd.read(str(out / "dicom" / "mask.seg.nrrd"))
    np.testing.assert_array_equal(voxels.T[0], expected.mask)
    assert (header["Segment0_ID"], header["space directions"][0, 0]) == ("skin_lesion", 0.1)

    (inputs / "broken.jpg").unlink()
    assert command(*arguments) == (0, "Already done: 3 of 3\n", [])
    (tmp_path / "scales.csv").write_text("case,mm_per_pixel\nplain,\ndicom,\n=turned.tif,2\n")
    assert command(*arguments, "--calibrations", tmp_path / "scales.csv")[1].startswith("Already done: 2 of 3\n")
    assert [row["mm_per_pixel"] for row in summary(out).values()] == ["2.0", "", "0.1", ""]
    as_photo(out / "plain" / "mask.png", MASK)
    status, _, (line,) = command("lesion", inputs / "plain.png", *arguments[2:], "--mm-per-pixel", 0.5)
    assert status == 1 and "mask.png there is not as SemiSeg wrote it" in line
    edited = semiseg.measure_labels(out / "plain")
    assert (edited["area_px"], edited["edited"], edited["model"]) == (MASK.sum(), True, tiny.identity)
    assert "files_changed" in summary(out)["plain"]["warnings"]


def test_a_name_that_the_console_cannot_spell_stops_nothing(tmp_path, tiny_lesion_model, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    path = as_photo(tmp_path / "李.png", PIXELS)
    assert main(["lesion", str(path), "--output", str(tmp_path / "out"), "--model", str(tiny_lesion_model)]) == 0
    assert sys.stdout.buffer.getvalue().startswith(rb"\u674e: ") and list(summary(tmp_path / "out")) == ["李"]


def test_the_report_shows_the_numbers_and_the_contour(tmp_path, tiny):
    result = semiseg.segment_lesion(as_photo(tmp_path / "a.png", PIXELS), tmp_path / "a", model=tiny, mm_per_pixel=0.5)
    page = (tmp_path / "a" / "report.html").read_text(encoding="utf-8")
    assert f"{result.mask.sum() / 4:.2f}" in page and tiny.identity in page and "No person edited" in page
    picture = np.asarray(Image.open(io.BytesIO(base64.b64decode(re.search(r'base64,([^"]+)', page)[1]))))
    assert (np.abs(picture.astype(int) - SKIN_LESION.colour).max(2) < 30).sum() > 500


def test_a_calibration_holds_for_its_own_mask_only(tmp_path, tiny, command):
    semiseg.segment_lesion(as_photo(tmp_path / "a.png", PIXELS), tmp_path / "a", model=tiny, mm_per_pixel=0.5)
    path = as_photo(tmp_path / "a" / "mask.png", MASK[::2, ::2])
    assert "describes a mask of another size" in command("measure", path)[2][0]
    bare = as_photo(tmp_path / "bare.png", MASK)
    assert json.loads(command("measure", bare, "--mm-per-pixel", 2)[1])["area_mm2"] == 4 * MASK.sum()
    assert [semiseg.measure_labels(bare)[key] for key in ("area_mm2", "model")] == [None, None]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("lesion . --output out --model tiny --mm-per-pixel 0.1", "describes one picture, but there are 2 cases"),
        ("lesion a.png --output out --model tiny --mm-per-pixel 0", "a pixel must measure"),
        ("lesion a.png --output out --model mole", "mole is not a model folder"),
        ("cardiac a.png --output out --model tiny", "a lesion model, not a cardiac one"),
        ("measure a.png", "it is no mask"),
        ("measure a.png --ed-frame 0", "is a lesion's mask"),
        ("measure a.nii --mm-per-pixel 1", "is no lesion's mask"),
    ],
)
def test_a_wrong_use_is_one_line(tmp_path, monkeypatch, command, tiny_lesion_model, arguments, cause):
    monkeypatch.chdir(shutil.copytree(tiny_lesion_model, tmp_path / "tiny").parent)
    for name in ("a.png", "b.png"):
        as_photo(tmp_path / name, PIXELS)
    status, _, (line,) = command(*arguments.split())
    assert status == 1 and cause in line and not (tmp_path / "out").exists()


def test_an_enlarged_mask_has_a_smooth_edge_in_the_right_place():
    rows, columns = (np.indices((64, 64)) + 0.5) / 64
    probability = torch.sigmoid(torch.tensor(10 * (1 - np.hypot((rows - 0.4) / 0.3, (columns - 0.6) / 0.225))))
    mask, disc = enlarge(probability.float().numpy(), (900, 1200)), ellipse((900, 1200), (359.5, 719.5), (270, 270))
    assert (mask != disc).sum() < 0.002 * disc.sum()
    assert measure(mask, Reading(finding="polyp"))["compactness"] > 0.99
    assert enlarge(np.ones((64, 64), np.float32), (97, 333)).all()


def test_doubtful_specks_and_small_holes_go_but_a_sure_second_lesion_stays():
    probability = np.zeros((64, 64), np.float32)
    probability[5:35, 5:35], probability[50:56, 50:56] = 0.99, 0.95
    expected = probability > 0.5
    probability[50:56, 5:11], probability[15:18, 15:18] = 0.6, 0.1
    np.testing.assert_array_equal(without_specks(probability) > 0.5, expected)


def test_evaluate_scores_each_picture_its_subsets_and_fixed_damage(tmp_path, command, tiny_lesion_model, tiny):
    write_json(photo_dataset(tmp_path, 3) / "splits.json", {"train": ["2"], "test": ["0", "1"], "test_x": ["0"]})
    status, output, errors = command("evaluate", tmp_path, "--split=test", "--corrupted", "--model", tiny_lesion_model)
    scores, found = json.loads(output), semiseg.segment_lesion(tmp_path / "images" / "0.png", model=tiny).mask
    assert (status, errors, list(scores["images"])) == (0, [], ["0", "1"])
    both = (found & MASK).sum()
    known = {"dice": 2 * both / (found.sum() + MASK.sum()), "iou": both / (found | MASK).sum()}
    assert both and scores["images"]["0"] == pytest.approx(known | {"accuracy": (found == MASK).mean()}, abs=1e-4)
    mean = np.mean([image["dice"] for image in scores["images"].values()])
    assert (scores["summary"]["dice"]["images"], scores["summary"]["dice"]["mean"]) == pytest.approx(
        (2, mean), abs=2e-4
    )
    assert scores["subsets"]["test_x"]["iou"]["mean"] == scores["images"]["0"]["iou"]
    assert list(scores["corrupted_dice"]) == ["mean", *CORRUPTIONS] and len({*scores["corrupted_dice"].values()}) > 5


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_a_corruption_is_fixed_and_leaves_its_input_alone(name):
    (first, mask), (second, _) = (CORRUPTIONS[name](PIXELS, MASK) for _ in range(2))
    assert np.array_equal(first, second) and not np.array_equal(first, PIXELS) and np.array_equal(PIXELS, skin()[0])
    assert (first.shape, first.dtype, mask.sum()) == ((*mask.shape, 3), np.uint8, MASK.sum())


def test_a_model_with_an_unknown_finding_is_refused(tmp_path, tiny_lesion_model):
    card = shutil.copytree(tiny_lesion_model, tmp_path / "model") / "model.json"
    write_json(card, read_json(card) | {"labels": {"wart": 1}})
    with pytest.raises(semiseg.SemiSegError, match="has the label 'wart'"):
        semiseg.load_lesion_model(card.parent)
