"""Small Qt parts that the panels share."""

from collections.abc import Callable
from typing import Any

import ctk
import qt
import slicer

from SemiSegLib.process import connect

Widget = Any  # PythonQt's classes carry no type information
Run = Callable[[Callable[[], object]], None]  # calls an action, and shows its failure to the user


def confirm(question: str) -> bool:
    """Under --testing nobody is there to ask, and the answer is no."""
    return not slicer.app.testingEnabled() and bool(slicer.util.confirmYesNoDisplay(question, "SemiSeg"))


def label(text: str = "", style: str = "") -> Widget:
    """Plain text, whatever a file or a segment is called."""
    widget = qt.QLabel()
    widget.textFormat, widget.wordWrap, widget.styleSheet, widget.text = qt.Qt.PlainText, True, style, text
    widget.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
    widget.setMinimumWidth(1)  # a long path must not widen the panel
    return widget


def notice(colour: str) -> Widget:
    """A label that stands out in both of Slicer's themes."""
    widget = label(style=f"color: black; background: {colour}; border-radius: 3px; padding: 5px")
    widget.hide()
    return widget


def show_text(widget: Widget, text: str) -> None:
    widget.text, widget.visible = text, bool(text)


def button(text: str, tip: str, run: Run, action: Callable[[], object]) -> Widget:
    widget = qt.QPushButton(text)
    widget.toolTip = tip
    connect(widget, "clicked()", lambda: run(action))
    return widget


def menu_button(text: str, tip: str, run: Run, actions: dict[str, Callable[[], object]]) -> Widget:
    widget = qt.QPushButton(text)
    widget.toolTip = tip
    widget.setMenu(qt.QMenu(widget))
    for title, action in actions.items():
        connect(widget.menu().addAction(title), "triggered()", lambda action=action: run(action))
    return widget


class _Chooser(qt.QComboBox):
    def wheelEvent(self, event: Any) -> None:
        event.ignore()  # scrolling the panel must not change the patient or the device


def chooser() -> Widget:
    return _Chooser()


def row(*widgets: Widget) -> Widget:
    return _box(qt.QHBoxLayout, widgets)


def column(*widgets: Widget) -> Widget:
    return _box(qt.QVBoxLayout, widgets)


def _box(kind: Any, widgets: tuple[Widget, ...]) -> Widget:
    box = qt.QWidget()
    layout = kind(box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return box


def form(title: str, fields: dict[str, Widget], *, collapsed: bool = False) -> Widget:
    section = ctk.ctkCollapsibleButton()
    layout = qt.QFormLayout(section)
    for name, widget in fields.items():
        layout.addRow(name, widget)
    section.text, section.collapsed = title, collapsed
    return section


def timer(milliseconds: int, action: Callable[[], object]) -> Widget:
    """Fires once after each `start()`."""
    result = qt.QTimer()
    result.setSingleShot(True)
    result.setInterval(milliseconds)
    connect(result, "timeout()", action)
    return result
