"""A task without a network, whose cases are text files that say how to go wrong."""

import ctypes
import errno
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from semiseg.batch.naming import name_cases
from semiseg.batch.runner import run_cohort
from semiseg.errors import SemiSegError
from semiseg.files import write_json
from semiseg.imaging.cases import Case


@dataclass(frozen=True)
class ToyTask:
    name: str = "toy"
    model: str = "first"

    @property
    def settings(self):
        return {"model": self.model}

    def find_cases(self, path):
        return [Case(file.stem, file) for file in (sorted(path.glob("*.txt")) if path.is_dir() else [path])]

    def read(self, case):
        text = case.path.read_text()
        if text == "fail":
            raise SemiSegError("no good")
        if text == "crash":
            ctypes.string_at(0)
        if text == "hang":
            re.fullmatch("(a+)+b", "a" * 99)  # keeps the interpreter lock, as a native reader would
        return case.path, text

    def load(self):
        if self.model == "bad":
            raise SemiSegError("a bad model")
        return "toy"

    def segment(self, source):
        path, text = source
        metrics = {"length": len(text), "pid": os.getpid(), "threads": os.environ.get("OMP_NUM_THREADS")}
        return SimpleNamespace(path=path, text=text, metrics=metrics | {"warnings": []})

    def write(self, result, folder, write_scene):
        write_json(folder / "metrics.json", result.metrics)
        if result.text == "full":
            raise OSError(errno.ENOSPC, "No space left on device")
        if result.text == "crash while writing":
            os.abort()
        if result.text == "stall once" and not (mark := result.path.with_suffix(".stalled")).exists():
            write_json(mark, [os.getpid(), os.getppid()])
            time.sleep(600)
        (folder / "mask.txt").write_text(result.text.upper())

    def headline(self, result):
        return "done"


def run(folder, task=None, timeout_s=60, **options):
    """The cases in `folder`, into its subfolder "out"."""
    task, output = task or ToyTask(), Path(folder, "out")
    cases = name_cases(task.find_cases(Path(folder)), output)
    return run_cohort({name: (case, task) for name, case in cases.items()}, output, timeout_s=timeout_s, **options)
