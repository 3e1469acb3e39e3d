"""Small Qt parts that the panels share."""

from collections.abc import Callable
from typing import Any

import ctk
import qt

from semiseg.errors import SemiSegError
from SemiSegLib.process import connect

Widget = Any  # PythonQt's classes carry no type information
Run = Callable[[Callable[[], object]], None]  # calls an action, and shows its failure to the user


def label(text: str = "", style: str = "") -> Widget:
    """Plain text, whatever a file or a segment is called."""
    widget = qt.QLabel()
    widget.textFormat, widget.wordWrap, widget.styleSheet, widget.text = qt.Qt.PlainText, True, style, text
    widget.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
    widget.setMinimumWidth(1)  # a long path must not widen the panel
    return widget


def caption(text: str) -> Widget:
    """Names the field beside it."""
    return qt.QLabel(text)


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


def form(fields: dict[str, Widget]) -> Widget:
    box = qt.QWidget()
    layout = qt.QFormLayout(box)
    layout.setContentsMargins(0, 0, 0, 0)
    for name, widget in fields.items():
        layout.addRow(name, widget)
    return box


def section(title: str, content: Widget) -> Widget:
    """It starts folded."""
    box = ctk.ctkCollapsibleButton()
    qt.QVBoxLayout(box).addWidget(content)
    box.text, box.collapsed = title, True
    box.setSizePolicy(qt.QSizePolicy.Preferred, qt.QSizePolicy.Fixed)  # or a full panel squeezes its content
    return box


def shortcut(key: str, owner: Widget, action: Callable[[], object]) -> Widget:
    """It works only while `owner` shows."""
    result = qt.QShortcut(qt.QKeySequence(key), owner)
    result.autoRepeat = key.endswith(("Z", "Y"))  # a key held down must not approve case after case
    connect(result, "activated()", action)
    return result


def text_field(text: str = "") -> Widget:
    """Enter gives the keys back, or the next one meant for a tool would be added to the text."""
    field = qt.QLineEdit(text)
    connect(field, "returnPressed()", field.clearFocus)
    return field


def number_field(run: Run, name: str, take: Callable[[float | None], object]) -> Widget:
    """Empty is unknown. A spin box would change under the mouse wheel."""
    field = text_field()
    field.placeholderText = "unknown"

    def entered() -> None:
        text, field.modified = field.text, False
        try:
            value = float(text.replace(",", ".")) if text.strip() else None
        except ValueError:
            raise SemiSegError(f"{name} takes a number, not {text!r}") from None
        take(value)

    connect(field, "editingFinished()", lambda: run(entered) if field.modified else None)
    return field


def show_number(field: Widget, value: float | None, *, same_study: bool) -> None:
    """What is being typed stays, but never passes to another study."""
    if not (same_study and field.modified):
        field.text = "" if value is None else f"{value:g}"


def timer(milliseconds: int, action: Callable[[], object]) -> Widget:
    """Fires once after each `start()`."""
    result = qt.QTimer()
    result.setSingleShot(True)
    result.setInterval(milliseconds)
    connect(result, "timeout()", action)
    return result
