"""The panel for cines."""

from collections.abc import Callable, Sequence
from pathlib import Path

from CardiacSemiSegLib.layout import show_study
from CardiacSemiSegLib.logic import CardiacSemiSegLogic
from CardiacSemiSegLib.result_section import ResultSection
from CardiacSemiSegLib.wall_section import WallSection
from semiseg.cardiac.labels import STRUCTURES
from semiseg.cardiac.measure import NOTICE
from semiseg.errors import SemiSegError
from semiseg.imaging.cases import Case
from semiseg.scene.cardiac.editor import CardiacEditor
from semiseg.scene.cardiac.sources import shown_volume
from semiseg.scene.cardiac.views import shown_slice
from semiseg.scene.images import Node
from semiseg.structure import Structure
from SemiSegLib.edit_section import EditSection
from SemiSegLib.export_section import ExportSection
from SemiSegLib.input_section import InputSection
from SemiSegLib.panel import Panel
from SemiSegLib.views import slice_node
from SemiSegLib.widgets import button

_FILES = "Cines (*.nii *.nii.gz *.nrrd *.nhdr *.mha *.mhd *.zip)"
_EXPORTS = {
    "Report, metrics and labels...": ["seg-nrrd"],
    "The same, with DICOM SEG and a measurement report...": ["seg-nrrd", "dicom"],
}


class CardiacPanel(Panel[CardiacEditor]):
    logic: CardiacSemiSegLogic

    def __init__(self, logic: CardiacSemiSegLogic) -> None:
        super().__init__(logic)
        run = self.run
        sources: dict[str, Callable[[], object]] = {
            "DICOM or ACDC folder...": lambda: self.open_cine(self.ask.folder("Open the folder of one study")),
            "NIfTI, NRRD, MetaImage or zip file...": lambda: self.open_cine(self.ask.file("Open cine", _FILES)),
        }
        self.phantom = button(
            "Try the phantom", "A synthetic beating heart", run, lambda: self.after(logic.add_phantom())
        )
        self.input = InputSection(self, sources, self.phantom)
        tip = "Remove {} from the slice that is shown, in this frame"
        self.clear_one = button("Clear segment", tip.format("the selected structure"), run, self._clear_selected)
        self.clear_all = button("Clear slice", tip.format("all three structures"), run, lambda: self._clear(STRUCTURES))
        overlay = "Show where the model is unsure"
        self.edit = EditSection(self, self.clear_one, self.clear_all, overlay=overlay, segments=len(STRUCTURES))
        self.export, self.result, self.wall = ExportSection(self, _EXPORTS, {}), ResultSection(self), WallSection()
        self.assemble([self.result, self.wall], NOTICE)

    def open_cine(self, source: Path | Case | None, series: Sequence[int] = ()) -> None:
        """Where several studies or series fit, the user chooses."""

        def read() -> None:
            assert source
            job = self.logic.open_cine(source, series)

            def choose() -> None:
                index = self.ask.choose("Several fit. Which is the short-axis cine?", [c.text for c in job.choices])
                if index is None:
                    raise SemiSegError(job.cause)
                self.open_cine(job.choices[index].case, job.choices[index].series)

            self.after(job)
            job.listeners.append(lambda: self.run(choose) if job.choices else None)

        if source:
            self.when_installed(read)

    def show_study(self, editor: CardiacEditor) -> None:
        show_study(editor.study)

    def volume_for(self, node: Node) -> Node:
        return shown_volume(node)

    def frames_to_approve(self, editor: CardiacEditor, earlier: Sequence[int]) -> list[int]:
        frames = sorted({*editor.frames_to_approve(), *earlier})
        if unseen := [frame for frame in frames if frame not in editor.seen_frames]:
            editor.stop_playback()
            editor.study.go_to(unseen[0])
            raise SemiSegError(f"frame {unseen[0]} would be approved too; check its slices, then press Approve again")
        return frames

    def _clear_selected(self) -> None:
        selected = [item for item in STRUCTURES if item.key == self.edit.tools.widget.currentSegmentID()]
        if not selected:
            raise SemiSegError("select one of the three structures first")
        self._clear(selected)

    def _clear(self, structures: Sequence[Structure]) -> None:
        editor = self.require_editor()
        editor.stop_playback()
        editor.clear_slice(shown_slice(slice_node(), editor.study), structures)
