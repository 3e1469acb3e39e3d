"""A cine and its labels as Slicer's sequences, played by one browser."""

import numpy as np
import slicer
from vtkmodules.vtkCommonDataModel import vtkImageData

from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import LPS_TO_RAS, Array
from semiseg.scene.images import Node, fill_image, read_matrix, to_matrix, voxels_of
from semiseg.scene.segments import set_grid, with_labels
from semiseg.scene.snapshot import Snapshot, restore_snapshot

_DEFAULT_BEAT_S = 1.0  # for the speed of playback only


def _add_sequence(scene: Node, name: str, frames: list[Node]) -> Node:
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
    sequence.SetIndexName("frame")
    sequence.SetIndexUnit("")
    for index, frame in enumerate(frames):
        frame.SetName("frame")
        sequence.SetDataNodeAtValue(frame, str(index))
    return sequence


def add_sequences(scene: Node, cine: Cine, name: str) -> tuple[Node, Node, Node]:
    """The browser, the images, and a segmentation with the three empty segments in every frame.

    The scene needs a live vtkSlicerSequencesLogic, which makes the proxy nodes.
    """
    shape, affine = cine.pixels.shape[1:], cine.geometry.affine
    volumes = [slicer.vtkMRMLScalarVolumeNode() for _ in cine.pixels]
    for volume, pixels in zip(volumes, cine.pixels, strict=True):
        volume.SetIJKToRASMatrix(to_matrix(affine))
        volume.SetAndObserveImageData(fill_image(vtkImageData(), pixels))
    empty = slicer.vtkMRMLSegmentationNode()
    set_grid(empty.GetSegmentation(), shape, affine)
    restore_snapshot(empty.GetSegmentation(), with_labels(Snapshot([], []), np.zeros(shape, np.uint8), affine))
    images = _add_sequence(scene, f"{name} images", volumes)
    segments = _add_sequence(scene, f"{name} segments", [empty] * len(volumes))  # a sequence copies what it is given

    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", f"{name} player")
    browser.SetAndObserveMasterSequenceNodeID(images.GetID())
    browser.AddSynchronizedSequenceNode(segments)
    # Without this, edits are dropped at the next frame change. It must never be turned off again.
    browser.SetSaveChanges(segments, True)
    # Otherwise a visit to a frame that lost its item would fill it with the previous frame's contours.
    browser.SetMissingItemMode(segments, browser.MissingItemSetToDefault)
    browser.SetIndexDisplayMode(browser.IndexDisplayAsIndexValue)
    beat_s = 60 / cine.subject.heart_rate_bpm if cine.subject.heart_rate_bpm else _DEFAULT_BEAT_S
    browser.SetPlaybackRateFps(max(2, round(len(volumes) / beat_s)))
    browser.SetSelectedItemNumber(0)
    return browser, images, segments


def style_proxies(volume: Node, segmentation: Node, name: str) -> None:
    volume.SetName(f"{name} image")
    segmentation.SetName(f"{name} segmentation")
    segmentation.SetNodeReferenceID(segmentation.GetReferenceImageGeometryReferenceRole(), volume.GetID())
    # One window for all frames: an automatic one flickers during playback.
    volume.GetDisplayNode().AutoWindowLevelOff()
    volume.GetDisplayNode().SetWindowLevelMinMax(
        *np.nanpercentile(voxels_of(volume.GetImageData())[:, ::2, ::2], (0.5, 99.5))
    )
    display = segmentation.GetDisplayNode()
    display.SetVisibility2DFill(False)
    display.SetSliceIntersectionThickness(2)
    display.SetSegmentOpacity3D("myocardium", 0.3)


def read_images(sequence: Node, shape: tuple[int, ...], affine: Array) -> Array:
    """The pixels that `add_sequences` was given."""
    frames = []
    for frame in range(shape[0]):
        volume = sequence.GetDataNodeAtValue(str(frame))
        if volume is None:
            raise SemiSegError(f"frame {frame} was deleted from the sequence of images")
        voxels = voxels_of(volume.GetImageData())
        # Slicer reverses the slices of a left-handed volume when it loads one.
        steps = np.linalg.solve(affine, LPS_TO_RAS @ read_matrix(volume.GetIJKToRASMatrix))[:3, :3]
        if voxels.shape != shape[1:] or not np.allclose(np.abs(steps), np.eye(3), atol=1e-3):
            raise SemiSegError(f"frame {frame} of the images was cropped or resampled; open the cine again")
        frames.append(np.flip(voxels, tuple(np.flatnonzero(steps.diagonal()[::-1] < 0))))
    return np.stack(frames)
