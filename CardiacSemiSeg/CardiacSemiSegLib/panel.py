"""The panel: it turns clicks into calls of the logic, and shows one study at a time."""

from collections.abc import Callable

import slicer

from CardiacSemiSegLib.edit_section import EditSection
from CardiacSemiSegLib.input_section import InputSection
from CardiacSemiSegLib.layout import aim_views, show_only
from CardiacSemiSegLib.logic import CardiacSemiSegLogic
from CardiacSemiSegLib.recovery_section import RecoverySection
from CardiacSemiSegLib.result_section import ResultSection
from CardiacSemiSegLib.settings_section import SettingsSection
from semiseg.cardiac.measure import NOTICE
from semiseg.errors import SemiSegError, explain
from semiseg.scene.editor import Editor
from semiseg.scene.images import Node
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
        self._in_views: object = None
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
        self._when_installed(lambda: self._after(self.logic.open_cine(path), self._present))

    def add_phantom(self) -> None:
        self._after(self.logic.add_phantom(), self._present)

    def segment(self, *, replace_edits: bool = False) -> None:
        editor = self.editor or self.logic.add_from_node(self.chosen)
        self.choose(editor.study.node)
        first = not editor.metrics["model"]

        def done(_: Editor) -> None:
            if first and editor is self.editor:
                self._in_views = None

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
        self._after(self.logic.install(plan), lambda _: self._after(self.logic.warm_up(), lambda _: then()))

    def _when_installed(self, action: Callable[[], None]) -> None:
        if plan := pending_plan():
            self.install(plan, action)
        else:
            action()

    def _warm_up(self) -> None:
        if not self.logic.busy and not self.logic.worker.pid and not pending_plan():
            self.logic.warm_up()  # if it fails, so will Segment, which then says why

    def _present(self, editor: Editor) -> None:
        self.choose(editor.study.node)

    def _after(self, job: Job, action: Callable[[Editor], None]) -> None:
        def changed() -> None:
            if job.cause:
                self._failure = job.cause
                self.show()
            elif not job.running and not job.cancelled:
                self.run(lambda: action(job.result))

        job.listeners.append(changed)
        changed()

    def show(self) -> None:
        if not self._entered or slicer.mrmlScene.IsBatchProcessing():
            return
        self.logic.workspace.borders = True
        choices = self.input.choices()
        if self.chosen not in choices:
            visible = [
                e.study.node for e in self.logic.workspace.editors if e.study.segmentation.GetDisplayVisibility()
            ]
            self.choose(next(iter(visible + choices), None))
        editor = self.editor
        if self._in_views is not (editor or self.chosen):
            self._in_views = editor or self.chosen
            show_only(editor.study if editor else None, None if editor else shown_volume(self.chosen))
            if editor:
                aim_views(editor.study)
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
