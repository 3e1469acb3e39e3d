"""Declares the CardiacSemiSeg module to Slicer."""

import sys
from pathlib import Path
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget

_HERE = Path(__file__).resolve().parent
if not (_HERE / "SemiSegLib").is_dir():  # a checkout: the shared packages lie one folder up
    sys.path.append(str(_HERE.parent))

import SemiSegLib  # noqa: E402, F401
from CardiacSemiSegLib.logic import CardiacSemiSegLogic  # noqa: E402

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
        parent.dependencies = ["Segmentations", "Sequences", "Terminologies", "Plots", "Tables"]
        parent.contributors = ["The SemiSeg contributors"]
        parent.helpText, parent.acknowledgementText = _HELP, _THANKS
        slicer.app.connect("startupCompleted()", _start)


def _start() -> None:
    """From here on, a scene's metrics follow its edits in whichever module they are made."""
    CardiacSemiSegLogic.shared()
    if slicer.util.mainWindow():
        from CardiacSemiSegLib.layout import register_layout

        register_layout()  # before any scene that was saved in it is opened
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
    slicer.util.getModuleWidget("CardiacSemiSeg").panel.input.phantom.click()


class CardiacSemiSegWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from CardiacSemiSegLib.panel import Panel

        super().setup()
        self.logic = CardiacSemiSegLogic.shared()
        self.panel = Panel(self.logic)
        self.layout.addWidget(self.panel.widget)
        self.layout.addStretch(1)

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.close()
