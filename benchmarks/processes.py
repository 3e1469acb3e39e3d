"""Timing a whole process, on Linux."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float  # the peak of its largest process
    output: str


def timed(*command: str | Path) -> Timing:
    """The caller must stay small, as a child's peak starts at its parent's size."""
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output, stderr=output).pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        if status:
            raise SystemExit(f"{command} failed:\n{output.read()}")
        return Timing(seconds, usage.ru_maxrss / 1024, output.read())
