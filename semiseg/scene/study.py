"""One patient's cine, segments and metrics in a scene. All of its state is in MRML nodes, so it saves with them."""

import hashlib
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
from semiseg.scene.images import Node, nodes_of
from semiseg.scene.metrics_nodes import add_metrics_nodes, show_curves, show_table
from semiseg.scene.segments import labels_of, revision, with_labels
from semiseg.scene.sequences import add_sequences, read_images, style_proxies
from semiseg.scene.snapshot import Snapshot, restore_snapshot, take_snapshot

FORMAT_VERSION = 1
_MODULE_NAME = "SemiSegStudy"
_ROLES = ("browser", "images", "segments", "table", "curves", "chart")


@dataclass(frozen=True)
class _Frame:
    revision: tuple[object, ...]
    snapshot: Snapshot
    summary: FrameSummary
    digest: str


def study_nodes(scene: Node) -> list[Node]:
    return [node for node in nodes_of(scene, "vtkMRMLScriptedModuleNode") if node.GetModuleName() == _MODULE_NAME]


class Study:
    """A handle on the nodes that `node`, a vtkMRMLScriptedModuleNode, refers to."""

    def __init__(self, node: Node) -> None:
        self.node = node
        if (version := self._get("format_version")) != FORMAT_VERSION:
            raise SemiSegError(f"the scene's study has format {version}; this SemiSeg reads format {FORMAT_VERSION}")
        self.geometry = Geometry.from_dict(self._get("geometry"))
        self.shape: tuple[int, ...] = tuple(self._get("shape"))  # frame, slice, row, column
        self.cine_digest: str = self._get("cine_digest")
        self._frames: dict[int, _Frame] = {}
        # In a scene just opened the proxy is a copy of its frame; this makes the two share their segments again.
        self.part("browser").Modified()

    @classmethod
    def create(cls, scene: Node, cine: Cine) -> Self:
        """Add a cine with empty segments. Its nodes' names get saved, so they never come from the source."""
        digest = hashlib.sha256(np.ascontiguousarray(cine.pixels).data)
        digest.update((cine.geometry.affine.round(2) + 0).tobytes())
        # Slicer names files after nodes: without the tag, two patients saved in one folder would share theirs.
        name = scene.GenerateUniqueName(f"{'Synthetic phantom' if cine.synthetic else 'Cine'} {digest.hexdigest()[:6]}")
        node = scene.CreateNodeByClass("vtkMRMLScriptedModuleNode")
        node.UnRegister(None)
        node.SetName(name)
        node.SetModuleName(_MODULE_NAME)
        parts = (*add_sequences(scene, cine, name), *add_metrics_nodes(scene, name, len(cine.pixels)))
        for role, part in zip(_ROLES, parts, strict=True):
            node.SetNodeReferenceID(role, part.GetID())
        empty = labels_digest(np.zeros(cine.pixels.shape[1:], np.uint8))
        state = {
            "format_version": FORMAT_VERSION,
            "geometry": cine.geometry.as_dict(),
            "shape": cine.pixels.shape,
            "cine_digest": digest.hexdigest()[:32],
            "reading": asdict(Reading.of(cine)),
            "model": {"identity": None, "digests": [empty] * len(cine.pixels), "phases": {}},
        }
        for key, value in state.items():
            node.SetParameter(key, json.dumps(value))
        study = cls(scene.AddNode(node))  # added last, so that whoever watches the scene meets a whole study
        study.style_proxies()
        return study

    def style_proxies(self) -> None:
        style_proxies(self.volume, self.segmentation, self.node.GetName())

    def _get(self, key: str) -> Any:
        return json.loads(self.node.GetParameter(key))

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
        return int(self.part("images").GetNthIndexValue(max(0, self.part("browser").GetSelectedItemNumber())))

    @frame.setter
    def frame(self, frame: int) -> None:
        item = self.part("images").GetItemNumberFromIndexValue(str(frame))
        if item < 0:
            raise SemiSegError(f"the cine has no frame {frame}; it has 0 to {self.shape[0] - 1}")
        self.part("browser").SetSelectedItemNumber(item)

    @property
    def reading(self) -> Reading:
        """The subject, and the phases that the user chose."""
        return Reading.from_dict(self._get("reading"))

    @reading.setter
    def reading(self, reading: Reading) -> None:
        self.node.SetParameter("reading", json.dumps(asdict(reading)))
        self.part("segments").StorableModified()  # so that Slicer asks before it closes the scene

    @property
    def model(self) -> dict[str, Any]:
        """The last run: the model's identity, a digest of each frame that it drew, and its phases."""
        return dict(self._get("model"))

    @model.setter
    def model(self, run: dict[str, Any]) -> None:
        self.node.SetParameter("model", json.dumps(run))

    def cine(self) -> Cine:
        pixels, reading = read_images(self.part("images"), self.shape, self.geometry.affine), self.reading
        times = tuple(reading.frame_times_ms) if reading.frame_times_ms else None
        return Cine(
            pixels=pixels,
            geometry=self.geometry,
            frame_times_ms=times,
            subject=reading.subject,
            synthetic=reading.synthetic,
        )

    def segments_of(self, frame: int) -> Any:
        """A frame's vtkSegmentation. The proxy node shares the current frame's."""
        node = self.part("segments").GetDataNodeAtValue(str(frame))
        if node is None:
            raise SemiSegError(f"frame {frame} was deleted from the sequence of segments")
        return node.GetSegmentation()

    def _read(self, frame: int) -> _Frame:
        segmentation = self.segments_of(frame)
        if frame not in self._frames or self._frames[frame].revision != revision(segmentation):
            snapshot = take_snapshot(segmentation)
            labels, faults = labels_of(snapshot, self.shape[1:], self.geometry.affine)
            self._frames[frame] = _Frame(
                revision(segmentation), snapshot, summarise_frame(labels, faults), labels_digest(labels)
            )
        return self._frames[frame]

    def snapshot(self, frame: int) -> Snapshot:
        return self._read(frame).snapshot

    def restore(self, frame: int, snapshot: Snapshot) -> None:
        restore_snapshot(self.segments_of(frame), snapshot)
        self.part("segments").StorableModified()  # or Slicer would see nothing to save

    def frame_labels(self, frame: int) -> Array:
        return labels_of(self.snapshot(frame), self.shape[1:], self.geometry.affine)[0]

    def set_frame_labels(self, frame: int, labels: Array) -> None:
        self.restore(frame, with_labels(self.snapshot(frame), labels, self.geometry.affine))

    def labels(self) -> Cine:
        pixels = np.stack([self.frame_labels(frame) for frame in range(self.shape[0])])
        return Cine(pixels=pixels, geometry=self.geometry)

    def summaries(self) -> list[FrameSummary]:
        return [self._read(frame).summary for frame in range(self.shape[0])]

    def set_model_labels(self, labels: Array, model: str, *, replace_edits: bool = False) -> None:
        """Take a model's result. Edited frames stay as they are, and then so do the phases."""
        if labels.shape != self.shape:
            raise SemiSegError(f"the labels have the shape {labels.shape}, the cine {self.shape}")
        kept = [] if replace_edits else self.edited_frames()
        for frame, pixels in enumerate(labels):
            if frame not in kept:
                self.set_frame_labels(frame, pixels)
        phases = self.model["phases"] if kept else {}
        if not phases:
            free = measure_frames(self.summaries(), self.geometry, Reading())
            phases = {key: free[key] for key in ("ed_frame", "es_frame")}
        self.model = {"identity": model, "digests": [labels_digest(pixels) for pixels in labels], "phases": phases}

    def edited_frames(self) -> list[int]:
        """Those that differ from what the model drew. Told by content, so it holds for edits made by any tool."""
        frames = map(self._read, range(self.shape[0]))
        return [
            index
            for index, (frame, digest) in enumerate(zip(frames, self.model["digests"], strict=True))
            if frame.digest != digest or any(fault.voids for fault in frame.summary.faults)
        ]

    def effective_reading(self) -> Reading:
        """After an edit the phases stay where they were, or an unedited neighbour would take over."""
        reading = replace(self.reading, model=self.model["identity"])
        if not self.edited_frames():
            return reading
        chosen = {name: frame for name, frame in asdict(reading.phases).items() if frame is not None}
        return replace(reading, phases=Phases(**self.model["phases"] | chosen), edited=True)

    def metrics(self) -> Metrics:
        return measure_frames(self.summaries(), self.geometry, self.effective_reading())

    def refresh(self) -> Metrics:
        """Measure the segments as they are now, and show the result in the table and the plot."""
        metrics = self.metrics()
        if table := self.node.GetNodeReference("table"):
            show_table(table, metrics)
        if curves := self.node.GetNodeReference("curves"):
            show_curves(curves, metrics, self.edited_frames())
        return metrics
