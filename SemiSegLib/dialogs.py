"""What a panel asks its user."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import qt
import slicer

from SemiSegLib.process import connect
from SemiSegLib.widgets import Widget, label


class Dialogs:
    """A test or a script can put its own answers in a panel's place for this."""

    def confirm(self, question: str) -> bool:
        return _ask(question, None, qt.QDialogButtonBox.Yes | qt.QDialogButtonBox.No)

    def choose(self, question: str, options: Sequence[str]) -> int | None:
        field = qt.QListWidget()
        field.addItems(list(options))
        return int(field.currentRow) if _ask(question, field) and field.selectedItems() else None

    def text(self, question: str) -> str | None:
        field = qt.QLineEdit()
        return (field.text.strip() or None) if _ask(question, field) else None

    def folder(self, title: str) -> Path | None:
        return _path(qt.QFileDialog.getExistingDirectory, title)

    def file(self, title: str, kinds: str) -> Path | None:
        return _path(qt.QFileDialog.getOpenFileName, title, "", f"{kinds};;All files (*)")

    def new_file(self, title: str, name: str, kinds: str) -> Path | None:
        return _path(qt.QFileDialog.getSaveFileName, title, name, kinds)


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _path(dialog: Any, *arguments: str) -> Path | None:
    name = dialog(slicer.util.mainWindow(), *arguments)
    return Path(name) if name else None


def _ask(question: str, field: Widget, answers: int = qt.QDialogButtonBox.Ok | qt.QDialogButtonBox.Cancel) -> bool:
    dialog, buttons = qt.QDialog(slicer.util.mainWindow()), qt.QDialogButtonBox()
    dialog.windowTitle, dialog.minimumWidth, buttons.standardButtons = "SemiSeg", 480, answers
    connect(buttons, "accepted()", dialog.accept)
    connect(buttons, "rejected()", dialog.reject)
    layout = qt.QVBoxLayout(dialog)
    for widget in (label(sentence(question)), field, buttons):
        if widget is not None:
            layout.addWidget(widget)
    if isinstance(field, qt.QListWidget):  # its first row looks chosen when it only has the focus
        ok = buttons.button(qt.QDialogButtonBox.Ok)
        ok.enabled = False
        connect(field, "itemSelectionChanged()", lambda: ok.setEnabled(bool(field.selectedItems())))
        connect(field, "itemDoubleClicked(QListWidgetItem*)", lambda _: ok.click())
    if field is None:
        buttons.button(qt.QDialogButtonBox.No).setFocus()  # a stray Enter must not delete anything
    accepted = dialog.exec_() == qt.QDialog.Accepted
    dialog.deleteLater()  # the caller reads the field first
    return bool(accepted)
