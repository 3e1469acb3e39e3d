"""Declares the SAUFSkin module to Slicer."""

import sys
from pathlib import Path
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

_HERE = Path(__file__).resolve().parent
if not (_HERE / "SemiSegLib").is_dir():  # a checkout: the shared packages lie one folder up
    sys.path.append(str(_HERE.parent))

from SemiSegLib.module_widget import ModuleWidget  # noqa: E402
from SemiSegLib.views import register_layouts  # noqa: E402

_HELP = """<p>Outlines and measures skin lesions in dermoscopy, and polyps in endoscopy.</p>
<ol><li><b>Open</b> an image or a folder of them, or choose an image that is in the scene.</li>
<li>Choose the model, and press <b>Segment</b>.</li>
<li>Correct the outline. The numbers follow each stroke.</li>
<li>For millimetres, <b>draw a line</b> along a known length, such as a ruler in the picture.</li>
<li>Keep your work with <b>Export</b> or <b>File &gt; Save Data</b>.</li></ol>
<p>Keys: 1 paint, 2 erase, 3 draw, 4 scissors, Esc no tool, Ctrl+Z undo, Ctrl+Y redo, Page Up and Page Down for the
folder's other images.</p>"""
_THANKS = """The network is SAUF-Net, on a DINOv2 encoder. The skin model learned from ISIC 2016 (Gutman et al., 2016),
and the polyp model from Kvasir-SEG (Jha et al., MMM 2020), which is for research and education only."""


class SAUFSkin(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "SAUFSkin"
        parent.categories = ["Segmentation"]
        parent.dependencies = ["Markups", "Segmentations", "Terminologies", "Tables"]
        parent.contributors = ["The SemiSeg contributors"]
        parent.helpText, parent.acknowledgementText = _HELP, _THANKS
        slicer.app.connect("startupCompleted()", _start)


def _start() -> None:
    """From here on, a scene's measurements follow its edits in whichever module they are made."""
    from SAUFSkinLib.layout import LAYOUTS
    from SAUFSkinLib.logic import SAUFSkinLogic

    SAUFSkinLogic.shared()
    if slicer.util.mainWindow():
        register_layouts(LAYOUTS)  # before any scene that was saved in one is opened


class SAUFSkinWidget(ModuleWidget):
    def make_panel(self) -> Any:
        from SAUFSkinLib.logic import SAUFSkinLogic
        from SAUFSkinLib.panel import LesionPanel

        return LesionPanel(SAUFSkinLogic.shared())
