"""How quickly the panel answers, on a cine or a JPEG photograph of your choice.

Slicer --testing --additional-module-paths CardiacSemiSeg SAUFSkin --python-script benchmarks/panel.py -- INPUT
"""

import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import qt
import slicer


def watch(name: str, action: Callable[[], object]) -> None:
    """The time that it takes, and the longest that the window waits for its turn meanwhile."""
    ticks, timer = [time.perf_counter()], qt.QTimer()
    timer.connect("timeout()", lambda: ticks.append(time.perf_counter()))
    timer.start(10)
    action()
    timer.stop()
    ticks.append(time.perf_counter())
    stall = max(b - a for a, b in pairwise(ticks))
    print(f"panel, {name}: {ticks[-1] - ticks[0]:.2f} s, longest stall {stall:.2f} s")


def idle(seconds: float) -> None:
    loop = qt.QEventLoop()
    qt.QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec_()


def play(name: str, browser: Any) -> None:
    frames = []
    tag = browser.AddObserver("ModifiedEvent", lambda *_: frames.append(browser.GetSelectedItemNumber()))
    browser.SetPlaybackActive(True)
    watch(name, lambda: idle(3))
    browser.SetPlaybackActive(False)
    browser.RemoveObserver(tag)
    shown = sum(a != b for a, b in pairwise(frames)) / 3
    print(f"panel, {name}: {shown:.0f} frames a second of {browser.GetPlaybackRateFps():.0f}")


def main(source: str, recovery: Path) -> None:
    photograph = source.lower().endswith((".jpg", ".jpeg"))
    module = "SAUFSkin" if photograph else "CardiacSemiSeg"
    slicer.util.selectModule(module)
    panel = slicer.util.getModuleWidget(module).panel
    logic = panel.logic
    logic.workspace.recovery_folder = recovery
    logic.warm_up().wait()
    watch("open", lambda: ((panel.open_image if photograph else panel.open_cine)(Path(source)), logic.job.wait()))
    idle(1)
    watch("segment", lambda: (panel.input.segment.click(), logic.job.wait()))
    watch("afterwards, in the background", lambda: idle(5))
    if not photograph:
        study = panel.editor.study
        play("playback", study.part("browser"))
        study.segmentation.GetDisplayNode().SetVisibility3D(False)
        play("playback without 3D surfaces", study.part("browser"))
        study.segmentation.GetDisplayNode().SetVisibility3D(True)

    editor, view = panel.editor, slicer.app.layoutManager().sliceWidget("Red")
    centre = view.sliceView().width // 2, view.sliceView().height // 2
    seconds = []
    for stroke in range(6):
        panel.edit.tools.widget.setActiveEffectByName(("Erase", "Paint")[stroke % 2])
        changes, interactor = editor.changes, view.sliceView().interactor()
        for step, event in enumerate((interactor.LeftButtonPressEvent, *[interactor.MouseMoveEvent] * 5)):
            interactor.SetEventPosition(centre[0] + 20 + 5 * step, centre[1] + 4 * stroke)
            event()
        idle(0.3)
        started = time.perf_counter()
        interactor.LeftButtonReleaseEvent()
        logic.update()
        seconds.append(time.perf_counter() - started)
        if editor.changes == changes:
            raise RuntimeError("a stroke changed nothing")
        idle(1)
    print(f"panel, end of a stroke to new metrics: median {median(seconds):.3f} s, longest {max(seconds):.3f} s")
    slicer.mrmlScene.Clear()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder))
