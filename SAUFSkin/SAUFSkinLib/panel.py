"""The panel for photographs."""

from collections.abc import Callable
from pathlib import Path

from SAUFSkinLib.folder_section import FolderSection
from SAUFSkinLib.layout import show_study
from SAUFSkinLib.logic import SAUFSkinLogic
from SAUFSkinLib.result_section import ResultSection
from semiseg.imaging.photo import SUFFIXES
from semiseg.notice import NOTICE
from semiseg.scene.lesion.editor import LesionEditor
from SemiSegLib.edit_section import EditSection
from SemiSegLib.export_section import ExportSection
from SemiSegLib.input_section import InputSection
from SemiSegLib.panel import Panel
from SemiSegLib.process import connect
from SemiSegLib.settings import set_setting
from SemiSegLib.widgets import button, chooser

_PICTURES = f"Pictures ({' '.join(f'*{suffix} *{suffix.upper()}' for suffix in SUFFIXES)})"
_MODELS = {"skin": "Skin lesions (dermoscopy)", "polyp": "Polyps (endoscopy)"}


class LesionPanel(Panel[LesionEditor]):
    logic: SAUFSkinLogic

    def __init__(self, logic: SAUFSkinLogic) -> None:
        super().__init__(logic)
        sources: dict[str, Callable[[], object]] = {
            "Picture...": lambda: self.open_image(self.ask.file("Open image", _PICTURES)),
            "Folder of pictures...": lambda: self.folder.open(self.ask.folder("Open a folder of pictures")),
        }
        self.model = chooser()
        self.model.addItems(list(_MODELS.values()))
        self.model.toolTip, self.model.placeholderText = "The model to segment with", "Your own model"
        connect(self.model, "activated(int)", lambda index: self.run(lambda: self._use_model(index)))
        self.input, self.folder = InputSection(self, sources, self.model), FolderSection(self)
        self.input.widget.layout().insertWidget(2, self.folder.widget)
        self.import_mask = button("Load mask", "Replace the outline with a PNG mask's", self.run, self._import_mask)
        overlay = "Show the reliability map (yellow is unreliable)"
        self.edit, self.result = EditSection(self, self.import_mask, overlay=overlay, segments=1), ResultSection(self)
        self.export = ExportSection(
            self, {"Report, metrics and mask...": ["seg-nrrd"]}, {"PNG mask...": self._export_mask}
        )
        self.assemble([self.result], NOTICE)

    def open_image(self, path: Path | None) -> None:
        if path:
            self.when_installed(lambda: self.after(self.logic.open_image(path)))

    def show_study(self, editor: LesionEditor) -> None:
        show_study(editor.study)

    def _use_model(self, index: int) -> None:
        set_setting("lesion_model", list(_MODELS)[index])

    def _import_mask(self) -> None:
        editor = self.require_editor()
        if path := self.ask.file("Load a mask", _PICTURES):
            self.logic.import_mask(editor, path)

    def _export_mask(self) -> None:
        editor = self.require_editor()
        origin = self.logic.origin(editor.study.node)
        name = f"{origin.case.path.with_suffix('') if origin.case else editor.study.node.GetName()}_mask.png"
        if path := self.ask.new_file("Save the mask", name, "PNG (*.png)"):
            self.logic.export_mask(editor, path)
            self.tell(f"Written to {path}")

    def show(self) -> None:
        super().show()
        model = self.logic.model.model or "skin"
        self.model.currentIndex = list(_MODELS).index(model) if model in _MODELS else -1
        self.folder.show()
