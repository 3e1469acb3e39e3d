"""Keys that a panel shares with Slicer's toolbars."""

from collections.abc import Iterable
from typing import Any

import qt
import slicer

from SemiSegLib.widgets import Widget


class KeyLoan(qt.QObject):
    """Qt drops a key that two things have. So Slicer's toolbars give ours up while the widget that this watches shows.

    They have Ctrl+Right for the next module, and Ctrl+Shift+Right for a sequence's next frame.
    """

    def __init__(self, widget: Widget, keys: Iterable[str]) -> None:
        super().__init__(widget)
        self._keys = set(keys)
        self._taken: list[tuple[Any, str, str]] = []  # the owner, its property, and the key
        widget.installEventFilter(self)

    def eventFilter(self, _: Widget, event: Any) -> bool:
        if event.type() == qt.QEvent.Show:
            window = slicer.util.mainWindow()
            rivals = [(action, "shortcut") for action in window.findChildren("QAction")]
            rivals += [(key, "key") for bar in window.findChildren("QToolBar") for key in bar.findChildren("QShortcut")]
            for owner, name in rivals:
                if (key := getattr(owner, name).toString()) in self._keys:
                    self._taken.append((owner, name, key))
                    setattr(owner, name, qt.QKeySequence())
        elif event.type() == qt.QEvent.Hide:
            while self._taken:
                owner, name, key = self._taken.pop()
                setattr(owner, name, qt.QKeySequence(key))
        return False
