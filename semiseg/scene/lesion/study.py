"""A photograph with its segment and its table. A unit of the scene is a pixel, whatever the calibration."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkImageData

from semiseg.errors import SemiSegError
from semiseg.faults import Fault, told
from semiseg.imaging.geometry import LPS_TO_RAS, Array
from semiseg.imaging.photo import Photo
from semiseg.lesion.labels import FINDINGS, SKIN_LESION
from semiseg.lesion.measure import Reading, measure
from semiseg.lesion.result import LesionResult, as_uncertainty
from semiseg.report.lesion_table import table
from semiseg.scene.images import Node, fill_image, read_matrix, to_matrix, voxels_of
from semiseg.scene.segments import new_state, start_segments, style_segmentation
from semiseg.scene.study import Study, digest_of
from semiseg.scene.table import add_table, show_table
from semiseg.structure import Structure

SEGMENT_ID = "lesion"
_OVERWRITTEN = ("lesion_count", "area_", "perimeter_", "longest_", "perpendicular_", "asymmetry", "compactness")


class LesionStudy(Study):
    """Its roles: image, segments, table, ruler."""

    task, noun = "lesion", "image"
    affine = np.eye(4)  # in LPS, this is upright and unmirrored in an axial view

    @staticmethod
    def reading_from(stored: dict[str, Any]) -> Reading:
        return Reading(**stored)

    @staticmethod
    def image_of(result: LesionResult) -> Photo:
        return result.photo

    @classmethod
    def create(cls, scene: Node, image: Photo) -> Self:
        digest, shape = digest_of(image.pixels), (1, 1, *image.shape)
        name = cls._name(scene, "Image", digest)
        volume = scene.AddNewNodeByClass("vtkMRMLVectorVolumeNode", f"{name} picture")
        volume.SetVoxelVectorType(volume.VoxelVectorTypeColorRGB)
        volume.SetIJKToRASMatrix(to_matrix(cls.affine))
        volume.SetAndObserveImageData(fill_image(vtkImageData(), image.pixels[None]))
        volume.CreateDefaultDisplayNodes()
        volume.GetDisplayNode().AutoWindowLevelOff()  # or the colours would not be the camera's
        volume.GetDisplayNode().SetWindowLevelMinMax(0, 255)
        segments = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
        segments.CreateDefaultDisplayNodes()
        start_segments(segments.GetSegmentation(), _structures(SKIN_LESION.key), shape[1:], cls.affine)
        style_segmentation(segments, volume, name)
        parts = {"image": volume, "segments": segments, "table": add_table(scene, f"{name} metrics")}
        reading = Reading(finding=SKIN_LESION.key, mm_per_pixel=image.mm_per_pixel)
        return cls(cls._add_node(scene, name, parts, shape=shape, reading=reading, digest=digest))

    def own_nodes(self) -> list[Node]:
        return [part for role in ("ruler", "segments", "image") for part in self.parts(role)] + super().own_nodes()

    @property
    def finding(self) -> str:
        """What the last model looked for."""
        return str(self.model.get("finding", self.reading.finding))

    @property
    def structures(self) -> tuple[Structure, ...]:
        return _structures(self.finding)

    @property
    def brush_size(self) -> float:
        return min(self.shape[2:]) / 20

    @property
    def volume(self) -> Node:
        return self.part("image")

    @property
    def segmentation(self) -> Node:
        return self.part("segments")

    def segments_of(self, frame: int) -> Any:
        return self.segmentation.GetSegmentation()

    def image(self) -> Photo:
        voxels = voxels_of(self.volume.GetImageData())
        moved = not np.allclose(LPS_TO_RAS @ read_matrix(self.volume.GetIJKToRASMatrix), self.affine)
        if moved or voxels.shape != (*self.shape[1:], 3):
            raise SemiSegError("the picture was cropped, resampled or moved; open it again")
        return Photo(pixels=voxels[0].copy(), mm_per_pixel=self.reading.mm_per_pixel)

    def _summarise(self, labels: Array, faults: tuple[Fault, ...]) -> tuple[Array, tuple[Fault, ...]]:
        return labels[0].view(bool), faults

    def set_model_labels(self, labels: Array, model: str | None, *, replace_edits: bool = False, **run: str) -> None:
        """The segment takes the name of the run's `finding`."""
        super().set_model_labels(labels, model, replace_edits=replace_edits, **run)
        snapshot, state = self.snapshot(0), new_state(self.structures[0])
        states = [state if other.id == SEGMENT_ID else other for other in snapshot.segments]
        self.restore(0, replace(snapshot, segments=states))

    def take_result(self, result: LesionResult, drawn: Array | None = None) -> None:
        self.set_model_labels(result.mask[None, None], result.reading.model or None, finding=result.reading.finding)
        self._note_drawn(drawn, edited=result.reading.edited)
        self.reading = replace(result.reading, model="", edited=False)
        if result.reliability is not None:
            self.uncertainty = as_uncertainty(result.reliability)

    def effective_reading(self) -> Reading:
        model, edited = self.model["identity"] or "", bool(self.edited_frames())
        reading: Reading = replace(self.reading, model=model, finding=self.finding, edited=edited)
        return reading

    def metrics(self) -> dict[str, Any]:
        ((mask, faults),), reading = self.summaries(), self.effective_reading()
        metrics = measure(mask, reading)
        if any(fault.voids for fault in faults) or not (reading.model or reading.edited):
            metrics |= {key: None for key in metrics if key.startswith(_OVERWRITTEN)}
            metrics |= {"lesions": [], **told(())}
        return metrics | {key: metrics[key] + entries for key, entries in told(faults).items()}

    def _result(self) -> LesionResult:
        return LesionResult(self.image(), self.summaries()[0][0], self.effective_reading(), self.metrics())

    def refresh(self) -> dict[str, Any]:
        metrics = self.metrics()
        for node in self.parts("table"):
            show_table(node, *table(metrics | {"lesion_count": metrics["lesion_count"] or 0}), metrics)
        return metrics


def _structures(finding: str) -> tuple[Structure, ...]:
    """The segment keeps its ID whichever model draws it."""
    return (replace(FINDINGS[finding], key=SEGMENT_ID),)
