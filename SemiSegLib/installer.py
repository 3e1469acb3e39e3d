"""Carrying out an installation plan in the background."""

import os
import sys
import tempfile
from pathlib import Path

import slicer

from SemiSegLib.install_plan import (
    THROUGH_EXTENSION,
    Plan,
    cuda_build,
    installed_versions,
    missing_requirements,
    plan_install,
)
from SemiSegLib.interpreter import named_python
from SemiSegLib.job import Job
from SemiSegLib.process import Process


def pending_plan(task: str) -> Plan | None:
    """None if nothing is missing. A Python that the user named is theirs to set up."""
    if named_python() or not missing_requirements(installed := installed_versions(), task):
        return None
    return plan_install(installed, task, build=cuda_build(), extension=hasattr(slicer.modules, "pytorchutils"))


def advice(plan: Plan) -> str:
    return f"SemiSeg needs {', '.join(plan.packages)} in Slicer's Python ({sys.executable} -m pip install ...)"


class Installation(Job):
    """It cannot be cancelled: a pip that is killed can leave half a package."""

    def __init__(self, plan: Plan) -> None:
        super().__init__("Installing", cancellable=False)
        self._plan, self._steps = plan, [list(attempts) for attempts in plan.steps]
        self._folder = tempfile.TemporaryDirectory(prefix="semiseg-")
        self._constraints = Path(self._folder.name, "constraints.txt")
        self._constraints.write_text(plan.constraints, encoding="utf-8")
        self._start()

    def _start(self) -> None:
        attempt = self._steps[0].pop(0)
        if attempt[:1] == THROUGH_EXTENSION:
            folder, script = Path(slicer.modules.pytorchutils.path).parent, Path(__file__).with_name("install_torch.py")
            options = [
                "--no-splash",
                "--no-main-window",
                "--additional-module-path",
                str(folder),
                "--python-script",
                str(script),
            ]
            command = [slicer.app.launcherExecutableFilePath, *options, "--", *attempt[1:]]
            environment = dict(slicer.util.startupEnvironment())
        else:
            command = [sys.executable, "-m", "pip", "install", "--no-input", "--retries", "1", *attempt]
            environment = dict(os.environ)
        # As a variable it also binds the extension's pip; as a URI, since pip splits the variable at spaces.
        environment["PIP_CONSTRAINT"] = self._constraints.as_uri()
        self._process = Process(command, environment, self._show, self._ended)

    def finish_step(self) -> None:
        """Slicer is quitting: let pip end what it has begun, and begin no more."""
        if self.running:
            self._process.outlast()

    def _show(self, output: bytes) -> None:
        if lines := output.decode(errors="replace").strip().splitlines():
            self.title = f"Installing: {lines[-1].strip()[:60]}"
            self.announce()

    def _ended(self, failure: str | None) -> None:
        if failure is None:
            self._steps.pop(0)
        if self._steps and self._steps[0]:
            self._start()
            return
        self._folder.cleanup()
        cause = f"the installation failed ({failure}). Check the network, or install them by hand. {advice(self._plan)}"
        self.end(cause=cause if failure else None)
