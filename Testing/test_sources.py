import numpy as np
import pytest
import slicer
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonTransforms import vtkThinPlateSplineTransform

from forms import oblique
from semiseg import SemiSegError
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import LPS_TO_RAS
from semiseg.scene.bundle import StandaloneScene
from semiseg.scene.cardiac.sources import cine_from_node, source_nodes
from semiseg.scene.cardiac.study import CardiacStudy
from semiseg.scene.cardiac.views import show_short_axis, shown_slice
from semiseg.scene.images import fill_image, read_matrix, to_matrix, voxels_of

VOXELS = np.arange(3 * 4 * 9 * 7, dtype=np.int16).reshape(3, 4, 9, 7)
AFFINE = oblique(np.diag([1.25, 1.5, 8.0, 1.0]))


@pytest.fixture
def scene():
    home = StandaloneScene()
    yield home.scene


def volume(scene, voxels, affine=AFFINE, kind="vtkMRMLScalarVolumeNode"):
    node = scene.AddNewNodeByClass(kind, "scan")
    node.SetIJKToRASMatrix(to_matrix(affine))
    node.SetAndObserveImageData(fill_image(vtkImageData(), voxels))
    return node


def sequence(scene, frames):
    node = scene.AddNewNodeByClass("vtkMRMLSequenceNode", "series")
    for index, frame in enumerate(frames):
        node.SetDataNodeAtValue(frame, str(index))
        scene.RemoveNode(frame)
    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.SetAndObserveMasterSequenceNodeID(node.GetID())
    return node, browser.GetProxyNode(node)


def timed(node):
    node.SetAttribute("MultiVolume.FrameLabels", "10,310,610")
    node.SetAttribute("MultiVolume.FrameIdentifyingDICOMTagUnits", "ms")
    return node


def test_a_sequence_or_its_proxy_gives_all_frames_under_its_transform(scene):
    node, proxy = sequence(scene, [volume(scene, frame) for frame in VOXELS])
    move, transform = oblique(np.diag([2.0, 2, 2, 1])), scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    transform.SetMatrixTransformToParent(to_matrix(move @ LPS_TO_RAS))
    proxy.SetAndObserveTransformNodeID(transform.GetID())
    for cine in (cine_from_node(timed(node)), cine_from_node(proxy)):
        np.testing.assert_array_equal(cine.pixels, VOXELS)
        np.testing.assert_allclose(cine.geometry.affine, move @ AFFINE, atol=1e-6)
        assert cine.frame_times_ms == (10, 310, 610)


def test_a_multi_volumes_components_are_its_frames(scene):
    node = timed(volume(scene, VOXELS[0]))  # its own class is a remote module's; it adds only these attributes
    node.GetImageData().AllocateScalars(node.GetImageData().GetScalarType(), 3)
    voxels_of(node.GetImageData())[:] = np.moveaxis(VOXELS, 0, -1)
    with pytest.raises(SemiSegError, match="no multi-volume"):
        cine_from_node(node)
    node.SetAttribute("MultiVolume.NumberOfFrames", "3")
    cine = cine_from_node(node)
    np.testing.assert_array_equal(cine.pixels, VOXELS)
    assert cine.frame_times_ms == (10, 310, 610)


def test_only_images_that_are_in_no_study_are_offered(scene):
    single, (series, _) = volume(scene, VOXELS[0]), sequence(scene, [volume(scene, VOXELS[0])])
    volume(scene, VOXELS[0], kind="vtkMRMLLabelMapVolumeNode")
    CardiacStudy.create(scene, cine_from_node(single))
    assert source_nodes(scene) == [series, single]


def test_what_cannot_be_measured_is_refused(scene):
    node, _ = sequence(scene, [volume(scene, VOXELS[0]), volume(scene, VOXELS[1], np.eye(4))])
    with pytest.raises(SemiSegError, match="frame 1 of series is not on the grid of frame 0"):
        cine_from_node(node)
    warped, transform = volume(scene, VOXELS[0]), scene.AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetAndObserveTransformToParent(vtkThinPlateSplineTransform())
    warped.SetAndObserveTransformNodeID(transform.GetID())
    with pytest.raises(SemiSegError, match="non-linear transform"):
        cine_from_node(warped)


def test_a_left_handed_cine_is_the_same_after_reopening(tmp_path):
    home, other = StandaloneScene(), StandaloneScene()
    CardiacStudy.create(home.scene, Cine.from_stored(VOXELS, AFFINE @ np.diag([1, 1, -1, 1])))
    home.save(tmp_path / "a.mrb")
    (study,) = other.open(tmp_path / "a.mrb")
    np.testing.assert_array_equal(study.image().pixels, VOXELS)


def test_a_view_is_put_on_a_slice_the_same_way_up_however_the_file_lies(scene):
    views = []
    for flips in ([1, 1, 1, 1], [-1, 1, -1, 1], [1, -1, 1, 1]):
        study, view = (
            CardiacStudy.create(scene, Cine.from_stored(VOXELS, AFFINE @ np.diag(flips))),
            slicer.vtkMRMLSliceNode(),
        )
        show_short_axis(view, study)
        assert shown_slice(view, study) == 2
        views.append(read_matrix(lambda matrix, view=view: matrix.DeepCopy(view.GetSliceToRAS()))[:3, :3])
    np.testing.assert_allclose(views[1:], [views[0]] * 2, atol=1e-9)
    view.GetSliceToRAS().Identity()
    with pytest.raises(SemiSegError, match="not on the short axis"):
        shown_slice(view, study)
