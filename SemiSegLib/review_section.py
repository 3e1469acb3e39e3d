"""The annotator's loop: the next case, its approval, and the dataset that they come from and go to."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from semiseg.errors import SemiSegError
from semiseg.models.card import BUNDLED
from semiseg.scene.editor import Editor
from semiseg.scene.hidden_text import add_box, boxes_of
from semiseg.worker.messages import Question
from semiseg_training import calls
from semiseg_training.calls import Desk, Filed, Filing
from SemiSegLib.installer import pending_plan
from SemiSegLib.key_loan import KeyLoan
from SemiSegLib.process import connect
from SemiSegLib.settings import set_setting, setting
from SemiSegLib.views import start_placing
from SemiSegLib.widgets import button, column, label, menu_button, row, section, shortcut, text_field
from SemiSegLib.worker import Call

if TYPE_CHECKING:
    from SemiSegLib.panel import Panel

_LEAVE = "This case has edits that you have not approved. Leave it?"
_KEYS = {"approve": "Ctrl+Return", "next": "Ctrl+Right", "skip": "Ctrl+Shift+Right"}


class ReviewSection:
    """`bar` has the buttons of each case, and shows once there is a dataset; `widget` has the rest."""

    def __init__(self, panel: "Panel[Any]") -> None:
        self._panel, self._logic, run = panel, panel.logic, panel.run
        self._setting = f"{panel.logic.task}_dataset"
        self.next = button("Next", f"Open the case most worth your time ({_KEYS['next']})", run, self._next)
        tip = f"Put these contours into the dataset as correct ({_KEYS['approve']})"
        self.approve = button("Approve", tip, run, self._approve)
        self.skip = button("Skip", f"Send this case to the end of your queue ({_KEYS['skip']})", run, self._next)
        actions: dict[str, Callable[[], object]] = {
            "Mask burnt-in text": self._mask_text,
            "Add without labels": self._add_unlabelled,
            "Reject": self._reject,
            "Purge": self._purge,
        }
        self.case_menu = menu_button("This case", "What else the dataset can do with it", run, actions)
        self.bar = row(self.next, self.approve, self.skip, self.case_menu)
        self._shortcuts = [shortcut(key, self.bar, getattr(self, name).click) for name, key in _KEYS.items()]
        self._shortcuts.append(shortcut("Ctrl+Enter", self.bar, self.approve.click))  # the keypad's
        self._loan = KeyLoan(self.bar, _KEYS.values())

        actions = {
            "Create a dataset...": self._create,
            "Use an existing dataset...": self._use,
            "Add a folder of images...": self._add_images,
            "Rank the queue": self.rank,
            "Reopen a case...": self._reopen,
        }
        self.dataset_menu = menu_button("Dataset", "A folder of images and approved labels", run, actions)
        self.annotator = text_field(setting("annotator"))
        self.annotator.placeholderText = "Your name (else your login's)"
        self.annotator.toolTip = "Recorded with each approval"
        connect(self.annotator, "textEdited(QString)", lambda name: set_setting("annotator", name))
        self.status = label("Corrections that you approve go into a dataset, from which a model learns.")
        self.widget = section("Dataset", column(row(self.dataset_menu, self.annotator), self.status))

    @property
    def desk(self) -> Desk:
        if not setting(self._setting):
            raise SemiSegError("create a dataset first, or choose an existing one")
        return Desk(Path(setting(self._setting)), self._logic.task, setting("annotator"))

    def _filed(self, editor: Editor | None) -> Filed | None:
        """Its place in the dataset that is in use."""
        filed = editor and self._logic.origin(editor.study.node).filed
        return filed if filed and filed.folder == Path(setting(self._setting)) else None

    def refresh(self) -> None:
        def changed() -> None:
            if job.cause or job.result:
                self.status.text = f"{desk.folder}\n{job.cause or job.result}"

        with suppress(SemiSegError):
            if not pending_plan(self._logic.task):
                desk = self.desk
                job = self._logic.submit_quietly("Counting", partial(calls.status, desk=desk), lambda text: text)
                job.listeners.append(changed)

    def _call(self, title: str, call: Call, then: Callable[[Any], object]) -> None:
        def done(answer: Any) -> None:
            then(answer)
            self.refresh()

        self._panel.when_installed(lambda: self._panel.after(self._logic.submit(title, call, cancellable=False), done))

    def _create(self) -> None:
        if folder := self._panel.ask.folder("An empty folder for the dataset"):
            model = self._logic.model.model
            bundled = model if model in BUNDLED[self._logic.task] else None
            self._adopt(folder, partial(calls.create, bundled_model=bundled))

    def _use(self) -> None:
        if folder := self._panel.ask.folder("The dataset's folder"):
            self._adopt(folder, calls.status)

    def _adopt(self, folder: Path, call: Callable[..., Any]) -> None:
        desk = Desk(folder, self._logic.task, setting("annotator"))
        self._call("Opening the dataset", partial(call, desk=desk), lambda _: set_setting(self._setting, str(folder)))

    def _add_images(self) -> None:
        dataset, ask = self.desk.folder, self._panel.ask
        if folder := ask.folder("The folder of images to add"):
            ways = {
                "The files say so, as DICOM does": [],
                "Each image is of another patient": ["--patient-per-case"],
                "All are of one patient": ["--patient"],
            }
            way = ask.choose("A patient must not be both trained and validated on. Whose are the images?", list(ways))
            options = list(ways.values())[way or 0]
            if options == ["--patient"]:
                options = [f"--patient={patient}"] if (patient := ask.text("The patient's ID:")) else []
            if way is not None and (options or not way):
                self._panel.training.run(
                    "Adding images", ["dataset", "add", str(dataset), str(folder), *options], self.rank
                )

    def rank(self) -> None:
        arguments = ["dataset", "rank", str(self.desk.folder), *self._panel.training.model_options()]
        self._panel.training.run("Ranking", arguments)

    def _unsubmitted(self, editor: Editor) -> bool:
        worked = editor.metrics["edited"] or editor.can_undo
        return bool(worked) and editor.changes != self._logic.origin(editor.study.node).filed_changes

    def _leaving(self, then: Callable[[], None]) -> None:
        """Asks first if the dataset's case has unsubmitted edits, and blanks the text that was masked in it."""
        self._logic.update()
        editor = self._panel.editor
        if not (editor and (filed := self._filed(editor))):
            then()
        elif not self._unsubmitted(editor) or self._panel.ask.confirm(_LEAVE):
            if boxes := boxes_of(editor.study):
                self._call(
                    "Masking", partial(calls.hide, desk=self.desk, case=filed.case, boxes=boxes), lambda _: then()
                )
            else:
                then()

    def _open(self, call: Call) -> None:
        """The dataset's other cases make way. One with unsubmitted edits stays, and serves if it comes up again."""

        def opened(editor: Editor) -> None:
            self.refresh()
            ours, shown = self._filed(editor), editor
            for other in self._logic.workspace.editors:
                if other is not editor and ours and (theirs := self._filed(other)):
                    if not self._unsubmitted(other):
                        self._panel.remove(other)
                    elif theirs.case == ours.case:
                        shown = other
            if shown is not editor:
                self._panel.remove(editor)
                self._logic.update()
                self._panel.choose(shown.study.node)
            elif not (editor.metrics["model"] or editor.metrics["edited"]):
                self._panel.segment_study(editor)

        self._panel.when_installed(lambda: self._panel.after(self._logic.open("Opening", call), opened))

    def _next(self) -> None:
        """A case that is left unapproved counts as skipped, or it would come up again."""
        filed = self._filed(self._panel.editor)
        skip = filed.case if filed and filed.open else None
        self._leaving(lambda: self._open(partial(calls.open_next, desk=self.desk, skip=skip)))

    def _reopen(self) -> None:
        def listed(cases: dict[str, str]) -> None:
            if not cases:
                raise SemiSegError("no case has been approved or rejected yet")
            question = "Its labels do not train until you approve them again. Which case?"
            if (index := self._panel.ask.choose(question, list(cases.values()))) is not None:
                self._leaving(lambda: self._open(partial(calls.reopen, desk=self.desk, case=list(cases)[index])))

        self._call("Reading the dataset", partial(calls.closed_cases, desk=self.desk), listed)

    def _case(self) -> tuple[Editor, str]:
        editor = self._panel.require_editor()
        if not (filed := self._filed(editor)):
            raise SemiSegError(f"this {self._panel.noun} did not come from the dataset")
        return editor, filed.case

    def _reject(self) -> None:
        """Unsubmitted edits stay in the recovery file."""
        editor, case = self._case()
        call = partial(calls.reject, desk=self.desk, case=case)
        if self._panel.ask.confirm("Keep this case out of the queue and of training?"):
            self._leaving(lambda: self._call("Rejecting", call, lambda _: self._panel.remove(editor)))

    def _purge(self) -> None:
        editor, case = self._case()

        def purged(_: None) -> None:
            self._logic.workspace.kept(editor, editor.changes)  # its recovery file goes too
            self._panel.remove(editor)

        if self._panel.ask.confirm("Delete this case, its revisions and your edits for good?"):
            self._call("Purging", partial(calls.purge, desk=self.desk, case=case), purged)

    def _mask_text(self) -> None:
        self._panel.edit.tools.widget.setActiveEffect(None)
        start_placing(add_box(self._panel.require_editor().study))
        self._panel.tell("Click two corners around the text. It is blanked in the dataset once you approve or go on.")

    def _filing(self, editor: Editor, image: Any, **labels: Any) -> Filing:
        study = editor.study
        return Filing(image=image, origin=self._logic.origin(study.node), hide=boxes_of(study), **labels)

    def _add_unlabelled(self) -> None:
        editor = self._panel.require_editor()
        self._file(editor, self._filing(editor, editor.study.image()), editor.changes)

    def _approve(self) -> None:
        self._logic.update()
        editor = self._panel.require_editor()
        result, filed = editor.study.result(), self._filed(editor)
        frames = self._panel.frames_to_approve(editor, filed.approved_frames if filed else ())
        image, drawn = editor.study.image_of(result), editor.study.drawn()
        filing = self._filing(editor, image, result=result, drawn=drawn, approved_frames=frames)
        self._file(editor, filing, editor.changes)

    def _file(self, editor: Editor, filing: Filing, changes: int) -> None:
        """`changes` is the editor's count when `filing` was made: the user can edit on meanwhile."""
        panel = self._panel

        def answered(answer: Filed | Question) -> None:
            if isinstance(answer, Question):
                self._file(editor, self._settled(filing, answer), changes)
                return
            filing.origin.filed = answer
            if filing.result:
                filing.origin.filed_changes = changes
                self._logic.workspace.kept(editor, changes)
            frames = ", ".join(map(str, filing.approved_frames))
            what = "Approved" + f" frame{'s' * (',' in frames)} {frames}" * (editor.study.shape[0] > 1)
            panel.tell(f"{what if frames else 'Stored'} as case {answer.case}.")

        self._call("Storing", partial(calls.file, desk=self.desk, filing=filing), answered)

    def _settled(self, filing: Filing, question: Question) -> Filing:
        ask = self._panel.ask
        if question.kind == "patient":
            filing.origin.patient = ask.text(f"{question.text}. Type the patient's ID; only a pseudonym is stored.")
            if filing.origin.patient:
                return filing
        elif question.kind == "doubtful" and ask.confirm(f"{question.text}. Is that right?"):
            return replace(filing, confirmed=True)
        elif question.kind == "conflict" and ask.confirm(f"{question.text}. Make yours the newest revision?"):
            return replace(filing, based_on=question.detail)
        raise SemiSegError(f"not approved: {question.text}" if filing.result else question.text)

    def show(self) -> None:
        editor, idle = self._panel.editor, not self._logic.busy
        filed = self._filed(editor)
        self.bar.visible = bool(setting(self._setting))
        self.next.enabled = self.dataset_menu.enabled = idle
        self.case_menu.enabled = idle and editor is not None
        self.skip.enabled = idle and bool(filed and filed.open)
        self.approve.enabled = idle and bool(editor and (editor.metrics["model"] or editor.metrics["edited"]))
