"""SAUFSkin in the real application."""

import json

import numpy as np
import qt
import slicer
from PIL import Image

from desktop.drawn import drawn_lesion
from semiseg.imaging.geometry import LPS_TO_RAS


def test_a_real_picture_is_segmented_painted_calibrated_exported_saved_and_reopened(app):
    app.use("SAUFSkin")
    panel, source = app.panel, sorted((app.data("isic2016") / "images").iterdir())[3]
    app.picture("skin-1-empty")
    app.open(source)
    assert not panel.result.headline.visible and app.table_text(0, 1) == "n/a"
    app.segment()
    drawn = app.editor.metrics
    assert drawn["lesion_count"] == 1 and app.table_text(0, 1) == str(drawn["area_px"]) and drawn["area_mm2"] is None
    app.click(panel.edit.overlay)
    app.picture("skin-2-reliability")
    app.click(panel.edit.overlay)
    app.stroke("Paint")
    area_px = app.editor.metrics["area_px"]
    assert area_px > drawn["area_px"] and str(area_px) in panel.result.headline.text

    app.click(panel.result.calibrate)
    app.place((20, 20), (120, 20))
    app.type(panel.result.length, "5")
    edited = app.editor.metrics
    assert edited["area_px"] == area_px and abs(edited["mm_per_pixel"] - 0.05) < 0.001 and app.table_text(0, 2) == "mm²"
    app.picture("skin-3-calibrated")

    app.answer(app.folder / "mask.png")
    app.pick(panel.export.menu, "PNG mask...")
    mask = np.array(Image.open(app.folder / "mask.png"))
    assert mask.shape[::-1] == Image.open(source).size and (mask == 255).sum() == area_px
    app.answer(app.folder)
    app.pick(panel.export.menu, "Report, metrics and mask...")
    app.finish()
    assert json.loads((app.folder / source.stem / "metrics.json").read_text()) == edited, panel.problem.text

    app.reopen()
    assert app.editor.metrics == edited and panel.result.length.text == "5" and panel.edit.overlay.visible
    app.picture("skin-4-reopened")
    app.stroke("Erase")
    assert app.editor.metrics["area_px"] < area_px
    app.answer(app.folder / "mask.png")
    app.click(panel.import_mask)
    assert app.editor.metrics == edited

    run = app.command("lesion", source, "--scene", "--output", app.folder / "out")
    assert run.returncode == 0, run.stdout + run.stderr
    assert json.loads((app.folder / "out" / source.stem / "metrics.json").read_text()) == drawn
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(app.folder / "out" / source.stem / "scene.mrb"))
    app.idle()
    assert app.editor.metrics == drawn


def test_the_keys_go_to_the_length_and_back_to_the_tools_and_an_edit_ends_the_news(app):
    app.use("SAUFSkin")
    slicer.app.setActiveWindow(slicer.util.mainWindow())
    app.open(drawn_lesion(app.folder / "lesion.jpg"))
    app.segment()
    panel, tools = app.panel, app.panel.edit.tools.widget
    app.click(panel.result.calibrate)
    app.place((20, 20), (120, 20))
    app.press("10\n")
    assert app.editor.ruler_mm == 10 and not tools.activeEffect()
    app.press("1")
    assert panel.result.length.text == "10" and tools.activeEffect().name == "Paint"

    app.answer(app.folder / "mask.png")
    app.pick(panel.export.menu, "PNG mask...")
    assert panel.news.visible
    app.stroke("Paint")
    assert not panel.news.visible and app.editor.ruler_mm == 10


def test_a_turned_photograph_shows_upright_and_unmirrored(app):
    app.use("SAUFSkin")
    app.open(drawn_lesion(app.folder / "turned.jpg", orientation=6))
    assert app.editor.study.shape == (1, 1, 300, 400) and app.editor.metrics["mm_per_pixel"] is None
    app.idle(0.5)
    canvas = app.view.sliceView()
    to_view = np.linalg.inv(slicer.util.arrayFromVTKMatrix(app.view.mrmlSliceNode().GetXYToRAS()))
    x, y, *_ = to_view @ LPS_TO_RAS @ (4, 4, 0, 1)
    assert x < canvas.width / 2 and y > canvas.height / 2
    colour = canvas.grab().toImage().pixelColor(round(x), round(canvas.height - y))
    assert colour.red() > 220 and colour.green() < 60


def test_stepping_through_a_folder_drops_no_edit_and_carries_no_calibration(app):
    app.use("SAUFSkin")
    for number in range(3):
        drawn_lesion(app.folder / "in" / f"img_{number}.png", number)
    (app.folder / "in" / "img_1b.png").touch()
    panel = app.panel
    app.answer(app.folder / "in")
    app.pick(panel.input.open, "Folder of pictures...")
    app.finish()
    app.stroke("Paint")
    app.click(panel.result.calibrate)
    app.place((20, 20), (120, 20))
    app.type(panel.result.length, "5")
    first, edited = app.editor, app.editor.metrics
    app.key(qt.Qt.Key_PageDown)
    app.finish()
    assert panel.folder.place.text == "2 of 4" and app.editor.metrics["lesion_count"] == 1
    assert app.editor.metrics["mm_per_pixel"] is None and not first.ruler.GetDisplayVisibility()
    app.click(panel.folder.next)
    app.finish()
    assert "img_1b.png: it is empty" in panel.problem.text
    app.click(panel.folder.next)
    app.finish()
    assert len(app.logic.workspace.editors) == 2  # the untouched one has made way
    app.picture("skin-5-folder")
    for _ in range(3):
        app.click(panel.folder.previous)
        app.finish()
    assert app.editor is first and first.metrics == edited and panel.result.length.text == "5"


def test_a_picture_that_slicer_loaded_is_taken_upright_and_uncalibrated(app):
    app.use("SAUFSkin")
    slicer.util.loadVolume(str(drawn_lesion(app.folder / "scan.jpg", orientation=6)), {"singleFile": True})
    app.idle()
    assert app.panel.input.chooser.currentText == "In the scene: scan"
    app.segment()
    assert app.editor.study.shape[2:] == (300, 400) and app.editor.metrics["area_mm2"] is None


def test_the_two_modules_share_a_worker_and_never_a_view(app):
    app.phantom(segmented=False, frames=2)
    app.segment()
    heart, pid = app.editor, app.logic.worker.pid
    app.use("SAUFSkin")
    app.open(drawn_lesion(app.folder / "a.png"))
    app.panel.model.activated(1)
    app.segment()
    picture = app.editor
    assert picture.metrics["finding"] == "polyp" and picture.metrics["model"].startswith("polyp ")
    assert app.logic.worker.pid == pid and not heart.study.segmentation.GetDisplayVisibility()
    app.use("CardiacSemiSeg")
    assert app.panel.input.chooser.count == 1 and not picture.study.segmentation.GetDisplayVisibility()
    app.stroke("Paint")
    assert heart.metrics["edited"] and not picture.metrics["edited"]
