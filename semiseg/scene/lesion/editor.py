"""What editing a photograph adds: a calibration line, and masks from files."""

import math
from dataclasses import replace

from semiseg.errors import SemiSegError
from semiseg.imaging.geometry import Array
from semiseg.imaging.photo import check_calibration
from semiseg.scene.editor import Editor
from semiseg.scene.images import Node
from semiseg.scene.lesion.study import LesionStudy

_SHORTEST_LINE_PX = 10
_LENGTH = "SemiSeg.length_mm"  # an attribute of the line


class LesionEditor(Editor):
    study_type = LesionStudy
    study: LesionStudy

    @property
    def ruler(self) -> Node:
        """The calibration line, or None."""
        return self.study.node.GetNodeReference("ruler")

    @property
    def ruler_mm(self) -> float | None:
        text = self.ruler and self.ruler.GetAttribute(_LENGTH)
        return float(text) if text else None

    @property
    def untouched(self) -> bool:
        """Whether it holds nothing of a person's, not even to undo or redo."""
        return not (
            self.metrics["edited"] or self.can_undo or self.can_redo or self.ruler or self.study.parts("hidden")
        )

    def new_ruler(self) -> Node:
        """An empty line for the user to place. The calibration stays as it is until the line has a length."""
        scene = self.study.node.GetScene()
        if self.ruler:
            scene.RemoveNode(self.ruler)
        line = scene.AddNewNodeByClass("vtkMRMLMarkupsLineNode", f"{self.study.node.GetName()} calibration")
        line.CreateDefaultDisplayNodes()
        line.GetDisplayNode().SetPropertiesLabelVisibility(False)  # it would call the pixels millimetres
        line.GetMeasurement("length").SetEnabled(False)
        self.study.node.SetNodeReferenceID("ruler", line.GetID())
        return line

    def _ruler_px(self) -> float:
        line = self.ruler
        if not line or line.GetNumberOfDefinedControlPoints() < 2:
            return 0
        return math.dist(*(tuple(line.GetNthControlPointPositionWorld(end))[:2] for end in (0, 1)))

    def set_ruler_length(self, length_mm: float) -> None:
        """Calibrate by the line. The calibration then follows its ends."""
        if (length_px := self._ruler_px()) < _SHORTEST_LINE_PX:
            raise SemiSegError(f"first draw a line of at least {_SHORTEST_LINE_PX} pixels along a known length")
        check_calibration(length_mm / length_px)
        self.ruler.SetAttribute(_LENGTH, repr(length_mm))
        self.set_reading(mm_per_pixel=length_mm / length_px)

    def remove_calibration(self) -> None:
        if line := self.ruler:
            line.GetScene().RemoveNode(line)
        self.set_reading(mm_per_pixel=None)

    def watched(self) -> dict[Node, list[int]]:
        line = self.ruler
        return {line: [line.PointModifiedEvent, line.PointRemovedEvent]} if line else {}

    def repair(self) -> None:
        if length_mm := self.ruler_mm:
            length_px, reading = self._ruler_px(), self.study.reading
            try:
                scale = length_mm / length_px if length_px >= _SHORTEST_LINE_PX else None
                check_calibration(scale)
            except SemiSegError:
                scale = None
            # A saved scene keeps the ends with fewer digits.
            if not math.isclose(scale or 0, reading.mm_per_pixel or 0, rel_tol=1e-5):
                self.study.reading = replace(reading, mm_per_pixel=scale)

    def set_mask(self, mask: Array) -> None:
        """As an edit, which can be undone."""
        if mask.shape != self.study.shape[2:]:
            sizes = (*mask.shape[::-1], *self.study.shape[:1:-1])
            raise SemiSegError("the mask has {} x {} pixels, but the picture {} x {}".format(*sizes))
        with self.step():
            self.study.set_frame_labels(0, mask[None])
