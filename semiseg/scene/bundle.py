"""Scenes outside the desktop, and scene files (.mrb)."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer

from semiseg.cardiac.result import CardiacResult
from semiseg.errors import SemiSegError
from semiseg.lesion.result import LesionResult
from semiseg.scene.cardiac.study import CardiacStudy
from semiseg.scene.cardiac.views import show_short_axis
from semiseg.scene.lesion.study import LesionStudy
from semiseg.scene.lesion.views import show_upright
from semiseg.scene.study import Study, study_nodes

_VIEWS: dict[type[Study], Callable[[Any, Any], None]] = {CardiacStudy: show_short_axis, LesionStudy: show_upright}


class StandaloneScene:
    """A scene with the logics that the desktop would provide. They work only while this object lives."""

    def __init__(self) -> None:
        self.scene = slicer.vtkMRMLScene()
        cache, manager = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
        self._scratch = tempfile.TemporaryDirectory(prefix="semiseg-")  # Slicer unpacks scene files here
        cache.SetRemoteCacheDirectory(self._scratch.name)
        manager.SetCacheManager(cache)
        self.scene.SetCacheManager(cache)
        self.scene.SetDataIOManager(manager)
        self.application = slicer.vtkSlicerApplicationLogic()
        self.application.SetMRMLScene(self.scene)
        self._logics = [
            slicer.vtkSlicerSequencesLogic(),
            slicer.vtkSlicerSegmentationsModuleLogic(),
            slicer.vtkSlicerMarkupsLogic(),
        ]
        for logic in self._logics:
            logic.SetMRMLApplicationLogic(self.application)
            logic.SetMRMLScene(self.scene)

    def save(self, path: Path) -> None:
        messages = slicer.vtkMRMLMessageCollection()
        self.scene.SetURL(str(path.absolute()))  # as the desktop does
        if not self.scene.WriteToMRB(str(path.absolute()), None, messages):
            raise SemiSegError(
                f"{path.name} could not be written: {' '.join(messages.GetAllMessagesAsString().split())}"
            )

    def open(self, path: Path) -> list[Study]:
        messages = slicer.vtkMRMLMessageCollection()
        if not self.scene.ReadFromMRB(str(path.absolute()), True, messages):
            raise SemiSegError(f"{path} could not be opened: {' '.join(messages.GetAllMessagesAsString().split())}")
        return [kind(node) for kind in _VIEWS for node in study_nodes(self.scene, kind.task)]


def write_scene(result: CardiacResult | LesionResult, path: Path) -> None:
    standalone = StandaloneScene()
    kind: type[Study] = CardiacStudy if isinstance(result, CardiacResult) else LesionStudy
    study = kind.create(standalone.scene, kind.image_of(result))
    study.take_result(result)
    study.refresh()
    # Slicer's red view, so that the scene opens on the result even without the extension.
    view, layers = slicer.vtkMRMLSliceNode(), slicer.vtkMRMLSliceCompositeNode()
    for node in (view, layers):
        node.SetLayoutName("Red")
        standalone.scene.AddNode(node)
    view.SetName("Red")
    view.SetLayoutLabel("R")
    view.SetLayoutColor(view.GetRedColor())
    layers.SetBackgroundVolumeID(study.volume.GetID())
    _VIEWS[kind](view, study)
    standalone.save(path)
