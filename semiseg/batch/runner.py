"""Running a cohort: every case gets its result or one line that says why not."""

import logging
import os
import sys
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from filelock import FileLock, Timeout

from semiseg.batch.places import Place, cluster, this_computer
from semiseg.batch.sources import same_source
from semiseg.batch.task import Case, Job, Outcome, Task
from semiseg.errors import SemiSegError, about, explain, printable
from semiseg.report.summary import Summary
from semiseg.results import SceneWriter, check_task, persons_files, read_record, rekey_result, tidy

LOCK_FILE = ".semiseg.lock"
_log = logging.getLogger("semiseg")


def run_cohort(
    cases: Mapping[str, tuple[Case, Task]],
    output: Path,
    *,
    timeout_s: float,
    jobs: int = 1,
    scheduler: str | None = None,
    write_scene: SceneWriter | None = None,
) -> int:
    """`cases` are keyed by their names in `output`. Returns how many failed."""
    with _holding(output):
        for task_name in {task.name for _, task in cases.values()}:
            check_task(output, task_name)
        summary, to_do = Summary(output), {}
        for name, (case, task) in cases.items():
            rekey_result(output / name, case.key)
            if _is_done(case, task, output / name):
                summary.note(name, os.path.abspath(case.path))
            else:
                to_do[name] = Job(case, task, output / name, timeout_s)
        if len(to_do) < len(cases):
            print(f"Already done: {len(cases) - len(to_do)} of {len(cases)}", flush=True)
        summary.write(leave_out=to_do)
        if not to_do:
            return 0
        try:
            with cluster(scheduler) if scheduler else this_computer(min(jobs, len(to_do)), write_scene) as place:
                failures = _run(to_do, place, summary)
        except BaseException:
            with suppress(OSError):  # on a full disk, the rows appended so far stand
                tidy(output)
                summary.write()
            raise
        tidy(output)
        summary.write()
        return failures


@contextmanager
def _holding(output: Path) -> Iterator[None]:
    lock = FileLock(output / LOCK_FILE, timeout=0)
    with about(output):
        output.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout as error:
            raise SemiSegError("another run is writing there; wait for it, or name another output") from error
    try:
        tidy(output)
        yield
    finally:
        lock.release()


def _is_done(case: Case, task: Task, folder: Path) -> bool:
    record = read_record(folder)
    if (record.key, record.settings) != (case.key, task.settings) or not same_source(case, record):
        return False
    whole = all((folder / name).exists() for name in record.files)
    return whole or record.edited or bool(persons_files(folder, record))


def _run(jobs: Mapping[str, Job], place: Place, summary: Summary) -> int:
    started, failures, devices = time.monotonic(), 0, {""}
    for count, (name, outcome) in enumerate(_outcomes(jobs, place), 1):
        if outcome.device not in devices:
            devices.add(outcome.device)
            _log.info("Device: %s", outcome.device)
        if outcome.ends_run:
            raise SemiSegError(outcome.error)
        path = jobs[name].case.path
        summary.note(name, os.path.abspath(path), outcome.error)
        summary.append(name)
        progress = _progress(count, len(jobs), time.monotonic() - started)
        if outcome.error:
            failures += 1
            # Several studies can share a path, which then does not tell which one failed.
            named = name in outcome.error and outcome.error.startswith((str(path), str(jobs[name].folder)))
            print(f"semiseg: {'' if named else f'{printable(name)}: '}{outcome.error}", file=sys.stderr, flush=True)
        else:
            print(f"{progress}{printable(name)}: {outcome.report}", flush=True)
    return failures


def _outcomes(jobs: Mapping[str, Job], place: Place) -> Iterator[tuple[str, Outcome]]:
    waiting, running = iter(jobs.items()), dict[Future[Outcome], str]()
    while True:
        running |= {place.submit(job): name for name, job in islice(waiting, place.capacity - len(running))}
        if not running:
            return
        # With a time limit, as Windows delivers no Ctrl+C to a wait without one.
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            try:
                outcome = future.result()
            except CancelledError:
                outcome = Outcome(error="the scheduler was lost; the same command goes on", ends_run=True)
            except Exception as error:  # the cluster's or the system's: a case's own come as outcomes
                outcome = Outcome(error=explain(error))
            yield running.pop(future), outcome


def _progress(done: int, total: int, seconds: float) -> str:
    minutes = round(seconds / done * (total - done) / 60)
    return f"[{done}/{total}{f', {minutes} min left' if minutes > 1 else ''}] " if total > 1 else ""
