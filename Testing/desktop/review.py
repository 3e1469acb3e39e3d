"""The annotator's loop in the real application, in both modules."""

import csv
import json
import os

import numpy as np
import qt
import slicer
from PIL import Image

from desktop.drawn import drawn_cine, drawn_lesion
from SemiSegLib.dialogs import Dialogs


def revisions(dataset):
    return [json.loads(path.read_text()) for path in sorted(dataset.glob("cases/*/revisions/*/revision.json"))]


def start_dataset(app):
    app.panel.review.widget.collapsed = False
    app.answer(app.folder / "dataset")
    app.pick(app.panel.review.dataset_menu, "Create a dataset...")
    app.finish()
    return app.folder / "dataset"


def approve(app, *answers):
    """A cine's phases must each have been shown."""
    for go_to in getattr(app.panel.result, "go_to", {}).values():
        app.click(go_to)
    app.answer(*answers)
    app.click(app.panel.review.approve)
    app.finish()
    assert app.panel.news.text.startswith("Approved"), app.panel.problem.text


def loop(app, name):
    """From a folder of images to segmenting with a model that learnt from their corrections."""
    panel, review, training, dataset = app.panel, app.panel.review, app.panel.training, start_dataset(app)
    review.annotator.insert("A. Reader")
    app.answer(app.folder / "in", 1)
    app.pick(review.dataset_menu, "Add a folder of images...")
    app.finish()
    assert not panel.problem.visible, panel.problem.text
    app.until(lambda: "4 open" in review.status.text and "Not ranked" not in review.status.text)

    app.click(review.next)
    app.finish()
    skipped, bundled = panel.input.chooser.currentText, app.editor.metrics["model"]
    app.click(panel.edit.overlay)
    if name == "cardiac":
        app.key(qt.Qt.Key_U)
        scores = app.logic.origin(app.editor.study.node).filed.slice_scores
        assert scores[app.editor.study.frame, app.slice] == scores[app.editor.frames_to_approve()].max()
    assert app.view.mrmlSliceCompositeNode().GetForegroundVolumeID()
    app.picture(f"{name}-review")
    app.click(panel.edit.overlay)
    app.click(review.skip)
    app.finish()
    assert panel.input.chooser.currentText != skipped and panel.input.chooser.count == 1
    for number in range(3):
        app.stroke("Paint")
        editor = app.editor
        app.key(qt.Qt.Key_Right, qt.Qt.ControlModifier)  # asks, and is declined
        assert app.editor is editor and not app.logic.busy and "not approved" in panel.ask.asked[-1][0]
        approve(app)
        assert len(revisions(dataset)) == number + 1
        app.click(review.next)
        app.finish()
    assert panel.input.chooser.currentText.split("(")[0] == skipped.split("(")[0], panel.problem.text
    assert not app.logic.workspace.recoverable()
    assert all(
        r["annotator"] == "A. Reader" and r["model"] == bundled and any(r["changed_px"]) for r in revisions(dataset)
    )

    training.widget.findChild("ctkCollapsibleButton").collapsed = False
    app.type(training.minutes, "0.3")
    app.click(training.train)
    app.until(lambda: training.watch.progress().step or not training.busy)
    app.click(training.stop)
    app.finish()
    app.click(training.resume)
    app.finish()
    panel.widget.window().findChild("qSlicerModulePanel").findChild("QScrollArea").ensureWidgetVisible(training.adopt)
    app.picture(f"{name}-retrained")
    assert "Too few to tell" in training.comparison.text, (panel.problem.text, training.job.printed)
    assert training.curves.visible
    app.segment()
    assert app.editor.metrics["model"] == bundled
    app.click(training.adopt)
    app.segment()
    assert app.editor.metrics["model"].startswith(training.watch.output.name)
    app.click(training.back)
    app.segment()
    assert app.editor.metrics["model"] == bundled


def test_the_loop_with_cines(app):
    for seed in range(4):
        drawn_cine(app.folder / "in" / f"{seed}.nii.gz", seed)
    loop(app, "cardiac")


def test_the_loop_with_photographs(app):
    app.use("SAUFSkin")
    for seed in range(4):
        drawn_lesion(app.folder / "in" / f"{seed}.png", 4 * seed)
    loop(app, "lesion")


def test_only_frames_that_were_shown_are_approved_and_a_patient_is_asked_for(app):
    dataset = start_dataset(app)
    app.phantom()
    app.click(app.panel.review.approve)
    es = app.editor.metrics["es_frame"]
    assert app.editor.study.frame == es and f"Frame {es} would be approved too" in app.panel.problem.text
    app.click(app.panel.review.approve)
    app.finish()
    assert "does not say whose" in app.panel.problem.text and not revisions(dataset), app.panel.problem.text
    approve(app, "Maria Planted")
    (revision,) = revisions(dataset)
    assert (revision["approved_frames"], revision["changed_px"]) == ([0, es], [0, 0])
    assert not any(b"Planted" in path.read_bytes() for path in dataset.rglob("*") if path.is_file())


def test_text_is_masked_and_a_case_is_reopened_rejected_and_purged(app):
    app.use("SAUFSkin")
    review, dataset = app.panel.review, start_dataset(app)
    app.open(drawn_lesion(app.folder / "a.png"))
    app.segment()
    app.pick(review.case_menu, "Mask burnt-in text")
    app.place((280, 230), (380, 280))
    app.picture("lesion-masked")
    approve(app, "7")
    stored = np.array(Image.open(next(dataset.glob("cases/*/image.png"))))
    assert not stored[231:280, 281:380].any() and stored[:225].any(2).all()
    area_px = app.editor.metrics["area_px"]
    app.answer(0)
    app.pick(review.dataset_menu, "Reopen a case...")
    app.finish()
    assert app.editor.metrics["area_px"] == area_px and revisions(dataset)[-1]["state"] == "open"
    app.stroke("Paint")
    edited = app.editor
    app.pick(review.case_menu, "Mask burnt-in text")
    app.place((20, 230), (120, 280))
    app.answer(True)
    app.click(review.skip)  # the only case, so it comes up again
    app.finish()
    assert app.logic.workspace.editors == [edited] == [app.editor]
    assert not np.array(Image.open(next(dataset.glob("cases/*/image.png"))))[231:280, 21:120].any()
    app.answer(True, True)
    app.pick(review.case_menu, "Reject")
    app.finish()
    assert app.logic.workspace.recoverable()
    assert revisions(dataset)[-1]["state"] == "rejected" and app.editor is None
    app.answer(0)
    app.pick(review.dataset_menu, "Reopen a case...")
    app.finish()
    app.answer(True)
    app.pick(review.case_menu, "Purge")
    app.finish()
    assert not list(dataset.glob("cases/c*"))


def test_a_batch_result_is_opened_corrected_and_saved_with_its_summary_row(app):
    for module, task, source, key in (
        ("CardiacSemiSeg", "cardiac", drawn_cine(app.folder / "one.nii.gz", 0), "lv_edv_ml"),
        ("SAUFSkin", "lesion", drawn_lesion(app.folder / "one.png"), "area_px"),
    ):
        app.use(module)
        output = app.folder / task
        assert app.command(task, source, "--output", output).returncode == 0
        app.answer(output / "one")
        app.pick(app.panel.input.open, "Result of a batch run...")
        app.finish()
        before = app.editor.metrics
        assert before == json.loads((output / "one" / "metrics.json").read_text()), app.panel.problem.text
        app.stroke("Paint")
        app.click(app.panel.export.save)
        app.finish()
        edited = app.editor.metrics
        (row,) = csv.DictReader((output / "summary.csv").read_text(encoding="utf-8-sig").splitlines())
        assert float(row[key]) == edited[key] > before[key] and not app.panel.export.save.enabled
        app.answer(output / "one")
        app.pick(app.panel.input.open, "Result of a batch run...")
        app.finish()
        assert app.editor.metrics == edited and app.editor.edited_frames == [0]


def test_the_review_keys_work_beside_slicers_own_and_after_typing_a_name(app):
    def slicers_keys():
        window = slicer.util.mainWindow()
        keys = [action.shortcut for action in window.findChildren("QAction")]
        keys += [item.key for item in slicer.modules.sequences.toolBar().findChildren("QShortcut")]
        return {key.toString() for key in keys} & {"Ctrl+Right", "Ctrl+Shift+Right"}

    start_dataset(app)
    app.use("SAUFSkin")
    assert len(slicers_keys()) == 2
    app.use("CardiacSemiSeg")
    app.phantom(frames=3)
    review, clicked = app.panel.review, []
    slicer.modules.sequences.setToolBarVisible(True)
    slicer.app.setActiveWindow(slicer.util.mainWindow())
    review.annotator.setFocus()
    assert review.annotator.hasFocus()
    app.type(review.annotator, "Ann")
    assert not review.annotator.hasFocus() and not slicers_keys()
    for item in review.bar.findChildren("QShortcut"):
        item.connect("activated()", lambda item=item: clicked.append(item.key.toString()))
    for _ in range(2):  # Qt gives a shared key to its owners in turn
        app.key(qt.Qt.Key_Right, qt.Qt.ControlModifier | qt.Qt.ShiftModifier)
    assert clicked == ["Ctrl+Shift+Right"] * 2
    app.key(qt.Qt.Key_Enter, qt.Qt.ControlModifier | qt.Qt.KeypadModifier)
    assert "press Approve again" in app.panel.problem.text
    slicer.modules.sequences.setToolBarVisible(False)


def test_the_dialogs_show_plain_text_and_give_back_the_answers(app):
    def answering(button, fill=lambda dialog: None):
        def answer():
            dialog = slicer.app.activeModalWidget()
            fill(dialog)
            if picture := os.environ.get("SEMISEG_SCREENSHOTS"):
                dialog.grab().save(f"{picture}/dialog-{button}.png")
            dialog.findChild("QDialogButtonBox").button(getattr(qt.QDialogButtonBox, button)).click()

        qt.QTimer.singleShot(200, answer)
        return Dialogs()

    assert answering("Yes").confirm("<b>sure</b>?") and not answering("No").confirm("sure?")
    assert answering("Ok", lambda dialog: dialog.findChild("QLineEdit").insert(" 17 ")).text("whose?") == "17"
    offered = []

    def look(dialog):
        offered.append(dialog.findChild("QDialogButtonBox").button(qt.QDialogButtonBox.Ok).enabled)

    assert answering("Cancel", look).choose("which?", ["a", "b"]) is None and offered == [False]
    assert answering("Ok", lambda dialog: dialog.findChild("QListWidget").setCurrentRow(1)).choose("?", ["a", "b"]) == 1
    assert answering("Cancel").folder("where?") is None
    assert answering("Cancel").file("which?", "PNG (*.png)") is None
    assert answering("Save").new_file("where?", str(app.folder / "a.png"), "PNG (*.png)") == app.folder / "a.png"
