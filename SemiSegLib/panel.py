"""What both panels are made of. A panel turns clicks into calls of the logic, and shows one study at a time."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, Protocol

import qt
import slicer
import vtk

from semiseg.errors import SemiSegError, explain
from semiseg.scene.images import Node
from semiseg.scene.observers import Observers
from semiseg.worker.messages import Question
from SemiSegLib.dialogs import Dialogs, sentence
from SemiSegLib.edit_section import EditSection
from SemiSegLib.export_section import ExportSection
from SemiSegLib.input_section import InputSection
from SemiSegLib.install_plan import Plan
from SemiSegLib.installer import advice, pending_plan
from SemiSegLib.job import Job
from SemiSegLib.logic import E, Logic
from SemiSegLib.process import connect
from SemiSegLib.recovery_section import RecoverySection
from SemiSegLib.review_section import ReviewSection
from SemiSegLib.settings_section import SettingsSection
from SemiSegLib.training_section import TrainingSection
from SemiSegLib.views import layers_node, show_only, stop_placing
from SemiSegLib.widgets import Widget, column, label, notice, show_text

_FOCUS_CHANGED = "focusChanged(QWidget*,QWidget*)"


class StudySection(Protocol):
    widget: Widget

    def show(self, editor: Any) -> None: ...


class Panel(Generic[E]):
    """A module's panel makes `input`, `edit` and `export`, then calls `assemble`."""

    input: InputSection
    edit: EditSection
    export: ExportSection

    def __init__(self, logic: Logic[E]) -> None:
        self.logic, self.noun, self.ask = logic, logic.workspace.study_type.noun, Dialogs()
        self.chosen: Node = None  # a study's node, or a node that could become a study
        self._entered, self._failure, self._news = False, "", ""
        self._changes_when_told: int | None = None
        self._in_views: Node = None
        self._studies: list[Node] = []
        self._observers = Observers()

    def assemble(self, sections: Sequence[StudySection], notice_text: str) -> None:
        """`sections` show the chosen study, above the editor."""
        self.recovery, self.settings = RecoverySection(self), SettingsSection(self)
        self.review, self.training = ReviewSection(self), TrainingSection(self)
        self.problem, self.news = notice("#ffc9c2"), notice("#d3f2d0")
        self._sections: list[StudySection] = [*sections, self.edit, self.export]
        self._study_parts = column(*(section.widget for section in self._sections))
        above = (self.input.widget, self.problem, self.news, self.recovery.widget, self.review.bar, self._study_parts)
        below = (self.review.widget, self.training.widget, self.settings.widget, label(notice_text, "color: gray"))
        self.widget = column(*above, *below)
        self.widget.setMinimumWidth(self.widget.fontMetrics().height() * 32)  # or a tool's options shift the views
        self.logic.listeners.append(self.show)
        connect(slicer.app, _FOCUS_CHANGED, self._refuse_stray_focus)

    def _refuse_stray_focus(self, before: Widget, now: Widget) -> None:
        """Qt passes the focus on from a button that is disabled or hidden. A field would take the tools' keys."""
        pushed = before and not (before.enabled and before.visible)
        if pushed and isinstance(now, qt.QLineEdit) and self.widget.isAncestorOf(now):
            now.clearFocus()

    def show_study(self, editor: E) -> None:
        """Lay out the views for a study, and aim them at it."""
        raise NotImplementedError

    def volume_for(self, node: Node) -> Node:
        """What stands in the views for one of the logic's `source_nodes`."""
        return node

    def frames_to_approve(self, editor: E, earlier: Sequence[int]) -> list[int]:
        """With those that were approved `earlier`. Raises if the user has yet to look at one of them."""
        return [0]

    @property
    def editor(self) -> E | None:
        return self._editor_of(self.chosen)

    def _editor_of(self, node: Node) -> E | None:
        return next((editor for editor in self.logic.workspace.editors if editor.study.node is node), None)

    def require_editor(self) -> E:
        if self.editor is None:
            raise SemiSegError(f"no {self.noun} is open")
        return self.editor

    def enter(self) -> None:
        self._entered, self._in_views = True, None
        slicer.util.setDataProbeVisible(False)  # the editor needs its room
        self.logic.update()
        self._warm_up()
        self.review.refresh()

    def exit(self) -> None:
        self.logic.update()
        self._entered = self.logic.workspace.borders = False
        slicer.util.setDataProbeVisible(True)
        self.edit.tools.detach()
        stop_placing()

    def close(self) -> None:
        self._entered = False
        self.edit.tools.detach()
        self.training.close()
        slicer.app.disconnect(_FOCUS_CHANGED, self._refuse_stray_focus)
        if self.show in self.logic.listeners:
            self.logic.listeners.remove(self.show)

    def run(self, action: Callable[[], object]) -> None:
        """Every click goes through here."""
        self._failure = self._news = ""
        self._try(action)

    def _try(self, action: Callable[[], object]) -> None:
        try:
            action()
        except Exception as error:
            self._failure = explain(error)
            if not isinstance(error, SemiSegError | OSError | MemoryError):
                raise  # a fault of ours also belongs in Slicer's log
        finally:
            self.logic.update()

    def tell(self, news: str) -> None:
        """It stays until the next click or edit, which "Saved" would no longer cover."""
        self._news, self._changes_when_told = news, self.editor.changes if self.editor else None

    def after(self, job: Job, action: Callable[[Any], object] = lambda _: None) -> None:
        """Show the job's failure, or give its result to `action`."""

        def changed() -> None:
            if job.cause:
                self._failure = job.cause
                self.show()
            elif not job.running and not job.cancelled:
                self._try(lambda: action(job.result))

        job.listeners.append(changed)
        changed()

    def choose(self, node: Node) -> None:
        if node is not self.chosen:
            self._news = ""  # it was about another patient
        self.chosen, self.input.replace_edits.checked = node, False

    def remove(self, editor: E) -> None:
        """Take a study out of the scene, if it is still there."""
        if editor in self.logic.workspace.editors:
            self.edit.tools.detach()
            self.logic.workspace.remove(editor)

    def segment(self, *, replace_edits: bool = False) -> None:
        editor = self.editor or self.logic.add_from_node(self.chosen)
        self.choose(editor.study.node)
        self.segment_study(editor, replace_edits=replace_edits)

    def segment_study(self, editor: E, *, replace_edits: bool = False) -> None:
        first = not editor.metrics["model"]
        if len(editor.edited_frames) == editor.study.shape[0] and not replace_edits:
            raise SemiSegError("your edits are kept, so there is nothing to draw; tick Replace my edits too")

        def done(_: E) -> None:
            if first and editor is self.editor:
                self.reset_views()

        self.when_installed(lambda: self.after(self.logic.segment(editor, replace_edits=replace_edits), done))

    def open_result(self, folder: Path, moved_to: Path | None = None) -> None:
        def opened(answer: E | Question) -> None:
            if isinstance(answer, Question):
                self.open_result(folder, self.ask_for_source(answer))

        self.when_installed(lambda: self.after(self.logic.open_result(folder, moved_to), opened))

    def ask_for_source(self, question: Question) -> Path:
        if self.ask.confirm(f"{question.text}. Show where the source is?") and (
            path := self.ask.folder(f"The folder that holds the {self.noun}")
        ):
            return path
        raise SemiSegError(question.text)

    def cancel(self) -> None:
        self.logic.cancel()
        self._warm_up()

    def stop_playback(self) -> None:
        if self.editor:
            self.editor.stop_playback()

    def install(self, plan: Plan, then: Callable[[], None]) -> None:
        question = (
            f"SemiSeg will download and install {', '.join(plan.packages)} into Slicer. This is needed once, can take "
            "several minutes and up to 6 GB, and replaces nothing that came with Slicer. Go on?"
        )
        if not self.ask.confirm(question):
            raise SemiSegError(f"nothing was installed. {advice(plan)}")
        # Warming up proves the new torch, and its GPU, with a forward pass.
        self.after(self.logic.install(plan), lambda _: self.after(self.logic.warm_up(as_job=True), lambda _: then()))

    def when_installed(self, action: Callable[[], None]) -> None:
        if plan := pending_plan(self.logic.task):
            self.install(plan, action)
        else:
            action()

    def _warm_up(self) -> None:
        with suppress(SemiSegError):  # whatever fails here fails again at the first click, which then says why
            if not self.logic.busy and not pending_plan(self.logic.task):
                self.logic.warm_up()

    def reset_views(self) -> None:
        self._in_views = None

    def _volume_of(self, choice: Node) -> Node:
        if editor := self._editor_of(choice):
            return editor.study.volume
        return None if choice is None or choice in self.logic.workspace.problems else self.volume_for(choice)

    def _arrange_views(self, choices: list[Node]) -> None:
        """The images, contours and numbers on screen are always one patient's, whatever else is loaded."""
        self._observers.add(layers_node(), [vtk.vtkCommand.ModifiedEvent], self.logic.wake)
        background = layers_node().GetNodeReference("backgroundVolume")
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
            if editor:
                self.show_study(editor)
            else:
                show_only(None, self._volume_of(self.chosen))

    def show(self) -> None:
        if not self._entered or slicer.mrmlScene.IsBatchProcessing():
            return
        self.logic.workspace.borders = True
        self._arrange_views(self.input.choices())
        editor = self.editor
        problems = (self._failure, self.logic.workspace.problems.get(self.chosen), self.logic.recovery_problem)
        show_text(self.problem, "\n".join(sentence(text) for text in problems if text))
        if editor and editor.changes != self._changes_when_told:
            self._news = ""
        show_text(self.news, self._news)
        self._study_parts.visible = editor is not None
        for section in (self.input, self.recovery, self.review, self.training, self.settings):
            section.show()
        for part in self._sections if editor else ():
            part.show(editor)
        if not editor:
            self.edit.tools.detach()
