"""Slicer's Segment Editor, cut down to correcting contours."""

from collections.abc import Callable

import slicer
import vtk

from semiseg.scene.images import Node
from semiseg.scene.observers import Observers
from SemiSegLib.widgets import shortcut

_EFFECTS = ("Paint", "Erase", "Draw", "Scissors")
_BEFORE_THE_EDITOR = 10.0  # an observer's priority


class EmbeddedEditor:
    """Its own undo is off, as each change of frame clears it; the keys for it call `undo` and `redo`."""

    def __init__(
        self, *, undo: Callable[[], None], redo: Callable[[], None], stroke_begins: Callable[[], None], segments: int
    ) -> None:
        self.widget = widget = slicer.qMRMLSegmentEditorWidget()
        self._ensure_node()
        widget.setMRMLScene(slicer.mrmlScene)
        for part in ("segmentationNodeSelector", "sourceVolumeNodeSelector", "maskingSection", "specifyGeometryButton"):
            setattr(widget, f"{part}Visible", False)
        for part in ("show3DButton", "addRemoveSegmentButtons", "switchToSegmentationsButton", "unorderedEffects"):
            setattr(widget, f"{part}Visible", False)
        widget.undoEnabled = widget.autoShowSourceVolumeNode = widget.jumpToSelectedSegmentEnabled = False
        widget.setEffectNameOrder(list(_EFFECTS))
        widget.effectColumnCount = 2
        table = slicer.util.findChild(widget, "SegmentsTableView")
        table.statusColumnVisible = table.headerVisible = False
        slicer.util.findChild(widget, "SegmentsTableResizableFrame").setFixedHeight(25 + 25 * segments)

        self._stroke_begins = stroke_begins
        self._observers = Observers()
        # Slicer crashes if the scene closes under an active tool.
        self._observers.add(slicer.mrmlScene, [slicer.mrmlScene.StartCloseEvent], self.detach)
        keys: dict[str, Callable[[], None]] = {"Ctrl+Z": undo, "Ctrl+Y": redo, "Ctrl+Shift+Z": redo}
        for key, name in {"Esc": "", **{str(number): name for number, name in enumerate(_EFFECTS, 1)}}.items():
            keys[key] = lambda name=name: widget.setActiveEffectByName(name)  # type: ignore[misc]
        self._shortcuts = [shortcut(key, widget, action) for key, action in keys.items()]

    def _ensure_node(self) -> None:
        """A closing scene takes the editor's node with it. A singleton would stay, but without its tools' defaults."""
        node = self.widget.mrmlSegmentEditorNode()
        if node is None or not slicer.mrmlScene.IsNodePresent(node):
            node = slicer.vtkMRMLSegmentEditorNode()
            node.SetSaveWithScene(False)
            self.widget.setMRMLSegmentEditorNode(slicer.mrmlScene.AddNode(node))

    def attach(self, segmentation: Node, volume: Node, segment_id: str, brush_size: float) -> None:
        self.detach()
        self._ensure_node()
        self.widget.setSegmentationNode(segmentation)
        self.widget.setSourceVolumeNode(volume)
        self.widget.setCurrentSegmentID(segment_id)
        paint = self.widget.effectByName("Paint")
        paint.setCommonParameter("BrushDiameterIsRelative", 0)
        paint.setCommonParameter("BrushAbsoluteDiameter", brush_size)
        # By default the scissors cut through every slice of the stack.
        self.widget.effectByName("Scissors").setParameter("SliceCutMode", "Symmetric")
        self.widget.setupViewObservations()
        layouts = slicer.app.layoutManager()
        for name in layouts.sliceViewNames():
            interactor = layouts.sliceWidget(name).sliceView().interactor()
            self._observers.add(interactor, [vtk.vtkCommand.LeftButtonPressEvent], self._pressed, _BEFORE_THE_EDITOR)

    def detach(self) -> None:
        if self.widget.mrmlSegmentEditorNode():
            self.widget.setActiveEffect(None)
            self.widget.removeViewObservations()
            if self.widget.segmentationNode():
                self.widget.setSourceVolumeNode(None)
            self.widget.setSegmentationNode(None)

    def _pressed(self) -> None:
        if self.widget.activeEffect():
            # Painting a hidden segment would open a dialog.
            self.widget.segmentationNode().GetDisplayNode().SetSegmentVisibility(self.widget.currentSegmentID(), True)
            self._stroke_begins()
