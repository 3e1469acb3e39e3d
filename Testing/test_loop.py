"""What the panels have the worker do, on real scenes: the annotator's loop, and results that are reopened."""

import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest

from desktop.drawn import drawn_cine, drawn_lesion
from painting import paint
from semiseg import SemiSegError, measure_labels
from semiseg.imaging.photo_cases import PhotoCase
from semiseg.scene.bundle import StandaloneScene
from semiseg.scene.cardiac.editor import CardiacEditor
from semiseg.scene.lesion.editor import LesionEditor
from semiseg.scene.workspace import Workspace
from semiseg.worker import files, models
from semiseg_training import calls

LINK = SimpleNamespace(send=lambda **_: None)  # takes the progress messages


@pytest.fixture(params=["cardiac", "lesion"])
def site(request, tmp_path):
    cardiac, home = request.param == "cardiac", StandaloneScene()
    source = drawn_cine(tmp_path / "one.nii.gz", 0) if cardiac else drawn_lesion(tmp_path / "one.png")
    workspace = Workspace(home.scene, CardiacEditor if cardiac else LesionEditor, tmp_path / "recovery")
    key = "lv_edv_ml" if cardiac else "area_px"
    return SimpleNamespace(task=request.param, home=home, source=source, workspace=workspace, key=key)


def segment(site, editor, model=""):
    drawing = models.segment(LINK, models.ModelChoice(site.task, str(model), "cpu"), editor.study.image())
    editor.take_model_labels(drawing.labels, drawing.model, replace_edits=True, **drawing.run)


def widen(editor):
    """Paints a patch on the border of the cavity or the lesion."""
    study, structure = editor.study, editor.study.structures[-1]
    index = study.shape[1] // 3
    rows, columns = np.nonzero(study.frame_labels(study.frame)[index] == structure.value)
    row, column = rows[columns.argmax()], columns.max()
    paint(study, structure.key, np.s_[index, row - 3 : row + 3, column - 2 : column + 3])
    editor.settle()


def test_a_correction_is_submitted_learnt_from_and_the_new_model_segments(site, tmp_path, command):
    desk = calls.Desk(tmp_path / "dataset", site.task, "A. Reader")
    calls.create(LINK, desk, None)
    cardiac = site.task == "cardiac"
    opened = files.open_cine(LINK, site.source) if cardiac else files.open_photo(LINK, PhotoCase("one", site.source))
    editor = site.workspace.add(opened.image)
    segment(site, editor)
    bundled, drawn = editor.metrics["model"], editor.study.labels()
    widen(editor)
    study, frames = editor.study, editor.frames_to_approve() if cardiac else [0]
    filing = calls.Filing(
        image=study.image(), origin=opened.origin, result=study.result(), drawn=study.drawn(), approved_frames=frames
    )
    assert calls.file(LINK, desk, filing).kind == "patient"
    opened.origin.patient = "1042"
    filed = calls.file(LINK, desk, filing)
    (revision,) = desk.open().history(filed.case)
    assert (revision.annotator, revision.model, revision.approved_frames) == ("A. Reader", bundled, frames)
    assert sum(revision.changed_px) == np.count_nonzero(study.labels() != drawn) > 0

    (tmp_path / "short.toml").write_text('extends = "retrain"\n[run]\nsteps = 2\n')
    assert command("train", desk.folder, "--output", tmp_path / "ours", "--recipe", tmp_path / "short.toml")[0] == 0
    again = calls.reopen(LINK, desk, filed.case)
    reopened = site.workspace.add_result(again.result, again.drawn)
    assert reopened.metrics[site.key] == editor.metrics[site.key] and reopened.edited_frames == [0]
    segment(site, reopened, tmp_path / "ours")
    assert reopened.metrics["model"].startswith("ours ") and reopened.metrics["model"][-12:] != bundled[-12:]
    assert reopened.metrics[site.key] == pytest.approx(editor.metrics[site.key], rel=0.1)


def test_a_batch_result_is_reopened_corrected_and_saved(site, tmp_path, command):
    folder = tmp_path / "out" / "one"
    assert command(site.task, site.source, "--output", folder.parent)[0] == 0
    opened = files.open_result(LINK, site.task, folder)
    editor = site.workspace.add_result(opened.result, opened.drawn)
    before = editor.metrics
    assert before == json.loads((folder / "metrics.json").read_text())
    widen(editor)
    files.save_result(LINK, editor.study.result(), editor.study.drawn(), opened.origin)
    (row,) = csv.DictReader((folder.parent / "summary.csv").read_text(encoding="utf-8-sig").splitlines())
    assert float(row[site.key]) == editor.metrics[site.key] > before[site.key]
    assert json.loads(command("measure", folder)[1]) == editor.metrics

    with pytest.raises(SemiSegError, match="written anew since you opened it"):
        files.save_result(LINK, opened.result, None, opened.origin)

    moved = site.source.rename(tmp_path / f"moved-{site.source.name}")
    assert files.open_result(LINK, site.task, folder).kind == "source"
    again = files.open_result(LINK, site.task, folder, moved)
    reopened = site.workspace.add_result(again.result, again.drawn)
    assert reopened.metrics == editor.metrics and reopened.edited_frames == [0]
    with pytest.raises(SemiSegError, match="is not the folder of one"):
        files.open_result(LINK, site.task, folder.parent)


def test_frames_edited_elsewhere_are_kept_but_not_taken_for_approved(tmp_path, small):
    home = StandaloneScene()
    workspace = Workspace(home.scene, CardiacEditor, tmp_path / "recovery")
    first = workspace.add(small.cine)
    first.take_model_labels(small.labels.pixels, "first")
    widen(first)
    editor = workspace.add_result(first.study.result(), drawn=None)
    editor.take_model_labels(small.labels.pixels, "second")
    np.testing.assert_array_equal(editor.study.labels(), first.study.labels())
    assert workspace.add_result(first.study.result(), drawn=None).frames_to_approve() == [0, 1]


def test_a_second_model_is_not_credited_with_edited_frames_and_its_frames_are_unseen(tmp_path, small):
    home = StandaloneScene()
    editor = Workspace(home.scene, CardiacEditor, tmp_path / "recovery").add(small.cine)
    editor.take_model_labels(small.labels.pixels, "first")
    widen(editor)
    editor.seen_frames |= {0, 1}
    for _ in range(2):
        editor.take_model_labels(np.roll(small.labels.pixels, 1, -1), "second")
    assert (editor.metrics["model"], editor.seen_frames) == ("second, with edited frames from first", {0})
    np.testing.assert_array_equal(editor.study.drawn()[0], small.labels.pixels[0])


def test_an_export_replaces_nothing_and_measures_as_the_panel_does(tmp_path, small):
    home = StandaloneScene()
    editor = Workspace(home.scene, CardiacEditor, tmp_path / "recovery").add(small.cine)
    editor.take_model_labels(small.labels.pixels, "first")
    widen(editor)
    export = (LINK, editor.study.result(), editor.study.drawn(), files.Origin(), tmp_path / "case")
    assert files.export_result(*export, ["dicom"]).kind == "source"
    first, second = (files.export_result(*export, ["seg-nrrd"]) for _ in range(2))
    assert (first.name, second.name) == ("case", "case-1") and measure_labels(second) == editor.metrics
    paint(editor.study, "rv", np.s_[2, 60:90, 90:100], overlap=True)
    with pytest.raises(SemiSegError, match="overlap in frame 0"):
        editor.study.result()
