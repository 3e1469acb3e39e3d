"""Where jobs run: on this computer, or on a Dask cluster. Either way, each goes through `Children.run`."""

import logging
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from semiseg.batch.children import Children
from semiseg.batch.task import CaseAddress, Job, Outcome
from semiseg.errors import SemiSegError, first_line
from semiseg.results import SceneWriter

_CONNECTING_S = 15
_QUEUED_ON_A_CLUSTER = 256  # beyond its threads, for workers that join later
_workers_children = Children()


@dataclass(frozen=True)
class Place:
    submit: Callable[[Job], Future[Outcome]]
    capacity: int  # how many jobs to hand over at a time


@contextmanager
def this_computer(jobs: int, write_scene: SceneWriter | None) -> Iterator[Place]:
    children = Children(jobs, write_scene)
    with ThreadPoolExecutor(jobs) as threads:
        try:
            yield Place(
                lambda job: threads.submit(children.run, replace(job, parent_writes_scene=bool(write_scene))), jobs
            )
        finally:
            children.close()


@contextmanager
def cluster(address: str) -> Iterator[Place]:
    try:
        from distributed import Client
    except ImportError as error:
        raise SemiSegError('--scheduler needs Dask; in SemiSeg\'s folder, run: pip install ".[cluster]"') from error
    try:
        client = Client(address, timeout=_CONNECTING_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SemiSegError(f"no Dask scheduler answers at {address}: {first_line(error)}") from error
    run = uuid.uuid4().hex
    with client:
        executor, threads = client.get_executor(pure=False), sum(client.nthreads().values())
        if not threads:
            logging.getLogger("semiseg").info("Waiting for a worker to join %s", address)

        def submit(job: Job) -> Future[Outcome]:
            sent = replace(job, case=CaseAddress(job.case.path, job.case.key, run))
            future: Future[Outcome] = executor.submit(_run_on_worker, sent)
            return future

        try:
            yield Place(submit, threads + _QUEUED_ON_A_CLUSTER)
        finally:
            if client.status == "running":
                with suppress(OSError):
                    executor.shutdown(wait=False)
                    client.run(_release_worker, on_error="ignore")


def _run_on_worker(job: Job) -> Outcome:
    return _workers_children.run(job)


def _release_worker() -> None:
    _workers_children.release_idle()
