"""Stepping through a folder of pictures."""

from pathlib import Path
from typing import TYPE_CHECKING

from semiseg.imaging.photo_cases import PhotoCase, find_photos
from semiseg.scene.lesion.editor import LesionEditor
from SemiSegLib.widgets import button, label, row, shortcut

if TYPE_CHECKING:
    from SAUFSkinLib.panel import LesionPanel


class FolderSection:
    """A picture that was edited or calibrated stays in the scene when the user moves on; the others make way."""

    def __init__(self, panel: "LesionPanel") -> None:
        self._panel, run = panel, panel.run
        self._cases: list[PhotoCase] = []
        self._index = 0
        self._passing: LesionEditor | None = None  # the one that stepping opened last
        self.previous = button("Previous image", "Page Up", run, lambda: self._go_to(self._index - 1))
        self.next = button("Next image", "Page Down", run, lambda: self._go_to(self._index + 1))
        self.place = label()
        self.widget = row(self.previous, self.place, self.next)
        self._keys = [
            shortcut("PgUp", self.widget, self.previous.click),
            shortcut("PgDown", self.widget, self.next.click),
        ]

    def open(self, folder: Path | None) -> None:
        if folder:
            self._cases = find_photos(folder)
            self._panel.when_installed(lambda: self._go_to(0))

    def _go_to(self, index: int) -> None:
        panel, logic, case = self._panel, self._panel.logic, self._cases[index]
        self._index = index  # even if it cannot be read, so that one bad file does not end the walk
        logic.update()
        known = [editor for editor in logic.workspace.editors if logic.origin(editor.study.node).case == case]
        if known:
            panel.choose(known[-1].study.node)
        else:
            panel.after(logic.open_image(case), self._opened)

    def _opened(self, editor: LesionEditor) -> None:
        before, self._passing = self._passing, editor
        workspace = self._panel.logic.workspace
        workspace.update()
        if before and before in workspace.editors and before.untouched:
            self._panel.remove(before)
        self._panel.segment_study(editor)

    def show(self) -> None:
        logic, editor = self._panel.logic, self._panel.editor
        case = editor and logic.origin(editor.study.node).case
        self.widget.visible = len(self._cases) > 1
        self.previous.enabled = not logic.busy and self._index > 0
        self.next.enabled = not logic.busy and self._index < len(self._cases) - 1
        shown = self._cases and case == self._cases[self._index]
        self.place.text = f"{self._index + 1} of {len(self._cases)}{'' if shown else ' (not shown)'}"
