"""CardiacSemiSeg in the real application. Each test gets a `Driver` and an empty scene."""

import json
import os
import re
import signal
import sys
from dataclasses import replace

import numpy as np
import qt
import slicer

from desktop.driver import ROOT
from packaged import lay_out
from semiseg.faults import warning_codes
from semiseg.imaging.cine import Subject
from semiseg.scene.snapshot import SURFACE


def test_a_real_study_is_opened_segmented_played_corrected_saved_and_reopened(app):
    panel, source = app.panel, app.sunnybrook()
    app.picture("1-empty")
    app.open(source)
    assert (panel.result.fields["heart_rate_bpm"].text, panel.result.fields["height_cm"].text) == ("65", "")
    app.picture("2-opened")
    app.click(panel.input.segment)
    app.until(lambda: app.logic.job.seconds_left is not None)
    assert " s left" in panel.input.job.text.text and "Device: " in panel.settings.in_use.text
    app.picture("3-running")
    app.finish()
    study, drawn = app.editor.study, app.editor.metrics
    assert abs(drawn["lv_ef_percent"] - 21.7) < 6 and study.frame == drawn["ed_frame"]
    assert (
        app.table_text(0, 1) == f"{drawn['lv_ef_percent']:.1f}" and app.table_text(0, 1) in panel.result.headline.text
    )
    app.until(lambda: all(study.segments_of(frame).ContainsRepresentation(SURFACE) for frame in range(20)))
    app.picture("4-segmented")

    app.click(panel.result.play)
    app.until(lambda: study.frame != drawn["ed_frame"])
    assert study.segmentation.GetSegmentation() is study.segments_of(study.frame)
    app.click(panel.result.go_to["es_frame"])
    assert (study.frame, panel.result.play.text) == (drawn["es_frame"], "Play")
    app.stroke("Erase")
    edited = app.editor.metrics
    assert edited["lv_ef_percent"] > drawn["lv_ef_percent"] and app.table_text(0, 1) == f"{edited['lv_ef_percent']:.1f}"
    assert panel.result.frame.text == f"Frame {study.frame} (ES, edited), slice {app.slice + 1} of 10"
    app.picture("5-edited")

    labels = study.labels()
    app.reopen()
    assert (app.editor.metrics, app.editor.study.edited_frames()) == (edited, [drawn["es_frame"]])
    np.testing.assert_array_equal(app.editor.study.labels(), labels)
    assert not panel.recovery.widget.visible
    assert slicer.app.layoutManager().plotWidget(0).plotView().chart().GetNumberOfPlots() == 4
    app.picture("6-reopened")
    app.stroke("Paint")
    assert app.editor.metrics["lv_esv_ml"] > edited["lv_esv_ml"]

    run = app.command("cardiac", source, "--scene", "--output", app.folder / "out")
    assert run.returncode == 0 and "LVEF" in run.stdout, run.stdout + run.stderr
    assert json.loads((app.folder / "out" / source.name / "metrics.json").read_text()) == drawn
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(app.folder / "out" / source.name / "scene.mrb"))
    app.idle()
    assert app.editor.metrics == drawn
    app.picture("7-batch-scene")


def test_headless_fails_as_the_command_line_does_from_the_packaged_layout(app):
    (app.folder / "empty.nii").touch()
    script = lay_out(app.folder / "modules") / "SemiSegLib" / "headless.py"
    run = app.another_slicer(
        "--python-script", script, "--", "cardiac", app.folder / "empty.nii", "--output", app.folder
    )
    assert run.returncode == 1 and "empty.nii: the file is empty" in run.stderr and "Traceback" not in run.stderr, (
        run.stderr
    )


def test_the_documented_script_runs_from_the_packaged_layout(app):
    example, *_ = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "slicer.md").read_text(encoding="utf-8"), re.DOTALL
    )
    modules = lay_out(app.folder / "modules")
    (app.folder / "example.py").write_text(f"{example}\nimport semiseg; print(semiseg.__file__)", encoding="utf-8")
    options = ("--testing", "--additional-module-path", modules, "--python-script", app.folder / "example.py")
    run = app.another_slicer(*options, SEMISEG_RECOVERY_DIR=str(app.folder / "recovery"))
    assert run.returncode == 0 and str(modules) in run.stdout and re.search(r"^5\d\.\d", run.stdout, re.M), (
        run.stdout + run.stderr
    )


def test_the_phantom_is_sample_data_and_the_worker_stays_warm(app):
    slicer.util.selectModule("SampleData")
    slicer.util.findChild(slicer.modules.sampledata.widgetRepresentation(), "SyntheticHeartPhantomPushButton").click()
    app.finish()
    assert app.editor.metrics["synthetic"] and slicer.util.selectedModule() == "CardiacSemiSeg"
    app.phantom(segmented=False, frames=2)
    pid = app.logic.worker.pid
    app.segment()
    app.segment()
    assert app.logic.worker.pid == pid and "torch" not in sys.modules


def test_the_wall_follows_the_cavity_and_undo_survives_a_frame_change(app):
    app.phantom()
    before = app.editor.metrics
    app.stroke("Erase")
    after = app.editor.metrics
    assert after["lv_edv_ml"] < before["lv_edv_ml"] and after["lv_mass_g"] > before["lv_mass_g"]
    app.panel.result.slider.value = 3
    app.idle()
    tools = app.panel.edit.tools.widget
    assert (app.editor.study.frame, tools.currentSegmentID(), tools.activeEffect().name) == (3, "lv", "Erase")
    app.key(qt.Qt.Key_Z, qt.Qt.ControlModifier)
    assert (app.editor.metrics, app.editor.study.frame, app.panel.result.edited.text) == (before, 0, "")
    app.click(app.panel.edit.redo)
    assert (app.editor.metrics, app.panel.result.edited.text) == (after, "Edited: frame 0")


def test_painting_stops_playback_and_lands_in_one_frame(app):
    app.phantom()
    app.panel.edit.tools.widget.setActiveEffectByName("Paint")
    app.editor.study.segmentation.GetDisplayNode().SetSegmentVisibility("lv", False)
    app.click(app.panel.result.play)
    app.until(lambda: app.editor.study.frame)
    app.stroke("Paint")
    app.idle(0.5)
    assert (app.panel.result.play.text, app.editor.study.edited_frames()) == ("Play", [app.editor.study.frame])


def test_the_base_is_cleared_and_the_panel_offers_to_move_the_phase(app):
    phantom, panel = app.phantom(frames=10), app.panel
    app.go_to_slice(0)
    panel.edit.tools.widget.setCurrentSegmentID("rv")
    app.click(panel.clear_one)
    np.testing.assert_array_equal(np.unique(app.editor.study.frame_labels(0)[0]), [0, 2, 3])
    app.click(panel.clear_all)
    np.testing.assert_array_equal(app.editor.study.frame_labels(0)[1:], phantom.labels.pixels[0, 1:])
    assert app.editor.metrics["ed_frame"] == 0 and panel.result.move_phases.text == "Move ED to frame 9"
    app.picture("8-phase-offer")
    app.click(panel.result.move_phases)
    panel.result.slider.value = 5
    app.pick(panel.result.set_phase, "This frame is the RV's own ES")
    app.reopen()
    assert [app.editor.metrics[key] for key in ("ed_frame", "es_frame", "rv_es_frame")] == [9, 4, 5]


def test_a_gap_gives_no_number_until_it_is_accepted(app):
    app.phantom(frames=2)
    app.click(app.panel.clear_all)
    assert app.table_text(1, 1) == "n/a" and "absent from slice" in app.panel.result.warnings.text
    app.picture("9-gap")
    app.click(app.panel.result.accept_gaps)
    assert app.table_text(1, 1) != "n/a"


def test_segmenting_again_keeps_edits_unless_asked_and_can_be_undone(app):
    app.phantom(frames=2)
    app.stroke("Erase")
    edited = app.editor.study.frame_labels(0)
    app.segment()
    np.testing.assert_array_equal(app.editor.study.frame_labels(0), edited)
    app.click(app.panel.input.replace_edits)
    app.segment()
    assert app.editor.study.edited_frames() == [] and not app.panel.input.replace_edits.checked
    app.click(app.panel.edit.undo)
    np.testing.assert_array_equal(app.editor.study.frame_labels(0), edited)


def test_edits_in_another_module_reach_the_table(app):
    app.phantom()
    study = app.editor.study
    slicer.util.selectModule("Data")
    study.segmentation.GetSegmentation().RemoveSegment("rv")
    study.segmentation.GetSegmentation().GetSegment("lv").SetName("<b>bold</b>")
    app.idle()
    assert app.table_text(1, 2) == "n/a"
    slicer.util.selectModule("CardiacSemiSeg")
    assert {"segment_deleted", "segment_renamed"} <= {*warning_codes(app.editor.metrics)}
    assert "<b>bold</b>" in app.panel.result.warnings.text and app.panel.result.warnings.textFormat == qt.Qt.PlainText


def test_two_patients_never_mix(app):
    app.phantom()
    first, fields = app.editor, app.panel.result.fields
    app.type(fields["height_cm"], "180")
    app.type(fields["weight_kg"], "80,0")
    assert first.metrics["bsa_m2"] == 2
    app.type(fields["height_cm"], "1.8")
    assert (fields["height_cm"].text, first.metrics["bsa_m2"]) == (
        "180",
        2,
    ) and "check its unit" in app.panel.problem.text
    app.phantom(segmented=False, frames=2, seed=1)
    second = app.editor
    assert fields["height_cm"].text == "" and not first.study.segmentation.GetDisplayVisibility()
    app.click(app.panel.input.segment)
    app.panel.input.chooser.activated(0)  # back to the first while the second is being segmented
    app.finish()
    assert app.editor is first and first.metrics["model"] == "drawn" and second.metrics["lv_edv_ml"]
    assert fields["height_cm"].text == "180" and app.table_text(1, 1) == f"{first.metrics['lv_edv_ml']:.1f}"
    assert app.view.sliceLogic().GetBackgroundLayer().GetVolumeNode() is first.study.volume
    app.stroke("Paint")
    assert (first.study.edited_frames(), second.study.edited_frames()) == ([0], [])


def test_a_volume_in_the_scene_is_segmented_where_its_transform_puts_it(app):
    phantom = app.phantom(frames=1)
    slicer.mrmlScene.Clear()
    volume = slicer.util.addVolumeFromArray(phantom.cine.pixels[0], np.diag([-2.0, -2, 10, 1]), "scan")
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    move = np.array([[0.0, 0, 1, 40], [1, 0, 0, 0], [0, 1, 0, -70], [0, 0, 0, 1]])
    slicer.util.updateTransformMatrixFromArray(transform, move)
    volume.SetAndObserveTransformNodeID(transform.GetID())
    app.idle()
    assert app.panel.input.chooser.currentText == "In the scene: scan"
    app.segment()
    bounds = [[0.0] * 6, [0.0] * 6]
    for node, box in zip((volume, app.editor.study.volume), bounds, strict=True):
        node.GetRASBounds(box)
    np.testing.assert_allclose(*bounds, atol=1e-6)
    assert abs(app.editor.metrics["lv_edv_ml"] - 131) < 20 and app.editor.metrics["lv_ef_percent"] is None


def test_a_bad_file_or_device_is_explained_and_the_user_goes_on(app):
    (app.folder / "a.nii.gz").write_text("not an image")
    app.open(app.folder / "a.nii.gz")
    assert "a.nii.gz: it is truncated, damaged or not NIfTI" in app.panel.problem.text and app.editor is None
    app.picture("10-bad-file")
    app.phantom(segmented=False, frames=2)
    app.panel.settings.device.currentText = "cuda" if sys.platform == "darwin" else "mps"
    app.click(app.panel.input.segment)
    app.finish()
    assert "cannot be used" in app.panel.problem.text and app.editor.metrics["model"] is None
    app.panel.settings.device.currentText = "auto"
    app.segment()


def test_cancelling_a_dying_worker_and_closing_the_scene_are_all_safe(app):
    app.phantom(segmented=False, frames=20)

    def start():
        app.click(app.panel.input.segment)
        app.until(lambda: app.logic.job.share is not None)

    start()
    app.click(app.panel.input.job.cancel)
    assert not app.logic.busy and not app.panel.problem.visible and app.editor.metrics["model"] is None
    start()
    os.kill(app.logic.worker.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    app.finish()
    assert "The worker process stopped" in app.panel.problem.text
    app.picture("11-worker-died")
    start()
    slicer.mrmlScene.Clear()
    app.idle(0.5)
    assert not app.logic.busy and app.editor is None
    app.phantom(segmented=False, frames=2)
    app.segment()
    app.stroke("Paint")
    assert app.editor.metrics["edited"]


def test_edits_are_offered_back_after_a_crash(app):
    (app.folder / "crash.py").write_text(
        "import os, qt\n"
        "from CardiacSemiSegLib.logic import CardiacSemiSegLogic\n"
        "from semiseg.cardiac.phantom import make_phantom\n"
        "phantom, logic = make_phantom(frames=5, size_px=160), CardiacSemiSegLogic.shared()\n"
        "editor = logic.workspace.add(phantom.cine)\n"
        "editor.take_model_labels(phantom.labels.pixels, 'drawn')\n"
        "editor.clear_slice(0)\n"
        "qt.QTimer.singleShot(4000, lambda: os._exit(9))\n"
    )
    options = ("--additional-module-path", ROOT / "CardiacSemiSeg", "--python-script", app.folder / "crash.py")
    assert app.another_slicer(*options, SEMISEG_RECOVERY_DIR=str(app.folder / "recovery")).returncode == 9
    app.logic.update()
    assert "Open the same cine" in app.panel.recovery.text.text
    phantom = app.phantom(seed=1)
    assert not app.panel.recovery.widget.visible
    app.phantom(segmented=False)
    app.picture("12-recovery")
    app.click(app.panel.recovery.restore)
    assert app.editor.study.edited_frames() == [0] and not app.editor.study.frame_labels(0)[0].any()
    np.testing.assert_array_equal(app.editor.study.labels()[1:], phantom.labels.pixels[1:])
    assert not app.panel.recovery.widget.visible


def test_the_fields_come_from_the_source(app):
    subject = Subject(height_cm=171, weight_kg=64.5, heart_rate_bpm=58)
    editor = app.logic.workspace.add(replace(app.phantom(frames=1).cine, subject=subject))
    app.panel.run(lambda: app.panel.choose(editor.study.node))
    assert [field.text for field in app.panel.result.fields.values()] == ["171", "64.5", "58"]


def test_without_a_network_the_first_run_says_what_to_install(app):
    from SemiSegLib.install_plan import Plan

    plan = Plan(["a-package-for-this-test>=1"], [[("--no-index", "a-package-for-this-test>=1")]], "")
    app.panel.run(lambda: app.panel.install(plan, then=lambda: None))
    assert not app.logic.busy and "Nothing was installed" in app.panel.problem.text
    app.answer(True)
    app.panel.run(lambda: app.panel.install(plan, then=lambda: None))
    assert not app.panel.input.open.enabled, app.panel.problem.text
    assert not app.panel.input.job.cancel.visible
    app.finish()
    assert (
        "Check the network" in app.panel.problem.text and "needs a-package-for-this-test>=1" in app.panel.problem.text
    )
    app.picture("13-no-network")


def test_whatever_else_is_loaded_the_screen_shows_one_patient(app):
    app.phantom(seed=1)
    app.editor.clear_slice(0)
    other = app.editor.metrics
    assert slicer.util.saveScene(str(app.folder / "other.mrb"))
    slicer.mrmlScene.Clear()
    phantom = app.phantom()
    first, background = app.editor, app.view.sliceLogic().GetBackgroundLayer().GetVolumeNode
    slicer.util.loadScene(str(app.folder / "other.mrb"))  # on top of the open scene
    app.idle()
    assert app.editor.metrics == other and background() is app.editor.study.volume
    assert app.table_text(1, 1) == f"{other['lv_edv_ml']:.1f}" and not first.study.segmentation.GetDisplayVisibility()
    np.testing.assert_array_equal(first.study.labels(), phantom.labels.pixels)
    assert not app.logic.workspace.recoverable()  # all was saved

    assert slicer.util.saveNode(first.study.volume, str(app.folder / "scan.nrrd"))
    volume = slicer.util.loadVolume(str(app.folder / "scan.nrrd"))
    app.idle()
    assert app.panel.chosen is volume is background()
    assert not any(editor.study.segmentation.GetDisplayVisibility() for editor in app.logic.workspace.editors)


def test_a_tools_key_never_becomes_a_digit_of_a_field(app):
    app.phantom(segmented=False, frames=3)
    fields, tools = app.panel.result.fields, app.panel.edit.tools.widget
    slicer.app.setActiveWindow(slicer.util.mainWindow())
    before = [field.text for field in fields.values()]
    app.panel.input.segment.setFocus()
    app.segment()
    app.press("1")
    assert [field.text for field in fields.values()] == before and tools.activeEffect().name == "Paint"
    fields["height_cm"].setFocus()
    app.press("170")
    app.key(qt.Qt.Key_Tab, target=fields["height_cm"])
    app.press("60\n2")
    assert fields["weight_kg"].text == "60" and tools.activeEffect().name == "Erase"
    subject = app.editor.study.reading.subject
    assert (subject.height_cm, subject.weight_kg) == (170, 60)


def test_the_mouse_wheel_changes_neither_the_patient_nor_a_value(app):
    app.phantom(frames=1, seed=1)
    app.phantom(frames=1)
    editor, before = app.editor, app.editor.metrics
    for widget in (app.panel.input.chooser, app.panel.result.fields["heart_rate_bpm"]):
        slicer.app.sendEvent(widget, qt.QWheelEvent(qt.QPointF(5, 5), 120, qt.Qt.NoButton, qt.Qt.NoModifier))
    app.idle()
    assert app.editor is editor and editor.metrics == before
