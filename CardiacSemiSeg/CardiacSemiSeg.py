"""Declares the CardiacSemiSeg module to Slicer."""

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

_HELP = """<p>Segments the left and right ventricle and the myocardium in a short-axis cine MRI, and measures
volumes, ejection fractions and mass.</p>
<ol><li><b>Open</b> a cine file or a DICOM folder, or choose a cine that is in the scene.</li>
<li>Press <b>Segment</b>.</li>
<li>Check the contours at <b>ED</b> and <b>ES</b>, the basal slices above all, and correct them. The numbers follow
each stroke.</li>
<li>Keep your work with <b>File &gt; Save Data</b>.</li></ol>
<p>Keys: 1 paint, 2 erase, 3 draw, 4 scissors, Esc no tool, Ctrl+Z undo, Ctrl+Y redo.</p>"""
_THANKS = """The network is SAS-SemiUNet++. The bundled model learned from ACDC (Bernard et al., IEEE TMI 37(11), 2018)
and the Sunnybrook Cardiac Data (Radau et al., MIDAS Journal, 2009), and is for non-commercial use (CC BY-NC-SA 4.0)."""


class CardiacSemiSeg(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "CardiacSemiSeg"
        parent.categories = ["Cardiac"]
        parent.dependencies = ["Markups", "Segmentations", "Sequences", "Terminologies", "Plots", "Tables"]
        parent.contributors = ["The SemiSeg contributors"]
        parent.helpText, parent.acknowledgementText = _HELP, _THANKS
        slicer.app.connect("startupCompleted()", _start)


def _start() -> None:
    """From here on, a scene's metrics follow its edits in whichever module they are made."""
    from CardiacSemiSegLib.layout import LAYOUTS
    from CardiacSemiSegLib.logic import CardiacSemiSegLogic

    CardiacSemiSegLogic.shared()
    if slicer.util.mainWindow():
        register_layouts(LAYOUTS)  # before any scene that was saved in one is opened
    if hasattr(slicer.modules, "sampledata"):
        from SampleData import SampleDataLogic

        SampleDataLogic.registerCustomSampleDataSource(
            category="SemiSeg",
            sampleName="SyntheticHeartPhantom",
            uris="",
            thumbnailFileName=str(_HERE / "Resources" / "Icons" / "CardiacSemiSeg.png"),
            customDownloader=_show_phantom,
        )


def _show_phantom(_: object) -> None:
    slicer.util.selectModule("CardiacSemiSeg")
    slicer.util.getModuleWidget("CardiacSemiSeg").panel.phantom.click()


class CardiacSemiSegWidget(ModuleWidget):
    def make_panel(self) -> Any:
        from CardiacSemiSegLib.logic import CardiacSemiSegLogic
        from CardiacSemiSegLib.panel import CardiacPanel

        return CardiacPanel(CardiacSemiSegLogic.shared())
