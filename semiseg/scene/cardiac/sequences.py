"""A cine and its labels as Slicer's sequences, played by one browser."""

import numpy as np
import slicer
from vtkmodules.vtkCommonDataModel import vtkImageData

from semiseg.cardiac.labels import STRUCTURES
from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import LPS_TO_RAS, Array
from semiseg.scene.images import Node, fill_image, read_matrix, to_matrix, voxels_of
from semiseg.scene.segments import start_segments, style_segmentation

_DEFAULT_BEAT_S = 1.0  # for the speed of playback only


def _add_sequence(scene: Node, name: str, frames: list[Node]) -> Node:
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
    sequence.SetIndexName("frame")
    sequence.SetIndexUnit("")
    for index, frame in enumerate(frames):
        frame.SetName("frame")
        sequence.SetDataNodeAtValue(frame, str(index))
    return sequence


def _add_images(scene: Node, name: str, cine: Cine) -> Node:
    volume = slicer.vtkMRMLScalarVolumeNode()
    volume.SetIJKToRASMatrix(to_matrix(cine.geometry.affine))
    sequence = _add_sequence(scene, name, [volume] * len(cine.pixels))
    for frame, pixels in enumerate(cine.pixels):  # only now, or the sequence would copy them once more
        sequence.GetNthDataNode(frame).SetAndObserveImageData(fill_image(vtkImageData(), pixels))
    return sequence


def add_sequences(scene: Node, cine: Cine, name: str) -> tuple[Node, Node, Node]:
    """The browser, the images, and a segmentation with the three empty segments in every frame.

    The scene needs a live vtkSlicerSequencesLogic, which makes the proxy nodes.
    """
    empty = slicer.vtkMRMLSegmentationNode()
    start_segments(empty.GetSegmentation(), STRUCTURES, cine.pixels.shape[1:], cine.geometry.affine)
    images = _add_images(scene, f"{name} images", cine)
    segments = _add_sequence(scene, f"{name} segments", [empty] * len(cine.pixels))  # it copies what it is given

    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", f"{name} player")
    browser.SetAndObserveMasterSequenceNodeID(images.GetID())
    browser.AddSynchronizedSequenceNode(segments)
    # Without this, edits are dropped at the next frame change. It must never be turned off again.
    browser.SetSaveChanges(segments, True)
    # Otherwise a visit to a frame that lost its item would fill it with the previous frame's contours.
    browser.SetMissingItemMode(segments, browser.MissingItemSetToDefault)
    browser.SetIndexDisplayMode(browser.IndexDisplayAsIndexValue)
    beat_s = 60 / cine.subject.heart_rate_bpm if cine.subject.heart_rate_bpm else _DEFAULT_BEAT_S
    browser.SetPlaybackRateFps(max(2, round(len(cine.pixels) / beat_s)))
    browser.SetSelectedItemNumber(0)
    return browser, images, segments


def add_long_axis(browser: Node, cine: Cine, name: str) -> Node:
    sequence = _add_images(browser.GetScene(), f"{name} images", cine)
    browser.AddSynchronizedSequenceNode(sequence)
    _style_volume(browser.GetProxyNode(sequence), name)
    return sequence


def _style_volume(volume: Node, name: str) -> None:
    volume.SetName(name)
    # One window for all frames: an automatic one flickers during playback.
    volume.GetDisplayNode().AutoWindowLevelOff()
    volume.GetDisplayNode().SetWindowLevelMinMax(
        *np.nanpercentile(voxels_of(volume.GetImageData())[:, ::2, ::2], (0.5, 99.5))
    )


def style_proxies(volume: Node, segmentation: Node, name: str) -> None:
    _style_volume(volume, f"{name} image")
    style_segmentation(segmentation, volume, name)
    segmentation.GetDisplayNode().SetSegmentOpacity3D("myocardium", 0.3)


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
