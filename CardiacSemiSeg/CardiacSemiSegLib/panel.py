"""The panel: it turns clicks into calls of the logic, and shows one study at a time."""

from collections.abc import Callable
from contextlib import suppress

import slicer
import vtk

from CardiacSemiSegLib.edit_section import EditSection
from CardiacSemiSegLib.input_section import InputSection
from CardiacSemiSegLib.layout import aim_views, background_node, show_only
from CardiacSemiSegLib.logic import CardiacSemiSegLogic
from CardiacSemiSegLib.recovery_section import RecoverySection
from CardiacSemiSegLib.result_section import ResultSection
from CardiacSemiSegLib.settings_section import SettingsSection
from semiseg.cardiac.measure import NOTICE
from semiseg.errors import SemiSegError, explain
from semiseg.scene.editor import Editor
from semiseg.scene.images import Node
from semiseg.scene.observers import Observers
from semiseg.scene.sources import shown_volume
from SemiSegLib.install_plan import Plan
from SemiSegLib.installer import advice, pending_plan
from SemiSegLib.job import Job
from SemiSegLib.widgets import column, confirm, label, notice, show_text


class Panel:
    def __init__(self, logic: CardiacSemiSegLogic) -> None:
        self.logic = logic
        self.chosen: Node = None  # a study's node, or a node that could become a study
        self._entered, self._failure = False, ""
        self._in_views: Node = None
        self._studies: list[Node] = []
        self._observers = Observers()
        self.confirm: Callable[[str], bool] = confirm
        self.input, self.recovery = InputSection(self), RecoverySection(self)
        self.result, self.edit, self.settings = ResultSection(self), EditSection(self), SettingsSection(self)
        self.problem = notice("#ffc9c2")
        self._study_parts = column(self.result.widget, self.edit.widget)
        parts = (self.input.widget, self.problem, self.recovery.widget, self._study_parts, self.settings.widget)
        self.widget = column(*parts, label(NOTICE, "color: gray"))
        self.widget.setMinimumWidth(
            self.widget.fontMetrics().height() * 32
        )  # or a tool's options would shift the views
        logic.listeners.append(self.show)

    @property
    def editor(self) -> Editor | None:
        return next((editor for editor in self.logic.workspace.editors if editor.study.node is self.chosen), None)

    def require_editor(self) -> Editor:
        if self.editor is None:
            raise SemiSegError("open a cine first")
        return self.editor

    def enter(self) -> None:
        self._entered, self._in_views = True, None
        slicer.util.setDataProbeVisible(False)  # the editor needs its room
        self.logic.update()
        self._warm_up()

    def exit(self) -> None:
        self.logic.update()
        self._entered = self.logic.workspace.borders = False
        slicer.util.setDataProbeVisible(True)
        self.edit.tools.detach()

    def close(self) -> None:
        self._entered = False
        self.edit.tools.detach()
        if self.show in self.logic.listeners:
            self.logic.listeners.remove(self.show)

    def run(self, action: Callable[[], object]) -> None:
        """Every click goes through here."""
        self._failure = ""
        try:
            action()
        except Exception as error:
            self._failure = explain(error)
            if not isinstance(error, SemiSegError | OSError | MemoryError):
                raise  # a fault of ours also belongs in Slicer's log
        finally:
            self.logic.update()

    def choose(self, node: Node) -> None:
        self.chosen, self.input.replace_edits.checked = node, False

    def open_cine(self, path: str) -> None:
        self._when_installed(lambda: self._after(self.logic.open_cine(path)))

    def add_phantom(self) -> None:
        self._after(self.logic.add_phantom())

    def segment(self, *, replace_edits: bool = False) -> None:
        editor = self.editor or self.logic.add_from_node(self.chosen)
        self.choose(editor.study.node)
        first = not editor.metrics["model"]

        def done(_: Editor) -> None:
            if first and editor is self.editor:
                self.reset_views()

        self._when_installed(lambda: self._after(self.logic.segment(editor, replace_edits=replace_edits), done))

    def cancel(self) -> None:
        self.logic.cancel()
        self._warm_up()

    def stop_playback(self) -> None:
        if self.editor:
            self.editor.study.part("browser").SetPlaybackActive(False)

    def install(self, plan: Plan, then: Callable[[], None]) -> None:
        question = (
            f"SemiSeg will download and install {', '.join(plan.packages)} into Slicer. This is needed once, can take "
            "several minutes and up to 6 GB, and replaces nothing that came with Slicer. Go on?"
        )
        if not self.confirm(question):
            raise SemiSegError(f"nothing was installed. {advice(plan)}")
        # Warming up proves the new torch, and its GPU, with a forward pass.
        self._after(self.logic.install(plan), lambda _: self._after(self.logic.warm_up(as_job=True), lambda _: then()))

    def _when_installed(self, action: Callable[[], None]) -> None:
        if plan := pending_plan():
            self.install(plan, action)
        else:
            action()

    def _warm_up(self) -> None:
        with suppress(SemiSegError):  # whatever fails here fails again at the first click, which then says why
            if not self.logic.busy and not self.logic.worker.running and not pending_plan():
                self.logic.warm_up()

    def _after(self, job: Job, action: Callable[[Editor], None] = lambda _: None) -> None:
        def changed() -> None:
            if job.cause:
                self._failure = job.cause
                self.show()
            elif not job.running and not job.cancelled:
                self.run(lambda: action(job.result))

        job.listeners.append(changed)
        changed()

    def reset_views(self) -> None:
        self._in_views = None

    def _volume_of(self, choice: Node) -> Node:
        editor = next((editor for editor in self.logic.workspace.editors if editor.study.node is choice), None)
        return editor.study.volume if editor else shown_volume(choice)

    def _arrange_views(self, choices: list[Node]) -> None:
        """The images, contours and numbers on screen are always one patient's, whatever else is loaded."""
        self._observers.add(background_node(), [vtk.vtkCommand.ModifiedEvent], self.logic.wake)
        background = background_node().GetNodeReference("backgroundVolume")
        studies = [editor.study.node for editor in self.logic.workspace.editors]
        shown = [choice for choice in choices if background and self._volume_of(choice) is background]
        if arrived := [node for node in studies if node not in self._studies]:
            self.choose(next((node for node in shown if node in arrived), arrived[-1]))
            self.reset_views()
        elif self.chosen not in choices:
            self.choose(next(iter(shown + choices), None))
        elif self._in_views is self.chosen and background is not self._volume_of(self.chosen):
            self.choose(next(iter(shown), self.chosen))  # Slicer has put another volume under the contours
            self.reset_views()
        self._studies = studies
        if self.chosen is not None and self._in_views is not self.chosen:
            self._in_views, editor = self.chosen, self.editor
            show_only(editor.study if editor else None, self._volume_of(self.chosen))
            if editor:
                aim_views(editor.study)

    def show(self) -> None:
        if not self._entered or slicer.mrmlScene.IsBatchProcessing():
            return
        self.logic.workspace.borders = True
        self._arrange_views(self.input.choices())
        editor = self.editor
        problems = (self._failure, self.logic.workspace.problems.get(self.chosen), self.logic.recovery_problem)
        show_text(self.problem, "\n".join(text[0].upper() + text[1:] for text in problems if text))
        self._study_parts.visible = editor is not None
        for section in (self.input, self.recovery, self.settings):
            section.show()
        if editor:
            self.result.show(editor)
            self.edit.show(editor)
        else:
            self.edit.tools.detach()
