"""One patient's cine, segments and metrics in a scene. All of its state is in MRML nodes, so it saves with them."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from semiseg.cardiac.frame import FrameSummary, summarise_frame
from semiseg.cardiac.label_file import labels_digest
from semiseg.cardiac.measure import Metrics, Reading, measure_frames
from semiseg.cardiac.phases import Phases
from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array, Geometry
from semiseg.scene.images import Node
from semiseg.scene.metrics_nodes import add_metrics_nodes, show_curves, show_table
from semiseg.scene.segments import read_segments, revision, write_segments
from semiseg.scene.sequences import add_sequences

FORMAT_VERSION = 1
MODULE_NAME = "SemiSegStudy"
_ROLES = ("browser", "images", "segments", "table", "curves", "chart")


@dataclass(frozen=True)
class _Frame:
    revision: tuple[object, ...]
    summary: FrameSummary
    digest: str


class Study:
    """A handle on the nodes that `node`, a vtkMRMLScriptedModuleNode, refers to."""

    def __init__(self, node: Node) -> None:
        self.node = node
        if (version := self._get("format_version")) != FORMAT_VERSION:
            raise SemiSegError(f"the scene's study has format {version}; this SemiSeg reads format {FORMAT_VERSION}")
        self.geometry = Geometry.from_dict(self._get("geometry"))
        self.shape: tuple[int, ...] = tuple(self._get("shape"))  # frame, slice, row, column
        self._frames: dict[int, _Frame] = {}
        # In a scene just opened the proxy is a copy of its frame; this makes the two share their segments again.
        self.part("browser").Modified()

    @classmethod
    def create(cls, scene: Node, cine: Cine, name: str = "Cine") -> Self:
        """Add a cine with empty segments. `name` ends up in saved scenes, so it should not be the patient's."""
        name = scene.GenerateUniqueName(name)
        node = scene.CreateNodeByClass("vtkMRMLScriptedModuleNode")
        node.UnRegister(None)
        node.SetName(name)
        node.SetModuleName(MODULE_NAME)
        node.SetAttribute("ModuleName", MODULE_NAME)
        parts = (*add_sequences(scene, cine, name), *add_metrics_nodes(scene, name))
        for role, part in zip(_ROLES, parts, strict=True):
            node.SetNodeReferenceID(role, part.GetID())
        state = {
            "format_version": FORMAT_VERSION,
            "geometry": cine.geometry.as_dict(),
            "shape": cine.pixels.shape,
            "reading": asdict(Reading.of(cine)),
            "model_digests": [labels_digest(np.zeros(cine.pixels.shape[1:], np.uint8))] * len(cine.pixels),
            "model_phases": {},
        }
        for key, value in state.items():
            node.SetParameter(key, json.dumps(value))
        return cls(scene.AddNode(node))  # added last, so that whoever watches the scene meets a whole study

    @classmethod
    def all_in(cls, scene: Node) -> list[Self]:
        nodes = scene.GetNodesByClass("vtkMRMLScriptedModuleNode")
        nodes.UnRegister(None)
        return [cls(node) for node in nodes if node.GetModuleName() == MODULE_NAME]

    def _get(self, key: str) -> Any:
        return json.loads(self.node.GetParameter(key))

    def _set(self, key: str, value: Any) -> None:
        self.node.SetParameter(key, json.dumps(value))

    def part(self, role: str) -> Node:
        """One of: browser, images, segments (both sequences), table, curves, chart."""
        node = self.node.GetNodeReference(role)
        if node is None:
            raise SemiSegError(f"the {role} node of {self.node.GetName()} was deleted from the scene")
        return node

    @property
    def volume(self) -> Node:
        """The proxy node that shows the current frame."""
        return self.part("browser").GetProxyNode(self.part("images"))

    @property
    def segmentation(self) -> Node:
        """The proxy node that the Segment Editor edits."""
        return self.part("browser").GetProxyNode(self.part("segments"))

    @property
    def frame(self) -> int:
        return int(self.part("images").GetNthIndexValue(self.part("browser").GetSelectedItemNumber()))

    @frame.setter
    def frame(self, frame: int) -> None:
        self.part("browser").SetSelectedItemNumber(self.part("images").GetItemNumberFromIndexValue(str(frame)))

    @property
    def reading(self) -> Reading:
        """The subject, and the phases that the user chose."""
        return Reading.from_dict(self._get("reading"))

    @reading.setter
    def reading(self, reading: Reading) -> None:
        self._set("reading", asdict(reading))

    def segments_of(self, frame: int) -> Any:
        """A frame's vtkSegmentation. The proxy node shares the current frame's."""
        node = self.part("segments").GetDataNodeAtValue(str(frame))
        if node is None:
            raise SemiSegError(f"frame {frame} was deleted from the sequence of segments")
        return node.GetSegmentation()

    def frame_labels(self, frame: int) -> Array:
        return read_segments(self.segments_of(frame), self.shape[1:], self.geometry.affine)[0]

    def labels(self) -> Cine:
        pixels = np.stack([self.frame_labels(frame) for frame in range(self.shape[0])])
        return Cine(pixels=pixels, geometry=self.geometry)

    def set_model_labels(self, labels: Array, model: str) -> None:
        """Take a model's result. Frames that were edited stay as they are."""
        if labels.shape != self.shape:
            raise SemiSegError(f"the labels have the shape {labels.shape}, the cine {self.shape}")
        edited = self.edited_frames()
        for frame, pixels in enumerate(labels):
            if frame not in edited:
                write_segments(self.segments_of(frame), pixels, self.geometry.affine)
        self.part("segments").StorableModified()
        self._set("model_digests", [labels_digest(pixels) for pixels in labels])
        self.reading = replace(self.reading, model=model)
        if not edited or not self._get("model_phases"):
            free = measure_frames([summarise_frame(pixels) for pixels in labels], self.geometry, Reading())
            self._set("model_phases", {key: free[key] for key in ("ed_frame", "es_frame")})

    def _read(self, frame: int) -> _Frame:
        segmentation = self.segments_of(frame)
        if frame not in self._frames or self._frames[frame].revision != revision(segmentation):
            labels, faults = read_segments(segmentation, self.shape[1:], self.geometry.affine)
            self._frames[frame] = _Frame(revision(segmentation), summarise_frame(labels, faults), labels_digest(labels))
        return self._frames[frame]

    def edited_frames(self) -> list[int]:
        """Those that differ from what the model drew. Told by content, so it holds for edits made by any tool."""
        frames = [self._read(frame) for frame in range(self.shape[0])]
        return [
            index
            for index, (frame, digest) in enumerate(zip(frames, self._get("model_digests"), strict=True))
            if frame.digest != digest or any(fault.voids for fault in frame.summary.faults)
        ]

    def effective_reading(self) -> Reading:
        """After an edit the phases stay where they were, or an unedited neighbour would take over."""
        reading = self.reading
        if not self.edited_frames():
            return reading
        chosen = {name: frame for name, frame in asdict(reading.phases).items() if frame is not None}
        return replace(reading, phases=Phases(**self._get("model_phases") | chosen), edited=True)

    def metrics(self) -> Metrics:
        frames = [self._read(frame).summary for frame in range(self.shape[0])]
        return measure_frames(frames, self.geometry, self.effective_reading())

    def refresh(self) -> Metrics:
        """Measure the segments as they are now, and show the result in the table and the plot."""
        metrics = self.metrics()
        for role, show in (("table", show_table), ("curves", show_curves)):
            if node := self.node.GetNodeReference(role):
                show(node, metrics)
        return metrics
