"""Writing a study's files from its segments as they are now."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from semiseg.imaging.cases import Case
from semiseg.scene.editor import Editor
from semiseg.worker.messages import Question
from SemiSegLib.widgets import button, menu_button, row

if TYPE_CHECKING:
    from SemiSegLib.panel import Panel


class ExportSection:
    def __init__(
        self, panel: "Panel[Any]", formats: Mapping[str, Sequence[str]], others: dict[str, Callable[[], object]]
    ) -> None:
        """`formats` are the extra formats of each menu entry that writes a whole result."""
        self._panel = panel
        actions: dict[str, Callable[[], object]] = {
            title: lambda names=names: self._choose_folder(names)  # type: ignore[misc]
            for title, names in formats.items()
        }
        self.menu = menu_button("Export", "Write files from the contours as they are now", panel.run, actions | others)
        tip = "Update the batch result that was opened, its metrics and its row in summary.csv"
        self.save = button("Save result", tip, panel.run, self._save)
        self.widget = row(self.menu, self.save)

    def _choose_folder(self, formats: Sequence[str]) -> None:
        editor = self._panel.require_editor()
        if folder := self._panel.ask.folder("Where to put the case's folder"):
            self._panel.when_installed(lambda: self._export(editor, folder, formats))

    def _export(self, editor: Editor, folder: Path, formats: Sequence[str]) -> None:
        panel, origin = self._panel, self._panel.logic.origin(editor.study.node)

        def written(answer: Path | Question) -> None:
            if isinstance(answer, Question):
                origin.case = Case("", panel.ask_for_source(answer))
                try:
                    self._export(editor, folder, formats)
                finally:
                    origin.case = None  # it is the user's guess, and this export alone checks it
            else:
                panel.tell(f"Written to {answer}")

        panel.after(panel.logic.export(editor, folder, formats), written)

    def _save(self) -> None:
        panel = self._panel
        panel.after(
            panel.logic.save_result(panel.require_editor()),
            lambda origin: panel.tell(f"Saved in {origin.result_folder}"),
        )

    def show(self, editor: Editor) -> None:
        logic = self._panel.logic
        self.menu.enabled = not logic.busy and bool(editor.metrics["model"] or editor.metrics["edited"])
        self.save.visible = logic.origin(editor.study.node).result_folder is not None
        self.save.enabled = not logic.busy and editor.changes != logic.origin(editor.study.node).saved_changes
