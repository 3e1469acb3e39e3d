import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer

import semiseg.scene
from forms import oblique
from painting import paint
from semiseg import read_cine
from semiseg.cardiac.labels import STRUCTURES
from semiseg.cardiac.measure import Reading, measure
from semiseg.cardiac.phases import Phases
from semiseg.faults import warning_codes
from semiseg.imaging.geometry import Geometry
from semiseg.scene.bundle import StandaloneScene
from semiseg.scene.cardiac.study import CardiacStudy
from semiseg.scene.images import voxels_of

WALL = np.s_[2, 70:76, 104:108]  # across the LV's inner border at ED


@pytest.fixture
def home():
    return StandaloneScene()


def add(home, phantom, affine=None):
    geometry = phantom.cine.geometry if affine is None else Geometry.regular(affine, phantom.cine.pixels.shape[1])
    study = CardiacStudy.create(home.scene, replace(phantom.cine, geometry=geometry))
    study.set_model_labels(phantom.labels.pixels, "test model")
    return study


@pytest.fixture
def study(home, small):
    return add(home, small)


def reopened(home, path):
    home.save(path)
    other = StandaloneScene()
    return other, *other.open(path)


def test_images_and_segments_play_together_with_fixed_ids_colours_and_terms(study, small):
    for frame in (2, 0, 1):
        study.go_to(frame)
        np.testing.assert_array_equal(voxels_of(study.volume.GetImageData()), small.cine.pixels[frame])
        segmentation = study.segmentation.GetSegmentation()
        assert segmentation.GetSegmentIDs() == ("rv", "myocardium", "lv")
        shown = slicer.util.arrayFromSegmentInternalBinaryLabelmap(study.segmentation, "lv")
        np.testing.assert_array_equal(
            np.bincount(shown.ravel())[1:], np.bincount(small.labels.pixels[frame].ravel())[1:]
        )
        assert segmentation.GetSegment("lv").GetColor() == pytest.approx((240 / 255, 90 / 255, 50 / 255), abs=1e-4)
    assert study.metrics() == measure(small.labels, Reading.of(small.cine, model="test model"))


def test_slicer_finds_every_segments_term_in_the_terminology_file(study):
    logic, path = slicer.vtkSlicerTerminologiesModuleLogic(), Path(semiseg.scene.__file__).with_name("terminology.json")
    assert logic.LoadTerminologyFromFile(str(path)) == "SemiSeg"
    for structure in STRUCTURES:
        entry = slicer.vtkSlicerTerminologyEntry()
        assert logic.DeserializeTerminologyEntry(study.segments_of(0).GetSegment(structure.key).GetTerminology(), entry)
        known = slicer.vtkSlicerTerminologyType()
        assert logic.GetNthTypeInTerminologyCategory("SemiSeg", entry.GetCategoryObject(), structure.value - 1, known)
        assert known.GetCodeValue() == entry.GetTypeObject().GetCodeValue()
        assert known.GetRecommendedDisplayRGBValue() == structure.colour
    types = json.loads(path.read_text())["SegmentationCodes"]["Category"][0]["Type"]
    assert [kind["CodeValue"] for kind in types] == ["53085002", "49848007", "87878005"]


@pytest.mark.parametrize("handedness", [1, -1])
def test_a_painted_edit_survives_saving_and_nothing_else_changes(home, small, tmp_path, handedness):
    study = add(home, small, oblique(small.cine.geometry.affine @ np.diag([1, 1, handedness, 1])))
    before = study.refresh()
    paint(study, "lv", WALL)
    study.go_to(2)
    study.refresh()
    _other, again = reopened(home, tmp_path / "scene.mrb")

    expected = small.labels.pixels.copy()
    gained = np.count_nonzero(expected[0][WALL] != 3)
    expected[0][WALL] = 3
    np.testing.assert_array_equal(again.labels(), expected)
    metrics = again.metrics()
    assert gained > 5 and metrics["lv_edv_ml"] == pytest.approx(before["lv_edv_ml"] + gained * 0.05, abs=0.002)
    assert metrics == measure(again.result().labels, Reading.of(small.cine, model="test model", edited=True))
    assert (again.edited_frames(), again.frame) == ([0], 2)
    assert again.part("table").GetCellText(1, 1) == f"{metrics['lv_edv_ml']:.1f}"


def test_an_edit_straight_after_opening_is_kept(home, study, tmp_path):
    other, again = reopened(home, tmp_path / "first.mrb")
    paint(again, "lv", WALL)
    assert again.edited_frames() == [0]
    again.go_to(1)
    _third, last = reopened(other, tmp_path / "second.mrb")
    assert (last.frame_labels(0)[WALL] == 3).all()


def test_after_an_edit_the_phases_stay_fixed(home, phantom):
    study = add(home, phantom)
    paint(study, "lv", np.s_[0], erase=True)
    metrics = study.metrics()
    assert (metrics["ed_frame"], metrics["lv_edv_ml"]) == (0, metrics["lv_volume_curve_ml"][0])
    assert "phase_off_extreme" in warning_codes(metrics)
    study.reading = replace(study.reading, phases=Phases(ed_frame=19))
    assert (study.metrics()["ed_frame"], study.metrics()["es_frame"]) == (19, 8)


def test_the_table_and_plot_show_the_metrics(study):
    metrics, table = study.refresh(), study.part("table")
    assert [table.GetCellText(0, column) for column in range(4)] == [
        "Ejection fraction",
        *(f"{metrics[f'{side}_ef_percent']:.1f}" for side in ("lv", "rv")),
        "%",
    ]
    for index, side in enumerate(("lv", "rv")):
        series = study.part("chart").GetNthPlotSeriesNode(index)
        column = slicer.util.arrayFromTableColumn(series.GetTableNode(), series.GetYColumnName())
        assert column.tolist() == metrics[f"{side}_volume_curve_ml"]


def test_segments_are_read_by_id_whatever_their_order(study):
    before, segmentation = study.metrics(), study.segmentation.GetSegmentation()
    segmentation.SetSegmentIndex("lv", 0)
    assert study.metrics() == before
    segmentation.RemoveSegment("rv")
    metrics = study.metrics()
    assert (metrics["lv_edv_ml"], metrics["rv_edv_ml"]) == (before["lv_edv_ml"], None)
    assert "segment_deleted" in warning_codes(metrics)


@pytest.mark.parametrize(
    ("change", "code", "voided"),
    [
        (lambda study: paint(study, "lv", WALL, overlap=True), "segments_overlap", True),
        (lambda study: study.segments_of(0).GetSegment("lv").SetName("Right ventricle"), "segment_renamed", True),
        (lambda study: study.segments_of(0).GetSegment("lv").SetName("Cavity"), "segment_renamed", False),
        (lambda study: study.segments_of(0).AddEmptySegment("scar", "Scar"), "segment_added", False),
        (
            lambda study: (
                study.segments_of(0).GetSegment("lv").GetRepresentation("Binary labelmap").SetOrigin(0, 0, 60)
            ),
            "segment_off_grid",
            True,
        ),
    ],
)
def test_odd_segments_never_give_a_wrong_number_silently(study, change, code, voided):
    before = study.metrics()
    change(study)
    metrics = study.metrics()
    assert code in warning_codes(metrics)
    assert metrics["lv_edv_ml"] == (None if voided else before["lv_edv_ml"])


def test_two_studies_in_one_scene_stay_apart(home, study, phantom, tmp_path):
    second = add(home, phantom)
    paint(study, "lv", WALL)
    _other, first_again, second_again = reopened(home, tmp_path / "scene.mrb")
    assert (first_again.edited_frames(), second_again.edited_frames()) == ([0], [])
    assert (first_again.metrics(), second_again.metrics()) == (study.metrics(), second.metrics())


def test_a_sequence_as_slicer_saves_it_is_read(home, small, tmp_path):
    affine = oblique(small.cine.geometry.affine)
    sequence = add(home, small, affine).part("images")
    sequence.SetIndexUnit("ms")
    for frame in (2, 1):
        sequence.UpdateIndexValue(str(frame), str(300 * frame))
    storage = home.scene.AddNewNodeByClass("vtkMRMLVolumeSequenceStorageNode")
    storage.SetFileName(str(tmp_path / "a.seq.nrrd"))
    assert storage.WriteData(sequence)
    cine = read_cine(tmp_path / "a.seq.nrrd")
    np.testing.assert_array_equal(cine.pixels, small.cine.pixels)
    np.testing.assert_allclose(cine.geometry.affine, affine, atol=1e-6)
    assert cine.frame_times_ms == (0, 300, 600)
