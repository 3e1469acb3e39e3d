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
from semiseg.scene.cardiac.views import go_to_slice, shown_slice
from SemiSegLib.settings import set_setting, setting

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"
_PER_TASK = ("model", "previous_model", "dataset", "run")
_SETTINGS = {"device": "auto", "annotator": ""} | {
    f"{t}_{name}": "" for t in ("cardiac", "lesion") for name in _PER_TASK
}


class Answers:
    """Stands where the user would answer a dialog. A question that no answer waits for is declined."""

    def __init__(self):
        self.waiting, self.asked = [], []

    def __getattr__(self, _):
        def answer(*question):
            self.asked.append(question)
            return self.waiting.pop(0) if self.waiting else None

        return answer


class Driver:
    def __init__(self, folder):
        self.folder = folder

    def __enter__(self):
        slicer.util.mainWindow().resize(1500, 950)
        slicer.util.setPythonConsoleVisible(False)
        self._settings = {name: setting(name) for name in _SETTINGS}
        for name, value in _SETTINGS.items():
            set_setting(name, value)
        self.use("SAUFSkin")
        self.use("CardiacSemiSeg")
        return self

    def use(self, module):
        slicer.util.selectModule(module)
        self.panel = slicer.util.getModuleWidget(module).panel
        self.logic, self.panel.ask = self.panel.logic, Answers()
        self.logic.workspace.recovery_folder = self.folder / "recovery"
        self.panel.run(lambda: None)
        self.idle()

    def answer(self, *answers):
        self.panel.ask.waiting[:] = answers

    def __exit__(self, *_):
        self.panel.training.close()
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
        study = self.editor.study
        return shown_slice(self.view.mrmlSliceNode(), study) if study.task == "cardiac" else 0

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
        self.until(lambda: not self.logic.busy and not self.panel.training.busy, 600)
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

    def press(self, keys):
        """To whatever has the focus, as from the keyboard. A newline is Enter."""
        slicer.app.setActiveWindow(slicer.util.mainWindow())
        for text in keys:
            key = qt.Qt.Key_Return if text == "\n" else ord(text)
            for kind in (qt.QEvent.KeyPress, qt.QEvent.KeyRelease):
                target = slicer.app.focusWidget() or slicer.util.mainWindow()
                slicer.app.sendEvent(target, qt.QKeyEvent(kind, key, qt.Qt.NoModifier, text))
            self.idle()

    def type(self, field, text):
        field.selectAll()
        field.insert(text)
        self.key(qt.Qt.Key_Return, target=field)

    def open(self, path):
        self.panel.run(lambda: (getattr(self.panel, "open_cine", None) or self.panel.open_image)(path))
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
        with tarfile.open(self.data("sunnybrook-cine") / f"{name}.tar.bz2") as archive:
            archive.extractall(self.folder, filter="data")
        return self.folder / name

    def go_to_slice(self, index):
        go_to_slice(self.view.mrmlSliceNode(), self.editor.study, index)

    def mouse(self, kind, column, row):
        """One of Qt's own events, at a pixel of the slice that is shown."""
        to_view = np.linalg.inv(slicer.util.arrayFromVTKMatrix(self.view.mrmlSliceNode().GetXYToRAS()))
        canvas = self.view.sliceView()
        target, ratio = canvas.findChild("ctkVTKOpenGLNativeWidget"), canvas.devicePixelRatioF()
        x, y, *_ = to_view @ LPS_TO_RAS @ self.editor.study.affine @ (column, row, self.slice, 1)
        changed = qt.Qt.NoButton if kind == qt.QEvent.MouseMove else qt.Qt.LeftButton
        place = qt.QPointF(x / ratio, canvas.height - y / ratio)
        slicer.app.sendEvent(target, qt.QMouseEvent(kind, place, changed, changed, qt.Qt.NoModifier))

    def place(self, *pixels):
        for pixel in pixels:
            for kind in (qt.QEvent.MouseMove, qt.QEvent.MouseButtonPress, qt.QEvent.MouseButtonRelease):
                self.mouse(kind, *pixel)
            self.idle(0.5)  # or two clicks would be a double click

    def stroke(self, effect):
        """Drags the mouse along the border of the cavity or the lesion, on the shown slice."""
        study, tools = self.editor.study, self.panel.edit.tools.widget
        tools.setCurrentSegmentID(study.structures[-1].key)
        tools.setActiveEffectByName(effect)
        rows, columns = np.nonzero(study.frame_labels(study.frame)[self.slice] == study.structures[-1].value)
        move = qt.QEvent.MouseMove
        kinds = (move, qt.QEvent.MouseButtonPress, move, move, move, qt.QEvent.MouseButtonRelease)
        for kind, shift in zip(kinds, (-4, -4, -1, 2, 4, 4), strict=True):
            self.mouse(kind, columns.max(), rows[columns == columns.max()].mean() + shift)
        self.idle()

    def table_text(self, row, column):
        return slicer.app.layoutManager().tableWidget(0).tableView().tableModel().item(row, column).text()

    def data(self, name):
        if not (DATA / name).is_dir():
            raise unittest.SkipTest("the public data sets are not in ../shared/data")
        return DATA / name

    def command(self, *arguments):
        """Headless Slicer."""
        return self.another_slicer("--python-script", ROOT / "SemiSegLib" / "headless.py", "--", *arguments)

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
