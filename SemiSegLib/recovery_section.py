"""Offering back the edits that were never saved."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from SemiSegLib.widgets import button, column, notice, row, show_text

if TYPE_CHECKING:
    from SemiSegLib.panel import Panel


class RecoverySection:
    def __init__(self, panel: "Panel[Any]") -> None:
        self._panel = panel
        self._path: Path | None = None
        self.text = notice("#cfe6ff")
        self.restore = button("Restore the edits", "This can be undone", panel.run, self._restore)
        self.discard = button("Discard them", "Delete the recovery file", panel.run, self._discard)
        self.widget = column(self.text, row(self.restore, self.discard))

    def _restore(self) -> None:
        if self._path:
            self._panel.logic.workspace.recover(self._panel.require_editor(), self._path)

    def _discard(self) -> None:
        if (path := self._path) and self._panel.ask.confirm("Delete these unsaved edits for good?"):
            path.unlink(missing_ok=True)

    def show(self) -> None:
        editor, noun = self._panel.editor, self._panel.noun
        self._path = next(iter(self._panel.logic.workspace.recoverable(editor)), None)
        self.widget.visible, self.restore.visible = self._path is not None, editor is not None
        if self._path:
            when = time.strftime("%d %B at %H:%M", time.localtime(self._path.stat().st_mtime))
            closed = f"Edits of {when} were never saved. Open the same {noun} or scene to get them back."
            show_text(self.text, f"This {noun} has edits of {when} that were never saved." if editor else closed)
