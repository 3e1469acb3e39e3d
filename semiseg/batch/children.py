"""The parent's side of the child processes.

They are plain subprocesses: a Dask worker may not start multiprocessing's, and those would import the caller's script.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO, Any

from semiseg.batch.child import MARK, send
from semiseg.batch.task import Job, Outcome
from semiseg.errors import explain
from semiseg.results import SceneWriter

Process = subprocess.Popen[bytes]

_START = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]; "
    "from semiseg.batch.child import serve; serve()"
)
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


class Children:
    """Any number of threads may call `run`; each call has a process to itself, which the next call reuses."""

    def __init__(self, jobs: int = 1, write_scene: SceneWriter | None = None) -> None:
        self._environment = dict(os.environ) | (dict.fromkeys(_THREAD_VARIABLES, str(_share(jobs))) if jobs > 1 else {})
        self._write_scene, self._scene_lock = write_scene, threading.Lock()
        self._lock, self._closed = threading.Lock(), False
        self._idle: list[Process] = []
        self._busy: set[Process] = set()

    def run(self, job: Job) -> Outcome:
        with self._lock:
            if self._closed:
                return Outcome(error="stopped")
            while self._idle and self._idle[-1].poll() is not None:
                _end(self._idle.pop())
            process = self._idle.pop() if self._idle else self._start()
            self._busy.add(process)
        started = time.monotonic()
        try:
            assert process.stdin and process.stdout
            outcome = self._converse(job, process.stdin, process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            outcome = Outcome(error=_cause_of_death(process.wait(), time.monotonic() - started, job), ends_process=True)
        with self._lock:
            self._busy.remove(process)
            if outcome.ends_process or self._closed:
                _end(process)
            else:
                self._idle.append(process)
        return outcome

    def release_idle(self) -> None:
        with self._lock:
            while self._idle:
                _end(self._idle.pop())

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._busy:
                _stop(process)
        self.release_idle()

    def _start(self) -> Process:
        command = [sys.executable, "-P", "-c", _START, *map(os.path.abspath, sys.path)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._environment)

    def _converse(self, job: Job, sink: IO[bytes], source: IO[bytes]) -> Outcome:
        # Pickled twice, so that the child's listening thread imports nothing.
        send(sink, pickle.dumps(job))
        while not isinstance(message := _receive(source), Outcome):
            assert self._write_scene
            cause = ""
            try:
                with self._scene_lock:
                    self._write_scene(*message)
            except Exception as error:
                cause = explain(error)
            send(sink, pickle.dumps(cause))
        return message


def _receive(source: IO[bytes]) -> Any:
    # An interpreter's start-up scripts can print before the child takes the pipe over.
    while (line := source.readline()) and not line.endswith(MARK):
        pass
    return pickle.load(source)


def _share(jobs: int) -> int:
    """Of the threads that one process would have."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, (min(cores, int(limit)) if limit.isdecimal() else cores) // jobs)


def _stop(process: Process) -> None:
    process.kill()
    # Slicer's Python is a launcher: the interpreter behind it ends when its input closes.
    with suppress(OSError):
        assert process.stdin
        process.stdin.close()


def _end(process: Process) -> None:
    _stop(process)
    process.wait()
    assert process.stdout
    process.stdout.close()


def _cause_of_death(status: int, seconds: float, job: Job) -> str:
    if status == 1 and seconds >= job.timeout_s:
        return f"it was given up after {job.timeout_s:g} s; --timeout allows more"
    cause = signal.strsignal(-status) if status < 0 else f"status {status}"
    return f"its process crashed ({cause}); the input may be damaged, or memory ran out"
