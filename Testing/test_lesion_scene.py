import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from vtkmodules.vtkCommonDataModel import vtkImageData

from painting import new_workspace, paint
from semiseg import SemiSegError
from semiseg.imaging.photo import Photo
from semiseg.scene.bundle import StandaloneScene, write_scene
from semiseg.scene.images import fill_image, to_matrix, voxels_of
from semiseg.scene.lesion.editor import LesionEditor
from semiseg.scene.lesion.sources import photo_from_node, source_nodes

PHOTO = Photo(pixels=np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8))
DISC = np.hypot(*np.ogrid[-40:50, -50:70]) <= 20
PATCH = np.s_[0, 70:80, 90:100]


@pytest.fixture
def desk(tmp_path):
    return partial(new_workspace, LesionEditor, tmp_path / "recovery")


@pytest.fixture
def workspace(desk):
    return desk()


@pytest.fixture
def editor(workspace):
    editor = workspace.add(PHOTO)
    editor.take_model_labels(DISC[None, None], "first", finding="polyp")
    return editor


def calibrate(editor, length_mm):
    line = editor.new_ruler()
    for end in ((-10, -10, 0), (-40, -50, 0)):
        line.AddControlPoint(end)
    editor.set_ruler_length(length_mm)
    return line


def test_a_picture_has_no_numbers_until_it_has_an_outline(workspace):
    editor = workspace.add(PHOTO)
    assert editor.metrics["area_px"] is None and editor.metrics["warnings"] == []
    editor.take_model_labels(np.zeros((1, 1, 90, 120), np.uint8), "first")
    assert (editor.metrics["area_px"], editor.metrics["lesion_count"]) == (0, 0)


def test_an_edit_and_its_calibration_survive_saving(desk, workspace, editor, tmp_path):
    editor.study.uncertainty = np.arange(64, dtype=np.uint8).reshape(1, 1, 8, 8)
    paint(editor.study, "lesion", PATCH)
    calibrate(editor, 5)
    workspace.update()
    assert editor.metrics["area_mm2"] == pytest.approx((DISC.sum() + 100) * 0.1**2)
    workspace.home.save(tmp_path / "a.mrb")
    again = desk()
    again.home.open(tmp_path / "a.mrb")
    again.update()
    (reopened,) = again.editors
    assert reopened.metrics == editor.metrics and (reopened.ruler_mm, reopened.metrics["finding"]) == (5, "polyp")
    np.testing.assert_array_equal(reopened.study.image().pixels, PHOTO.pixels)
    np.testing.assert_array_equal(reopened.study.labels(), editor.study.labels())
    np.testing.assert_array_equal(reopened.study.drawn()[0, 0], DISC)
    assert voxels_of(reopened.study.overlay().GetImageData())[0, 1, 2] == 10
    assert "68496003" in reopened.study.segments_of(0).GetSegment("lesion").GetTerminology()


def test_a_calibration_follows_its_line_and_belongs_to_one_picture(workspace, editor):
    line, other = calibrate(editor, 5), workspace.add(replace(PHOTO, pixels=PHOTO.pixels[::-1]))
    line.SetNthControlPointPosition(1, -10, -35, 0)
    workspace.update()
    assert (editor.metrics["mm_per_pixel"], other.metrics["mm_per_pixel"]) == (0.2, None)
    editor.new_ruler()  # and abandoned
    workspace.update()
    assert editor.metrics["mm_per_pixel"] == 0.2
    calibrate(editor, 5).RemoveNthControlPoint(1)
    workspace.update()
    assert editor.metrics["area_mm2"] is None


@pytest.mark.parametrize("length_mm", [0, -1, math.nan, math.inf, 1e6])
def test_an_impossible_length_is_refused(editor, length_mm):
    with pytest.raises(SemiSegError, match="a pixel must measure"):
        calibrate(editor, length_mm)
    assert editor.metrics["mm_per_pixel"] is None


def test_a_deleted_segment_is_no_zero_area(workspace, editor):
    editor.study.segments_of(0).RemoveSegment("lesion")
    workspace.update()
    assert editor.metrics["area_px"] is None and editor.metrics["warnings"][0].startswith("segment_deleted")
    with pytest.raises(SemiSegError, match="was deleted"):
        editor.study.result()
    editor.undo()
    assert editor.metrics["area_px"] == DISC.sum()


def test_segmenting_again_keeps_an_edit_and_a_loaded_mask_can_be_undone(editor):
    editor.set_mask(~DISC)
    editor.take_model_labels(DISC[None, None], "second")
    assert editor.metrics["area_px"] == (~DISC).sum() and editor.metrics["model"] == "first"
    editor.undo()
    assert (editor.metrics["area_px"], editor.metrics["model"]) == (DISC.sum(), "first")
    with pytest.raises(SemiSegError, match="90 x 120 pixels, but the picture 120 x 90"):
        editor.set_mask(DISC.T)


def test_a_removed_study_leaves_no_node_and_its_edits_come_back(workspace, editor):
    paint(editor.study, "lesion", PATCH)
    calibrate(editor, 5)
    workspace.update()
    metrics = editor.metrics
    workspace.remove(editor)
    assert not [
        node for node in workspace.scene.GetNodes() if node.IsA("vtkMRMLStorableNode") and "Image" in node.GetName()
    ]
    again = workspace.add(PHOTO)
    workspace.recover(again, *workspace.recoverable(again))
    assert again.metrics == metrics
    np.testing.assert_array_equal(again.study.drawn()[0, 0], DISC)


def test_a_batch_scene_opens_with_the_results_numbers(editor, tmp_path):
    calibrate(editor, 5)
    write_scene(editor.study.result(), tmp_path / "a.mrb")
    home = StandaloneScene()
    (study,) = home.open(tmp_path / "a.mrb")
    assert study.metrics() == editor.metrics


@pytest.mark.parametrize(
    ("steps", "stored"),
    [
        ([[1, 0], [0, 1]], lambda pixels: pixels),
        ([[0.26, 0], [0, -0.26]], lambda pixels: pixels[::-1]),
        ([[0, -1], [1, 0]], lambda pixels: pixels[:, ::-1].swapaxes(0, 1)),
    ],
)
def test_a_volume_in_the_scene_is_taken_as_it_is_shown_and_uncalibrated(workspace, editor, steps, stored):
    volume, affine = workspace.scene.AddNewNodeByClass("vtkMRMLVectorVolumeNode"), np.eye(4)
    affine[:2, :2] = steps
    volume.SetIJKToRASMatrix(to_matrix(affine))
    volume.SetAndObserveImageData(fill_image(vtkImageData(), stored(PHOTO.pixels)[None]))
    assert source_nodes(workspace.scene) == [volume]
    photo = photo_from_node(volume)
    assert np.array_equal(photo.pixels, PHOTO.pixels) and photo.mm_per_pixel is None
