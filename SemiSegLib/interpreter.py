"""Which Python runs the worker."""

import os
import shutil
import sys
from dataclasses import dataclass

import slicer

from semiseg.errors import SemiSegError
from SemiSegLib import ROOT
from SemiSegLib.settings import setting


@dataclass(frozen=True)
class Interpreter:
    command: list[str]
    environment: dict[str, str]


def named_python() -> str:
    """Empty if the worker is to run on Slicer's own."""
    return os.environ.get("SEMISEG_PYTHON") or setting("python")


def worker_interpreter() -> Interpreter:
    script = str(ROOT / "SemiSegLib" / "worker_main.py")
    if not (name := named_python()):
        return Interpreter([sys.executable, "-P", script], dict(os.environ))
    # Slicer's own PYTHONHOME and library path would break any other Python.
    environment = dict(slicer.util.startupEnvironment())
    if not (python := shutil.which(name, path=environment.get("PATH"))):
        raise SemiSegError(f"the worker's Python, {name}, is not an executable; correct SEMISEG_PYTHON or the setting")
    return Interpreter([python, "-P", script], environment)
