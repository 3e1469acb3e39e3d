from dataclasses import replace

import nrrd
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from flaws import with_slices
from semiseg import SemiSegError, measure_labels
from semiseg.cardiac.labels import STRUCTURES
from semiseg.cardiac.measure import Reading, measure
from semiseg.export.seg_nrrd import read_seg_nrrd, terminology_entry, write_seg_nrrd
from semiseg.imaging.geometry import Geometry, complete_affine
from semiseg.lesion.labels import SKIN_LESION
from semiseg.scene.bundle import StandaloneScene
from semiseg.scene.segments import labels_of, start_segments, with_labels
from semiseg.scene.snapshot import Layer, SegmentState, Snapshot, restore_snapshot, take_snapshot
from semiseg_training.store.label_files import LabelFile

LABELS = np.zeros((5, 14, 11), np.uint8)
LABELS[1:4, 3:12, 2:9] = np.random.default_rng(0).integers(0, 4, (3, 9, 7))


def grid(slice_step=8.0, slice_axis=2):
    steps = Rotation.from_rotvec((0.4, -0.9, 0.3)).as_matrix() * [[1.2], [1.5], [slice_step]]
    return Geometry.regular(complete_affine(steps, np.array([-40.0, 17.0, 93.0])), 5, slice_axis)


def saved_by_slicer(path, segments, geometry, *, crop=True):
    """`segments` are (ID, name, terminology, label value, mask); each gets a layer of its own."""
    home = StandaloneScene()
    node = home.scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    start_segments(node.GetSegmentation(), STRUCTURES, segments[0][-1].shape, geometry.affine)
    states = [
        SegmentState(id=key, name=name, colour=[1, 0, 0], terminology=terminology, value=value, layer=layer)
        for layer, (key, name, terminology, value, _) in enumerate(segments)
    ]
    layers = [Layer.cropped((mask * value).astype(np.uint8), geometry.affine) for *_, value, mask in segments]
    restore_snapshot(node.GetSegmentation(), Snapshot(states, layers))
    storage = home.scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(path))
    storage.SetCropToMinimumExtent(crop)
    assert storage.WriteData(node)
    return path


@pytest.mark.parametrize("geometry", [grid(), grid(-8), grid(slice_axis=0), grid(slice_axis=1)])
def test_slicer_opens_the_file_with_its_segments_and_saves_the_same_labels(tmp_path, geometry):
    write_seg_nrrd(tmp_path / "a.seg.nrrd", LABELS, geometry)
    home = StandaloneScene()
    node = home.scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    storage = home.scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(tmp_path / "a.seg.nrrd"))
    assert storage.ReadData(node)
    snapshot = take_snapshot(node.GetSegmentation())
    expected = with_labels(Snapshot([], []), STRUCTURES, LABELS, geometry.affine).segments
    assert snapshot.segments == [replace(state, colour=pytest.approx(state.colour, abs=1e-3)) for state in expected]
    labels, faults = labels_of(snapshot, STRUCTURES, LABELS.shape, geometry.affine)
    assert not faults and np.array_equal(labels, LABELS)
    storage.SetFileName(str(tmp_path / "b.seg.nrrd"))
    assert storage.WriteData(node)
    for name in ("a.seg.nrrd", "b.seg.nrrd"):
        np.testing.assert_array_equal(read_seg_nrrd(tmp_path / name, geometry, LABELS.shape), LABELS)


@pytest.mark.parametrize("crop", [True, False])
def test_segments_are_known_by_id_terminology_or_name_whatever_their_order_and_value(tmp_path, crop):
    segments = [
        ("Segment_1", "Cavité", terminology_entry(STRUCTURES[2]), 1, LABELS == 3),
        ("Segment_2", "not drawn yet", "", 2, LABELS > 9),
        ("rv", "mine", "", 7, LABELS == 1),
        ("Segment_4", " lv  Myocardium", "", 1, LABELS == 2),
    ]
    path = saved_by_slicer(tmp_path / "a.seg.nrrd", segments, grid(), crop=crop)
    np.testing.assert_array_equal(read_seg_nrrd(path, grid(), LABELS.shape), LABELS)


def volumes(metrics):
    return [metrics[key] for key in ("rv_edv_ml", "myocardium_ed_ml", "lv_edv_ml")]


def drawn_in_slicer(path, labels, names, values, **options):
    """The first frame's RV, myocardium and LV, under these names and in the order of their new values."""
    parts = sorted(zip(values, names, (1, 2, 3), strict=True))
    segments = [(f"Segment_{new}", name, "", new, labels.pixels[0] == old) for new, name, old in parts if name]
    return saved_by_slicer(path, segments, labels.geometry, **options)


@pytest.mark.parametrize(("file", "crop"), [("a.seg.nrrd", True), ("a.seg.nrrd", False), ("a.nrrd", False)])
@pytest.mark.parametrize("values", [(3, 2, 1), (2, 1, 3), (9, 4, 5)])
def test_measure_and_the_dataset_both_go_by_the_segments_names(tmp_path, small, file, crop, values):
    path = drawn_in_slicer(tmp_path / file, small.labels, ("RV", "Myocardium", "LV"), values, crop=crop)
    assert volumes(measure_labels(path)) == pytest.approx(volumes(measure(small.labels)), abs=0.01)
    np.testing.assert_array_equal(LabelFile(path, 0).submission(small.cine).labels[0], small.labels.pixels[0])


def test_a_lone_lv_is_not_measured_as_the_rv_whose_value_it_has(tmp_path, small):
    path = drawn_in_slicer(tmp_path / "a.seg.nrrd", small.labels, ("", "", "Left ventricle"), (2, 3, 1), crop=False)
    assert volumes(measure_labels(path)) == [None, None, pytest.approx(measure(small.labels)["lv_edv_ml"], abs=0.01)]


@pytest.mark.parametrize(
    ("names", "values", "cause"),
    [
        (("Left atrium", "Myocardium", "LV"), (1, 2, 3), '"Left atrium" is none of'),
        (("LV", "Myocardium", "RV"), (1, 2, 3), "LV and RV are swapped"),
        (("Segment_3", "Segment_2", "Segment_1"), (3, 2, 1), "looks like --label-map lv=1,myocardium=2,rv=3"),
    ],
)
def test_segments_that_are_not_what_they_seem_are_refused_until_mapped(tmp_path, small, names, values, cause):
    path = drawn_in_slicer(tmp_path / "a.seg.nrrd", small.labels, names, values, crop=False)
    for read in (measure_labels, lambda path: LabelFile(path, 0).submission(small.cine)):
        with pytest.raises(SemiSegError, match=cause):
            read(path)
    mapped = measure_labels(path, label_map=dict(zip(values, ("rv", "myocardium", "lv"), strict=True)))
    assert volumes(mapped) == pytest.approx(volumes(measure(small.labels)), abs=0.01)


def test_segments_that_nobody_named_go_by_their_values(tmp_path, small):
    names = ("Segment_1", "Segment_2", "Segment_3")
    path = drawn_in_slicer(tmp_path / "a.seg.nrrd", small.labels, names, (1, 2, 3), crop=False)
    assert volumes(measure_labels(path)) == pytest.approx(volumes(measure(small.labels)), abs=0.01)


@pytest.mark.parametrize("order", [1, -1])
def test_uneven_slices_keep_their_places_when_slicer_saves_the_file_again(tmp_path, small, order):
    path, uneven = tmp_path / "a.seg.nrrd", with_slices(small.labels, [0, 1, 3, 4, 5, 6, 7][::order])
    affine = uneven.geometry.affine * [1, 1, order * 7 / 6, 1]
    affine[:3, 3] = uneven.geometry.slice_origins_mm[0]
    write_seg_nrrd(path, uneven.pixels[0], replace(uneven.geometry, affine=affine))
    home = StandaloneScene()
    node = home.scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    storage = home.scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(path))
    assert storage.ReadData(node) and storage.WriteData(node)
    voxels, header = nrrd.read(str(path))
    assert "SemiSeg_SliceOrigins" not in header and voxels.shape[2] < 7
    metrics = measure_labels(path, accept_gaps=True)
    assert metrics["warnings"][0].startswith("missing_slice")
    assert volumes(metrics) == pytest.approx(volumes(measure(uneven, Reading(accept_gaps=True))), abs=0.01)
    nrrd.write(str(path), voxels, header | {"space directions": header["space directions"] * 0.9})
    with pytest.raises(SemiSegError, match="no longer fits its grid"):
        measure_labels(path)


def test_a_lesions_segmentation_is_sent_to_its_mask(tmp_path):
    write_seg_nrrd(tmp_path / "mask.seg.nrrd", LABELS == 1, grid(), [SKIN_LESION])
    with pytest.raises(SemiSegError, match=r"is a lesion, whose outline is read from a mask such as mask\.png"):
        measure_labels(tmp_path / "mask.seg.nrrd")


def test_layers_are_read_apart(tmp_path):
    write_seg_nrrd(tmp_path / "a.seg.nrrd", LABELS, grid())
    voxels, header = nrrd.read(str(tmp_path / "a.seg.nrrd"))
    header |= {"Segment2_Layer": 1, "Segment2_LabelValue": 1, "kinds": ["list", *header["kinds"]]}
    header["space directions"] = np.vstack([[np.nan] * 3, header["space directions"]])
    nrrd.write(str(tmp_path / "a.seg.nrrd"), np.stack([voxels % 3, voxels // 3]), header)
    np.testing.assert_array_equal(read_seg_nrrd(tmp_path / "a.seg.nrrd", grid(), LABELS.shape), LABELS)


@pytest.mark.parametrize(
    ("key", "name", "mask", "cause"),
    [
        ("rv", "RV", LABELS > 1, '"LV" and "RV" overlap in'),
        ("Segment_2", "Scar", LABELS == 1, '"Scar" is none of'),
        ("Segment_2", "Left ventricle", LABELS == 1, "both stand for Left ventricle"),
        ("rv", "Myocardium", LABELS == 1, "disagree: they say Right ventricle and LV myocardium"),
    ],
)
def test_segments_that_give_no_one_label_are_named(tmp_path, key, name, mask, cause):
    path = saved_by_slicer(
        tmp_path / "a.seg.nrrd", [("lv", "LV", "", 1, LABELS == 3), (key, name, "", 2, mask)], grid()
    )
    with pytest.raises(SemiSegError, match=cause):
        read_seg_nrrd(path, grid(), LABELS.shape)


def test_another_grid_and_a_damaged_file_are_refused(tmp_path):
    path, shifted = tmp_path / "a.seg.nrrd", grid().affine.copy()
    write_seg_nrrd(path, LABELS, grid())
    shifted[:, 3] += 0.4 * shifted[:, 0]
    for other in (grid(4), Geometry.regular(shifted, 5)):
        with pytest.raises(SemiSegError, match="another grid"):
            read_seg_nrrd(path, other, LABELS.shape)
    with pytest.raises(SemiSegError, match="beyond the image"):
        read_seg_nrrd(path, grid(), (3, 14, 11))
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(SemiSegError, match="truncated"):
        read_seg_nrrd(path, grid(), LABELS.shape)
