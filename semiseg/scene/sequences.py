"""A cine and its labels as Slicer's sequences, played by one browser."""

import numpy as np
import slicer
from vtkmodules.vtkCommonDataModel import vtkImageData

from semiseg.imaging.cine import Cine
from semiseg.scene.images import Node, fill_image, to_matrix
from semiseg.scene.segments import write_segments

_DEFAULT_BEAT_S = 1.0  # for the speed of playback only


def _add_sequence(scene: Node, name: str, frames: list[Node]) -> Node:
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
    sequence.SetIndexName("frame")
    sequence.SetIndexUnit("")
    for index, frame in enumerate(frames):
        sequence.SetDataNodeAtValue(frame, str(index))
    return sequence


def add_sequences(scene: Node, cine: Cine, name: str) -> tuple[Node, Node, Node]:
    """The browser, the images, and a segmentation with the three empty segments in every frame.

    The scene needs a live vtkSlicerSequencesLogic, which makes the proxy nodes.
    """
    volumes, segmentations = [], []
    for pixels in cine.pixels:
        volume, segmentation = slicer.vtkMRMLScalarVolumeNode(), slicer.vtkMRMLSegmentationNode()
        volume.SetName("frame")
        volume.SetIJKToRASMatrix(to_matrix(cine.geometry.affine))
        volume.SetAndObserveImageData(fill_image(vtkImageData(), pixels))
        segmentation.SetName("frame")
        write_segments(segmentation.GetSegmentation(), np.zeros(pixels.shape, np.uint8), cine.geometry.affine)
        volumes.append(volume)
        segmentations.append(segmentation)
    images, segments = (
        _add_sequence(scene, f"{name} images", volumes),
        _add_sequence(scene, f"{name} segments", segmentations),
    )

    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", name)
    browser.SetAndObserveMasterSequenceNodeID(images.GetID())
    browser.AddSynchronizedSequenceNode(segments)
    # Without this, edits are dropped at the next frame change. It must never be turned off again.
    browser.SetSaveChanges(segments, True)
    # Otherwise a visit to a frame that lost its item would fill it with the previous frame's contours.
    browser.SetMissingItemMode(segments, browser.MissingItemSetToDefault)
    browser.SetIndexDisplayMode(browser.IndexDisplayAsIndexValue)
    beat_s = 60 / cine.subject.heart_rate_bpm if cine.subject.heart_rate_bpm else _DEFAULT_BEAT_S
    browser.SetPlaybackRateFps(max(2.0, len(volumes) / beat_s))
    browser.SetSelectedItemNumber(0)

    volume, segmentation = browser.GetProxyNode(images), browser.GetProxyNode(segments)
    volume.SetName(f"{name} image")
    segmentation.SetName(f"{name} segmentation")
    segmentation.SetNodeReferenceID(segmentation.GetReferenceImageGeometryReferenceRole(), volume.GetID())
    # One window for all frames: an automatic one flickers during playback.
    volume.GetDisplayNode().AutoWindowLevelOff()
    volume.GetDisplayNode().SetWindowLevelMinMax(*np.nanpercentile(cine.pixels[0], (0.5, 99.7)))
    segmentation.GetDisplayNode().SetVisibility2DFill(False)
    segmentation.GetDisplayNode().SetSliceIntersectionThickness(2)
    return browser, images, segments
