"""One patient's images, segments and metrics in a scene. All of its state is in MRML nodes, so it saves with them."""

import base64
import hashlib
import json
import zlib
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.faults import Fault
from semiseg.imaging.geometry import Array
from semiseg.scene.images import Node, nodes_of, references
from semiseg.scene.overlay import add_overlay, fill_overlay
from semiseg.scene.segments import labels_of, revision, with_labels
from semiseg.scene.snapshot import Snapshot, restore_snapshot, take_snapshot
from semiseg.structure import Structure

FORMAT_VERSION = 1
UNKNOWN = "unknown"  # in place of the digest of what the model drew
_MODULE_NAME = "SemiSegStudy"


@dataclass(frozen=True)
class _Frame:
    revision: tuple[object, ...]
    snapshot: Snapshot
    faults: tuple[Fault, ...]
    summary: Any
    digest: str


def study_nodes(scene: Node, task: str | None = None) -> list[Node]:
    """Those of one task, or of all."""
    nodes = [node for node in nodes_of(scene, "vtkMRMLScriptedModuleNode") if node.GetModuleName() == _MODULE_NAME]
    return [node for node in nodes if task is None or node.GetParameter("task") == json.dumps(task)]


def referenced_nodes(scene: Node) -> list[Node]:
    """What belongs to a study, or is the source that one was copied from."""
    return [
        part
        for node in study_nodes(scene)
        for role in map(node.GetNthNodeReferenceRole, range(node.GetNumberOfNodeReferenceRoles()))
        for part in references(node, role)
    ]


def digest_of(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]


class Study(ABC):
    """A handle on the nodes that `node`, a vtkMRMLScriptedModuleNode, refers to. A photograph is one frame of one
    slice. The node in the role "segments" is the one that Slicer stores the contours with."""

    task: ClassVar[str]
    noun: ClassVar[str]
    affine: Array

    def __init__(self, node: Node) -> None:
        self.node = node
        if (version := self.get("format_version")) != FORMAT_VERSION:
            raise SemiSegError(f"the scene's study has format {version}; this SemiSeg reads format {FORMAT_VERSION}")
        self.shape: tuple[int, ...] = tuple(self.get("shape"))  # frame, slice, row, column
        self.digest: str = self.get("digest")
        self._frames: dict[int, _Frame] = {}
        self._uncertainty: Array | None = None
        self._overlaid_frame: int | None = None

    @classmethod
    def _add_node(
        cls, scene: Node, name: str, parts: dict[str, Node], *, shape: tuple[int, ...], reading: Any, **state: Any
    ) -> Node:
        """Call it last, so that whoever watches the scene meets a whole study."""
        node = scene.CreateNodeByClass("vtkMRMLScriptedModuleNode")
        node.UnRegister(None)
        node.SetName(name)
        node.SetModuleName(_MODULE_NAME)
        for role, part in parts.items():
            node.SetNodeReferenceID(role, part.GetID())
        model = {"identity": None, "digests": [digest_of(np.zeros(shape[1:], np.uint8))] * shape[0]}
        state |= {"format_version": FORMAT_VERSION, "task": cls.task, "shape": shape, "reading": asdict(reading)}
        for key, value in (state | {"model": model, "drawn": {}}).items():
            node.SetParameter(key, json.dumps(value))
        return scene.AddNode(node)

    @staticmethod
    def _name(scene: Node, kind: str, digest: str) -> str:
        """Names get saved, so they never come from the source. Slicer names files after nodes: without the tag, two
        patients saved in one folder would share theirs."""
        return str(scene.GenerateUniqueName(f"{kind} {digest[:6]}"))

    @classmethod
    @abstractmethod
    def create(cls, scene: Node, image: Any) -> "Study":
        """Add a cine or a photograph, with empty segments."""

    @staticmethod
    @abstractmethod
    def reading_from(stored: dict[str, Any]) -> Any:
        """The inverse of `asdict`."""

    @staticmethod
    @abstractmethod
    def image_of(result: Any) -> Any: ...

    @property
    @abstractmethod
    def structures(self) -> tuple[Structure, ...]: ...

    @property
    @abstractmethod
    def brush_size(self) -> float:
        """A diameter that suits the image, in the scene's units."""

    @property
    @abstractmethod
    def volume(self) -> Node:
        """What the views show."""

    @property
    @abstractmethod
    def segmentation(self) -> Node:
        """What the Segment Editor edits."""

    @abstractmethod
    def segments_of(self, frame: int) -> Any:
        """A frame's vtkSegmentation."""

    @abstractmethod
    def image(self) -> Any:
        """What `create` was given."""

    @abstractmethod
    def _summarise(self, labels: Array, faults: tuple[Fault, ...]) -> Any:
        """What measuring needs of one frame. It is kept until that frame changes."""

    @abstractmethod
    def _result(self) -> Any: ...

    @abstractmethod
    def take_result(self, result: Any, drawn: Array | None = None) -> None:
        """Show a stored result in a new study. `drawn` is the model's labels, if the result was edited since."""

    @abstractmethod
    def refresh(self) -> dict[str, Any]:
        """Measure the segments as they are now, and show the result in the scene."""

    @property
    def frame(self) -> int:
        return 0

    def go_to(self, frame: int) -> None:
        if not 0 <= frame < self.shape[0]:
            raise SemiSegError(f"the {self.noun} has no frame {frame}; it has 0 to {self.shape[0] - 1}")

    def get(self, key: str) -> Any:
        return json.loads(self.node.GetParameter(key) or "null")

    def set(self, key: str, value: Any) -> None:
        self.node.SetParameter(key, json.dumps(value))

    def part(self, role: str) -> Node:
        node = self.node.GetNodeReference(role)
        if node is None:
            raise SemiSegError(f"the {role} node of {self.node.GetName()} was deleted from the scene")
        return node

    def parts(self, role: str) -> list[Node]:
        return references(self.node, role)

    def own_nodes(self) -> list[Node]:
        """All that came into the scene for this study, in an order in which it can be removed."""
        return [part for role in ("table", "overlay", "hidden") for part in self.parts(role)]

    def remove(self) -> None:
        scene = self.node.GetScene()
        for node in (self.node, *self.own_nodes()):
            if scene.IsNodePresent(node):
                scene.RemoveNode(node)

    @property
    def reading(self) -> Any:
        """What the user entered or chose."""
        return self.reading_from(self.get("reading"))

    @reading.setter
    def reading(self, reading: Any) -> None:
        self.set("reading", asdict(reading))
        self.part("segments").StorableModified()  # so that Slicer asks before it closes the scene

    @property
    def model(self) -> dict[str, Any]:
        """The last run: the model's identity, a digest of each frame that it drew, and what the task adds."""
        return dict(self.get("model"))

    @model.setter
    def model(self, run: dict[str, Any]) -> None:
        self.set("model", run)

    def _read(self, frame: int) -> _Frame:
        segmentation = self.segments_of(frame)
        if frame not in self._frames or self._frames[frame].revision != revision(segmentation):
            snapshot = take_snapshot(segmentation)
            labels, faults = self.labels_of(snapshot)
            summary = self._summarise(labels, faults)
            self._frames[frame] = _Frame(revision(segmentation), snapshot, faults, summary, digest_of(labels))
        return self._frames[frame]

    def labels_of(self, snapshot: Snapshot) -> tuple[Array, tuple[Fault, ...]]:
        return labels_of(snapshot, self.structures, self.shape[1:], self.affine)

    def snapshot(self, frame: int) -> Snapshot:
        return self._read(frame).snapshot

    def restore(self, frame: int, snapshot: Snapshot) -> None:
        restore_snapshot(self.segments_of(frame), snapshot)
        self.part("segments").StorableModified()  # or Slicer would see nothing to save

    def frame_labels(self, frame: int) -> Array:
        return self.labels_of(self.snapshot(frame))[0]

    def set_frame_labels(self, frame: int, labels: Array) -> None:
        self.restore(frame, with_labels(self.snapshot(frame), self.structures, labels, self.affine))

    def labels(self) -> Array:
        """(frame, slice, row, column)."""
        return np.stack([self.frame_labels(frame) for frame in range(self.shape[0])])

    def summaries(self) -> list[Any]:
        return [self._read(frame).summary for frame in range(self.shape[0])]

    def result(self) -> Any:
        """The engine's result for the segments as they are now. Refused if labels cannot hold what is shown."""
        for frame in range(self.shape[0]):
            for fault in self._read(frame).faults:
                if fault.voids:
                    raise SemiSegError(f"{fault.text}{f' in frame {frame}' * (self.shape[0] > 1)}; correct that first")
        return self._result()

    def set_model_labels(self, labels: Array, model: str | None, *, replace_edits: bool = False, **run: str) -> None:
        """Take a model's result, and what else the task records of the `run`. Edited frames stay as they are."""
        if labels.shape != self.shape:
            raise SemiSegError(f"the labels have the shape {labels.shape}, the {self.noun} {self.shape}")
        labels, kept = labels.astype(np.uint8, copy=False), [] if replace_edits else self.edited_frames()
        if len(kept) == len(labels):
            return
        for frame, pixels in enumerate(labels):
            if frame not in kept:
                self.set_frame_labels(frame, pixels)
        before, digests = self.model if kept else {}, self._store_drawn(labels)
        for frame in kept:  # they stay corrections of what was drawn then
            digests[frame] = before["digests"][frame]
        earlier = before.get("edited_from", before.get("identity"))
        name = f"{model}, with edited frames from {earlier}" if earlier not in (None, model) else model
        self.model = before | run | {"identity": name, "digests": digests} | ({"edited_from": earlier} if kept else {})

    def _store_drawn(self, labels: Array) -> list[str]:
        """Returns the frames' digests. The run before stays too, for undo."""
        digests, before = [digest_of(pixels) for pixels in labels], self.model["digests"]
        drawn = {digest: text for digest, text in self.get("drawn").items() if digest in before}
        self.set("drawn", drawn | {digest: _packed(pixels) for digest, pixels in zip(digests, labels, strict=True)})
        return digests

    def _note_drawn(self, drawn: Array | None, *, edited: bool) -> None:
        """If it is not known which frames of a stored result were edited, all count as edited, so none is replaced."""
        if drawn is not None:
            self.model |= {"digests": self._store_drawn(drawn.astype(np.uint8).reshape(self.shape))}
        elif edited:
            self.model |= {"digests": [UNKNOWN] * self.shape[0]}

    @property
    def uncertainty(self) -> Array | None:
        """(frame, slice, row, column) from 0 to 255, which may be coarser than the image. Only a photograph's is
        saved with the scene, as its overlay."""
        return self._uncertainty

    @uncertainty.setter
    def uncertainty(self, values: Array | None) -> None:
        self._uncertainty, self._overlaid_frame = values, None
        if values is None:
            for overlay in self.parts("overlay"):
                overlay.GetScene().RemoveNode(overlay)
        elif len(values) == 1:
            self.overlay()

    @property
    def has_overlay(self) -> bool:
        return self._uncertainty is not None or bool(self.parts("overlay"))

    def overlay(self) -> Node:
        """The current frame's uncertainty as a volume, or None."""
        if self._uncertainty is not None and not (self._overlaid_frame == self.frame and self.parts("overlay")):
            if not self.parts("overlay"):
                overlay = add_overlay(self.node.GetScene(), f"{self.node.GetName()} uncertainty", self.shape[0] == 1)
                self.node.SetNodeReferenceID("overlay", overlay.GetID())
            fill_overlay(self.part("overlay"), self._uncertainty[self.frame], self.shape[1:], self.affine)
            self._overlaid_frame = self.frame
        return self.node.GetNodeReference("overlay")

    def drawn(self) -> Array | None:
        """What the model drew, to tell how much a person changed. None where that is not known."""
        stored, digests = self.get("drawn"), self.model["digests"]
        if not self.model["identity"] or not stored.keys() >= {*digests}:
            return None
        return np.stack([_unpacked(stored[digest], self.shape[1:]) for digest in digests])

    def edited_frames(self) -> list[int]:
        """Those that differ from what the model drew. Told by content, so it holds for edits made by any tool."""
        frames = map(self._read, range(self.shape[0]))
        return [
            index
            for index, (frame, digest) in enumerate(zip(frames, self.model["digests"], strict=True))
            if frame.digest != digest or any(fault.voids for fault in frame.faults)
        ]


def _packed(labels: Array) -> str:
    """Run lengths, which are quick to compress: where the value changes, and to what."""
    flat = labels.ravel()
    starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
    runs = np.array([np.diff(starts, append=flat.size), flat[starts]], "<u4")
    return base64.b64encode(zlib.compress(runs.tobytes())).decode()


def _unpacked(text: str, shape: tuple[int, ...]) -> Array:
    lengths, values = np.frombuffer(zlib.decompress(base64.b64decode(text)), "<u4").reshape(2, -1)
    return np.repeat(values.astype(np.uint8), lengths).reshape(shape)
