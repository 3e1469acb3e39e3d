"""The device, the model and the worker's Python."""

from functools import cache
from typing import TYPE_CHECKING, Any

import ctk
import qt

from SemiSegLib.install_plan import cuda_build, installed_versions, plan_cuda_swap
from SemiSegLib.interpreter import named_python
from SemiSegLib.process import connect
from SemiSegLib.settings import set_setting, setting
from SemiSegLib.widgets import Widget, button, chooser, column, form, label, section, show_text

if TYPE_CHECKING:
    from SemiSegLib.panel import Panel

_gpu_build = cache(cuda_build)


class SettingsSection:
    def __init__(self, panel: "Panel[Any]") -> None:
        self._panel = panel
        self.device = chooser()
        self.device.addItems(list(dict.fromkeys(["auto", "cpu", "cuda", "mps", setting("device")])))
        self.device.currentText = setting("device")
        self.device.toolTip = "Only auto falls back to another device"
        connect(self.device, "currentTextChanged(QString)", lambda name: self._change("device", name))
        self._model_setting = f"{panel.logic.task}_model"
        self.model = self._path(self._model_setting, ctk.ctkPathLineEdit.Dirs, "The bundled model")
        fields = {
            "Device": self.device,
            "Model": self.model,
            "Python": self._path("python", ctk.ctkPathLineEdit.Files, "Slicer's own"),
        }
        self.in_use = label(style="color: gray")
        self.use_gpu = button(
            "Use the NVIDIA GPU", "Replace the CPU-only torch with a CUDA build", panel.run, self._swap
        )
        self._form = section("Settings", form(fields))
        self.widget = column(self.in_use, self.use_gpu, self._form)

    def _path(self, name: str, kind: int, placeholder: str) -> Widget:
        field = ctk.ctkPathLineEdit()
        field.filters, field.showHistoryButton, field.currentPath = kind, False, setting(name)
        field.sizeAdjustPolicy = ctk.ctkPathLineEdit.AdjustToMinimumContentsLength
        field.findChild(qt.QLineEdit).placeholderText = placeholder
        connect(field, "currentPathChanged(QString)", lambda path: self._change(name, path))
        return field

    def _change(self, name: str, value: str) -> None:
        set_setting(name, value)
        self._panel.logic.worker.device = ""
        if name == "python":
            self._panel.logic.worker.stop()
            self._panel.logic.cuda_build = None
        self.show()

    def _swap(self) -> None:
        if build := _gpu_build():
            self._panel.install(plan_cuda_swap(installed_versions(), build), then=lambda: None)

    def show(self) -> None:
        logic, editor = self._panel.logic, self._panel.editor
        lines = {"Device": logic.worker.device, "Model": editor and editor.metrics["model"]}
        for field, value in ((self.model, "currentPath"), (self.device, "currentText")):  # set elsewhere too
            wanted = logic.model.model if field is self.model else logic.model.device
            if getattr(field, value) != wanted:
                field.blockSignals(True)
                setattr(field, value, wanted)
                field.blockSignals(False)
        show_text(self.in_use, "\n".join(f"{name}: {value}" for name, value in lines.items() if value))
        self.use_gpu.visible = logic.cuda_build is False and not named_python() and bool(_gpu_build())
        self.use_gpu.enabled = self._form.enabled = not logic.busy
