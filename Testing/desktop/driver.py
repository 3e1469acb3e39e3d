"""Works the real panel as a user does."""

import os
import subprocess
import tarfile
import time
import unittest
from pathlib import Path

import numpy as np
import qt
import slicer

from semiseg.cardiac.phantom import make_phantom
from semiseg.imaging.geometry import LPS_TO_RAS
from semiseg.scene.views import shown_slice
from SemiSegLib.settings import set_setting, setting

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"
_SETTINGS = {"device": "auto", "cardiac_model": ""}


class Driver:
    def __init__(self, folder):
        self.folder = folder

    def __enter__(self):
        slicer.util.mainWindow().resize(1500, 950)
        slicer.util.setPythonConsoleVisible(False)
        self._settings = {name: setting(name) for name in _SETTINGS}
        for name, value in _SETTINGS.items():
            set_setting(name, value)
        slicer.util.selectModule("CardiacSemiSeg")
        self.panel = slicer.util.getModuleWidget("CardiacSemiSeg").panel
        self.logic, self.panel.confirm = self.panel.logic, lambda _: False
        self.logic.workspace.recovery_folder = self.folder / "recovery"
        self.panel.run(lambda: None)
        return self

    def __exit__(self, *_):
        slicer.mrmlScene.Clear()
        self.idle()
        for name, value in self._settings.items():
            set_setting(name, value)

    @property
    def editor(self):
        return self.panel.editor

    @property
    def view(self):
        return slicer.app.layoutManager().sliceWidget("Red")

    @property
    def slice(self):
        return shown_slice(self.view.mrmlSliceNode(), self.editor.study)

    def idle(self, seconds=0.05):
        loop = qt.QEventLoop()
        qt.QTimer.singleShot(round(1000 * seconds), loop.quit)
        loop.exec_()
        for _ in range(3):  # on a busy computer the time can pass before the timers that are due have run
            slicer.app.processEvents()

    def until(self, condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "it did not happen in time"
            self.idle(0.02)

    def finish(self):
        self.until(lambda: not self.logic.busy)
        self.idle()

    def click(self, button):
        assert button.visible and button.enabled, f"{button.text} cannot be clicked"
        button.click()
        self.idle()

    def pick(self, menu_button, text):
        (action,) = [action for action in menu_button.menu().actions() if action.text == text]
        action.trigger()
        self.idle()

    def key(self, key, modifiers=qt.Qt.NoModifier, target=None):
        """Through Qt's shortcut map, as a key from the keyboard goes."""
        slicer.app.setActiveWindow(slicer.util.mainWindow())
        for kind in (qt.QEvent.KeyPress, qt.QEvent.KeyRelease):
            slicer.app.sendEvent(target or self.view.sliceView(), qt.QKeyEvent(kind, key, modifiers))
        self.idle()

    def type(self, field, text):
        field.selectAll()
        field.insert(text)
        self.key(qt.Qt.Key_Return, target=field)

    def open(self, path):
        self.panel.run(lambda: self.panel.open_cine(str(path)))
        self.finish()

    def segment(self):
        self.click(self.panel.input.segment)
        self.finish()
        assert not self.panel.problem.visible, self.panel.problem.text

    def phantom(self, *, segmented=True, **size):
        """A small study, labelled without the model."""
        phantom = make_phantom(**{"frames": 5, "size_px": 160} | size)
        editor = self.logic.workspace.add(phantom.cine)
        if segmented:
            editor.take_model_labels(phantom.labels.pixels, "drawn")
        self.panel.run(lambda: self.panel.choose(editor.study.node))
        self.idle()
        return phantom

    def sunnybrook(self, name="SCD0000301"):
        if not (DATA / "sunnybrook-cine").is_dir():
            raise unittest.SkipTest("the public data sets are not in ../shared/data")
        with tarfile.open(DATA / "sunnybrook-cine" / f"{name}.tar.bz2") as archive:
            archive.extractall(self.folder, filter="data")
        return self.folder / name

    def go_to_slice(self, index):
        centre = LPS_TO_RAS @ self.editor.study.geometry.affine @ (0, 0, index, 1)
        self.view.mrmlSliceNode().JumpSliceByOffsetting(*centre[:3])

    def stroke(self, effect, segment_id="lv"):
        """Drags the mouse along the cavity's border on the shown slice, with Qt's own events."""
        study, tools = self.editor.study, self.panel.edit.tools.widget
        tools.setCurrentSegmentID(segment_id)
        tools.setActiveEffectByName(effect)
        rows, columns = np.nonzero(study.frame_labels(study.frame)[self.slice] == 3)
        to_view = np.linalg.inv(slicer.util.arrayFromVTKMatrix(self.view.mrmlSliceNode().GetXYToRAS()))
        canvas = self.view.sliceView()
        target, ratio = canvas.findChild("ctkVTKOpenGLNativeWidget"), canvas.devicePixelRatioF()
        kinds = (
            qt.QEvent.MouseMove,
            qt.QEvent.MouseButtonPress,
            *[qt.QEvent.MouseMove] * 3,
            qt.QEvent.MouseButtonRelease,
        )
        for kind, shift in zip(kinds, (-4, -4, -1, 2, 4, 4), strict=True):
            x, y, *_ = (
                to_view @ LPS_TO_RAS @ study.geometry.affine @ (columns.max(), rows.mean() + shift, self.slice, 1)
            )
            changed = qt.Qt.NoButton if kind == qt.QEvent.MouseMove else qt.Qt.LeftButton
            place = qt.QPointF(x / ratio, canvas.height - y / ratio)
            slicer.app.sendEvent(target, qt.QMouseEvent(kind, place, changed, changed, qt.Qt.NoModifier))
        self.idle()

    def reopen(self):
        path = str(self.folder / "scene.mrb")
        assert slicer.util.saveScene(path)
        slicer.mrmlScene.Clear()
        self.idle()
        slicer.util.loadScene(path)
        self.idle()

    def another_slicer(self, *arguments, **variables):
        environment = slicer.util.startupEnvironment() | {"QT_QPA_PLATFORM": "offscreen"} | variables
        command = [slicer.app.launcherExecutableFilePath, "--no-splash", "--no-main-window", *map(str, arguments)]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)

    def picture(self, name):
        if folder := os.environ.get("SEMISEG_SCREENSHOTS"):
            self.idle(1)
            Path(folder).mkdir(parents=True, exist_ok=True)
            slicer.util.mainWindow().grab().save(str(Path(folder, f"{name}.png")))
