"""The bull's-eye plots of the wall."""

import qt

from semiseg.report.bullseye import PLOTS, bullseye, bullseye_caption
from semiseg.scene.editor import Editor
from SemiSegLib.process import connect
from SemiSegLib.widgets import chooser, column, label, section


class WallSection:
    def __init__(self) -> None:
        self._editor: Editor | None = None
        self._drawn = ""
        self.kind, self.picture, self.caption = chooser(), qt.QLabel(), label(style="color: gray")
        self.kind.addItems([title for title, *_ in PLOTS.values()])
        self.picture.alignment, self.picture.styleSheet = qt.Qt.AlignCenter, "background: white"
        self.widget = section("Wall thickness", column(self.kind, self.picture, self.caption))
        connect(self.kind, "activated(int)", lambda _: self._draw())
        connect(self.widget, "contentsCollapsed(bool)", lambda _: self._draw())

    def show(self, editor: Editor) -> None:
        self._editor, self.widget.visible = editor, bool(editor.metrics["model"] or editor.metrics["edited"])
        self._draw()

    def _draw(self) -> None:
        if self._editor and not self.widget.collapsed:
            drawing = bullseye(self._editor.metrics, list(PLOTS)[self.kind.currentIndex])
            if drawing != self._drawn:
                pixmap, self._drawn = qt.QPixmap(), drawing
                pixmap.loadFromData(qt.QByteArray(drawing.encode()), "SVG")
                self.picture.setPixmap(pixmap)
                self.caption.text = bullseye_caption(self._editor.metrics)
