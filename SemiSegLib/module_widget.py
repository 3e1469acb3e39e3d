"""Where Slicer's module widget meets a panel."""

from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget


class ModuleWidget(ScriptedLoadableModuleWidget):
    def make_panel(self) -> Any:
        raise NotImplementedError

    def setup(self) -> None:
        super().setup()
        self.panel = self.make_panel()
        self.logic = self.panel.logic
        self.layout.addWidget(self.panel.widget)
        self.layout.addStretch(1)

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.close()
