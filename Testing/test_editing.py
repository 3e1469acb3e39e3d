import os
from functools import partial

import numpy as np
import pytest

from painting import new_workspace, paint
from semiseg import SemiSegError
from semiseg.cardiac.borders import follow_borders
from semiseg.cardiac.labels import LV
from semiseg.faults import warning_codes
from semiseg.imaging.cine import Subject
from semiseg.scene.bundle import StandaloneScene
from semiseg.scene.cardiac.editor import CardiacEditor
from semiseg.scene.lesion.editor import LesionEditor
from semiseg.scene.snapshot import SURFACE
from semiseg.scene.workspace import Workspace

WALL = np.s_[2, 70:76, 102:107]  # across the LV's inner border at ED


@pytest.fixture
def desk(tmp_path):
    return partial(new_workspace, CardiacEditor, tmp_path / "recovery")


@pytest.fixture
def workspace(desk):
    return desk()


@pytest.fixture
def editor(workspace, small):
    editor = workspace.add(small.cine)
    editor.take_model_labels(small.labels.pixels, "first")
    return editor


def stroke(editor, *arguments, **options):
    paint(editor.study, *arguments, **options)
    editor.settle()


def test_what_is_erased_from_the_cavity_becomes_wall_and_the_reverse(editor):
    before = editor.metrics
    stroke(editor, "lv", WALL, erase=True)
    lost = before["lv_edv_ml"] - editor.metrics["lv_edv_ml"]
    assert lost > 0.5 and editor.metrics["myocardium_ed_ml"] == pytest.approx(
        before["myocardium_ed_ml"] + lost, abs=0.002
    )
    stroke(editor, "myocardium", np.s_[2, 70:76, 102:106], erase=True)
    assert (editor.study.frame_labels(0)[2, 70:76, 102:106] == 3).all()


@pytest.mark.parametrize("erased", [np.s_[2, 70:76, 95:130], np.s_[2], np.s_[2, 70:76, 109:130]])
def test_a_cut_that_opens_to_the_outside_stays_empty(small, erased):
    after = small.labels.pixels[0].copy()
    after[erased] = 0
    np.testing.assert_array_equal(follow_borders(small.labels.pixels[0], after), after)


def test_undo_crosses_frames_and_goes_to_the_change(editor, small):
    first = editor.metrics
    assert not editor.can_undo  # the model's first result is where the history starts
    stroke(editor, "lv", WALL, erase=True)
    editor.study.go_to(1)
    stroke(editor, "rv", np.s_[1, 60:70, 60:70])
    last = editor.metrics
    editor.study.go_to(2)
    editor.undo()
    assert (editor.study.frame, editor.study.edited_frames()) == (1, [0])
    editor.undo()
    assert (editor.study.frame, editor.metrics, editor.can_undo) == (0, first, False)
    np.testing.assert_array_equal(editor.study.labels(), small.labels.pixels)
    editor.redo()
    editor.redo()
    assert (editor.metrics, editor.can_redo) == (last, False)


def test_undo_brings_back_a_deleted_segment_and_an_overlap(editor):
    stroke(editor, "lv", np.s_[2, 70:76, 104:109], overlap=True)
    overlapping = editor.metrics
    editor.study.segmentation.GetSegmentation().RemoveSegment("myocardium")
    editor.undo()
    assert editor.metrics == overlapping and "segments_overlap" in warning_codes(overlapping)


def test_one_action_clears_a_structure_or_all_from_one_slice_of_one_frame(editor, small):
    expected = small.labels.pixels.copy()
    editor.clear_slice(0, [LV])
    expected[0, 0][expected[0, 0] == 3] = 0
    np.testing.assert_array_equal(editor.study.labels(), expected)
    editor.clear_slice(0)
    expected[0, 0] = 0
    np.testing.assert_array_equal(editor.study.labels(), expected)
    editor.clear_slice(1)
    assert editor.better_phases()["ed_frame"] == 2
    editor.set_phases(**editor.better_phases())
    assert (editor.metrics["ed_frame"], editor.better_phases()) == (2, {})


def test_running_the_model_again_keeps_edits_unless_told_and_can_be_undone(editor, small):
    stroke(editor, "lv", WALL, erase=True)
    edited, other = editor.study.frame_labels(0), np.roll(small.labels.pixels, 1, axis=3)
    editor.take_model_labels(other, "second")
    np.testing.assert_array_equal(editor.study.labels(), [edited, *other[1:]])
    editor.take_model_labels(other, "third", replace_edits=True)
    np.testing.assert_array_equal(editor.study.labels(), other)
    assert (editor.study.edited_frames(), editor.metrics["model"]) == ([], "third")
    editor.undo()
    np.testing.assert_array_equal(editor.study.frame_labels(0), edited)
    assert (editor.study.edited_frames(), editor.metrics["model"]) == ([0], "second, with edited frames from first")


def test_an_added_segment_outlives_a_new_run(editor, small):
    editor.study.segmentation.GetSegmentation().AddEmptySegment("scar", "Scar")
    stroke(editor, "scar", np.s_[2, 10:20, 10:20])
    editor.take_model_labels(small.labels.pixels, "second", replace_edits=True)
    snapshot = editor.study.snapshot(0)
    scar = snapshot.segments[-1]
    assert (scar.id, np.count_nonzero(snapshot.layers[scar.layer].voxels == scar.value)) == ("scar", 100)


def test_contours_can_be_drawn_without_the_model(workspace, small):
    editor = workspace.add(small.cine)
    stroke(editor, "lv", np.s_[1:4, 60:70, 60:70])
    assert editor.metrics["lv_edv_ml"] == pytest.approx(300 * 0.05)


def test_an_edit_during_playback_stops_it_and_is_kept(editor):
    editor.study.part("browser").SetPlaybackActive(True)
    stroke(editor, "lv", WALL)
    assert not editor.study.part("browser").GetPlaybackActive()
    editor.study.go_to(1)
    assert (editor.study.frame_labels(0)[WALL] == 3).all()


def test_every_frame_gets_surfaces_and_that_is_no_edit(editor):
    changes = editor.changes
    while editor.make_a_surface():
        editor.settle()
    assert all(
        editor.study.segments_of(f).GetSegment("lv").GetRepresentation(SURFACE).GetNumberOfPoints() for f in range(3)
    )
    assert editor.changes == changes


def test_the_workspace_wakes_on_a_stroke_and_follows_a_reopened_scene(workspace, editor, tmp_path):
    editor.set_reading(subject=Subject(height_cm=170))
    editor.set_phases(rv_es_frame=2)
    stroke(editor, "lv", WALL)
    workspace.home.save(tmp_path / "a.mrb")
    other, woken = StandaloneScene(), []
    again = Workspace(other.scene, CardiacEditor, tmp_path / "recovery", lambda: woken.append(True))
    other.open(tmp_path / "a.mrb")
    again.update()
    (reopened,) = again.editors
    assert (reopened.metrics, reopened.study.edited_frames(), reopened.can_undo) == (editor.metrics, [0], False)
    woken.clear()
    paint(reopened.study, "lv", np.s_[0], erase=True)
    assert woken


def test_a_study_that_lost_a_node_shows_no_stale_numbers(workspace, editor):
    table = editor.study.part("table")
    workspace.scene.RemoveNode(editor.study.segmentation)
    workspace.update()
    assert editor.study.segmentation.GetSegmentation() is editor.study.segments_of(0)
    editor.study.part("segments").RemoveDataNodeAtValue("1")
    workspace.update()
    assert workspace.editors == [] and table.GetNumberOfRows() == 1
    assert table.GetCellText(0, 0) == "frame 1 was deleted from the sequence of segments"


def test_unsaved_edits_return_after_a_crash_to_the_same_cine_only(desk, workspace, editor, small, phantom):
    workspace.protect()
    assert not workspace.recovery_folder.exists()  # nothing but the model's result so far
    stroke(editor, "lv", WALL, erase=True)
    editor.set_reading(subject=Subject(weight_kg=70))
    workspace.protect()

    later = desk()
    (path,) = later.recoverable()
    assert os.name == "nt" or (path.stat().st_mode & 0o077, path.parent.stat().st_mode & 0o077) == (0, 0)
    stranger, same = later.add(phantom.cine), later.add(small.cine)
    assert (later.recoverable(stranger), later.recoverable(same)) == ([], [path])
    with pytest.raises(SemiSegError, match="another cine"):
        later.recover(stranger, path)
    later.recover(same, path)
    assert (same.metrics, same.study.edited_frames(), later.recoverable()) == (editor.metrics, [0], [])
    assert len(desk().recoverable()) == 1  # still unsaved, so still protected


@pytest.mark.parametrize(("saved", "edited_since", "kept"), [(False, False, 1), (True, False, 0), (True, True, 1)])
def test_closing_keeps_the_recovery_file_unless_all_was_saved(workspace, editor, tmp_path, saved, edited_since, kept):
    stroke(editor, "lv", WALL)
    if saved:
        workspace.home.save(tmp_path / "a.mrb")
    if edited_since:
        editor.set_phases(es_frame=2)
    workspace.scene.Clear(False)
    assert (len(workspace.recoverable()), workspace.editors) == (kept, [])


def test_a_damaged_recovery_file_changes_nothing(workspace, editor):
    before, path = editor.metrics, workspace.recovery_folder / "cardiac" / f"{editor.study.digest}-0.npz"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(SemiSegError, match="cannot be read"):
        workspace.recover(editor, path)
    assert editor.metrics == before


def test_the_border_follows_where_the_wall_is_open(small):
    before = small.labels.pixels[0].copy()
    before[2, 72, 100:][before[2, 72, 100:] == 2] = 0
    after = before.copy()
    after[WALL][after[WALL] == 3] = 0
    assert (follow_borders(before, after)[after != before] == 2).all()


def test_a_scene_opened_on_top_of_another_changes_neither(desk, workspace, editor, small, tmp_path):
    other = desk()
    stranger = other.add(small.cine.with_pixels(small.cine.pixels + 1))
    stranger.take_model_labels(np.roll(small.labels.pixels, 5, axis=2), "other")
    other.home.save(tmp_path / "other.mrb")
    assert workspace.scene.ReadFromMRB(str(tmp_path / "other.mrb"), False)
    workspace.update()
    for ours, expected in zip(workspace.editors, (small.labels.pixels, stranger.study.labels()), strict=True):
        np.testing.assert_array_equal(ours.study.labels(), expected)
    assert editor.study.part("segments").GetName() != stranger.study.part("segments").GetName()


def test_turning_off_save_changes_loses_nothing(workspace, editor):
    stroke(editor, "lv", WALL)
    before, browser = editor.metrics, editor.study.part("browser")
    editor.study.go_to(1)
    browser.SetSaveChanges(editor.study.part("segments"), False)
    workspace.update()
    assert editor.metrics == before == editor.study.metrics()
    stroke(editor, "rv", np.s_[1, 60:70, 60:70])
    editor.study.go_to(0)
    assert editor.study.edited_frames() == [0, 1]
    browser.RemoveSynchronizedSequenceNode(editor.study.part("segments").GetID())
    workspace.update()
    assert "a sequence was taken out" in workspace.problems[editor.study.node]


def test_accepting_one_gap_does_not_accept_the_next(editor):
    editor.clear_slice(2)
    editor.set_reading(accept_gaps=True)
    stroke(editor, "rv", np.s_[1, 60:62, 60:62])
    assert editor.metrics["lv_edv_ml"]
    editor.study.go_to(1)
    editor.clear_slice(1)
    assert editor.metrics["lv_esv_ml"] is None


def test_a_failed_save_keeps_the_recovery_file_and_a_good_one_is_not_offered_back(desk, workspace, editor, tmp_path):
    stroke(editor, "lv", WALL)
    (tmp_path / "taken.mrb").mkdir()
    with pytest.raises(SemiSegError, match="could not be written"):
        workspace.home.save(tmp_path / "taken.mrb")
    workspace.protect()
    assert len(desk().recoverable()) == 1
    workspace.home.save(tmp_path / "good.mrb")  # and then Slicer crashes
    later = desk()
    later.home.open(tmp_path / "good.mrb")
    later.update()
    assert later.recoverable() == []


def test_values_entered_since_opening_outlast_a_recovery(desk, workspace, editor, small):
    editor.set_reading(subject=Subject(height_cm=150, weight_kg=50))
    workspace.protect()
    later = desk()
    same = later.add(small.cine)
    same.set_reading(subject=Subject(height_cm=170, heart_rate_bpm=small.cine.subject.heart_rate_bpm))
    later.recover(same, *later.recoverable())
    assert same.study.reading.subject == Subject(height_cm=170, weight_kg=50)


def test_a_reopened_scene_takes_edits_while_both_modules_watch_it(desk, workspace, editor, tmp_path):
    workspace.home.save(tmp_path / "a.mrb")
    again = desk()
    pictures = Workspace(again.scene, LesionEditor, tmp_path / "recovery")
    again.home.open(tmp_path / "a.mrb")
    again.update()
    pictures.update()
    (reopened,) = again.editors
    assert not reopened.study.part("browser").GetDisableModifiedEvent() and not pictures.editors
    stroke(reopened, "lv", WALL, erase=True)
    assert reopened.metrics["lv_edv_ml"] < editor.metrics["lv_edv_ml"]
