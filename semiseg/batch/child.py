"""The child process: it takes one case after another, and keeps the model between them."""

import errno
import faulthandler
import os
import pickle
import queue
import shutil
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from semiseg.batch.sources import case_with_key, source_digest, source_stamp
from semiseg.batch.task import Case, CaseAddress, Job, Outcome, Task
from semiseg.errors import SemiSegError, about, explain, printable
from semiseg.imaging.series import ChoiceError, listed
from semiseg.results import Record, SceneWriter, check_replaceable, write_result

MARK = b"\0SemiSeg\n"  # before each of the child's messages
_LOADING_S = 600
_FULL_BELOW_BYTES = 1 << 24
_last_found: dict[tuple[Path, str], Sequence[Case]] = {}


def send(sink: IO[bytes], message: object, mark: bytes = b"") -> None:
    sink.write(mark + pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    sink.flush()


def serve() -> None:
    """Jobs come on standard input. When it closes, as it does however the parent ends, so does this process."""
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)  # on Windows, loading a library blocks while a thread waits on standard input
    os.dup2(2, 1)  # what a library prints must not land among the messages
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(source))
        finally:
            os._exit(0)

    def end_after(seconds: float) -> None:
        # This timer needs no interpreter lock, so it also ends a process that is stuck in native code.
        faulthandler.dump_traceback_later(seconds, file=null, exit=True)

    def write_scene(result: Any, path: Path) -> None:
        send(sink, (result, path), MARK)
        if cause := pickle.loads(inbox.get()):
            raise SemiSegError(cause)

    threading.Thread(target=listen, daemon=True).start()
    with suppress(BrokenPipeError):
        while True:
            job: Job = pickle.loads(inbox.get())
            outcome = run_job(job, end_after, write_scene if job.parent_writes_scene else None)
            faulthandler.cancel_dump_traceback_later()
            sys.stdout.flush()
            send(sink, outcome, MARK)


def run_job(job: Job, end_after: Callable[[float], None], write_scene: SceneWriter | None) -> Outcome:
    task, device, stage = job.task, "", "reading"
    try:
        end_after(job.timeout_s)
        check_replaceable(job.folder, task.name)
        case = job.case
        if isinstance(case, CaseAddress):
            case = _find(task, case)
        stamp = source_stamp(case)
        source = task.read(case)
        digest = source_digest(case)
        if source_stamp(case) != stamp:
            raise SemiSegError(f"{case.path}: it changed while it was read; is it still being copied?")

        stage = "loading"
        end_after(max(job.timeout_s, _LOADING_S))
        device = task.load()

        stage = "segmenting"
        end_after(job.timeout_s)
        with about(case.path):
            result = task.segment(source)

        stage = "writing"
        record = Record(task=task.name, key=case.key, settings=task.settings, source_stamp=stamp, source_digest=digest)
        write_result(job.folder, lambda folder: task.write(result, folder, write_scene), record)
        return Outcome(report="\n  ".join([task.headline(result), *result.metrics["warnings"]]), device=device)
    except Exception as error:
        if isinstance(error, ChoiceError) and isinstance(job.case, CaseAddress):
            # Its message quotes the series' descriptions, which can name the patient and must stay off the network.
            series = " or ".join(listed(choice.series) for choice in error.choices)
            cause = f"{job.case.path}: choose its stack with --series {series}; a run without --scheduler says why"
            return Outcome(error=printable(cause))
        if stage == "loading":
            return Outcome(error=explain(error), ends_run=True)
        if stage == "writing" and _disk_full(error, job.folder.parent):
            cause = f"the disk of {job.folder.parent} is full; make room, and the same command goes on"
            return Outcome(error=printable(cause), ends_run=True)
        # After an error of torch's, such as CUDA's, this process cannot be trusted again.
        return Outcome(error=explain(error), device=device, ends_process=not isinstance(error, SemiSegError | OSError))


def _find(task: Task, address: CaseAddress) -> Case:
    """One folder can hold the files of a great many studies, and is not sorted anew for each."""
    place = address.path, address.run
    if place not in _last_found:
        _last_found.clear()
        _last_found[place] = task.find_cases(address.path)
    return case_with_key(_last_found[place], address.key, address.path)


def _disk_full(error: BaseException | None, folder: Path) -> bool:
    while error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return True
        error = error.__cause__
    # Native writers give no error number.
    return folder.is_dir() and shutil.disk_usage(folder).free < _FULL_BELOW_BYTES
