"""Slicer's side of the worker process, which stays warm between jobs and is started anew after any mishap."""

import os
import signal
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import qt

from semiseg.errors import SemiSegError, explain
from semiseg.worker.messages import Channel, Decoder, Message, encode
from SemiSegLib.interpreter import worker_interpreter
from SemiSegLib.job import Job
from SemiSegLib.process import Process

Call = Callable[[Channel], Any]  # runs in the worker, so it is a module's function or a partial of one


@dataclass(frozen=True)
class _Request:
    job: Job
    call: Call
    take: Callable[[Any], Any]


class Worker:
    def __init__(self) -> None:
        self.pid: int | None = None
        self.device = ""  # which one the model last ran on, and why
        self._process: Process | None = None
        self._decoder = Decoder()
        self._queue: deque[_Request] = deque()  # the first is under way

    def submit(self, job: Job, call: Call, take: Callable[[Any], Any] = lambda answer: answer) -> None:
        """`take` makes the job's result from what the call returns."""
        self._queue.append(_Request(job, call, take))
        if len(self._queue) == 1:
            self._send()

    def cancel(self, job: Job) -> None:
        """The other jobs go on."""
        under_way = bool(self._queue) and self._queue[0].job is job
        self._queue = deque(request for request in self._queue if request.job is not job)
        if under_way:
            self._kill()
            if self._queue:
                self._send()
        job.end(cancelled=True)

    def stop(self) -> None:
        """Cancel every job and end the process."""
        requests, self._queue = self._queue, deque()
        self._kill()
        for request in requests:
            request.job.end(cancelled=True)

    def _kill(self) -> None:
        if self.pid:
            # Slicer's Python is a launcher, and killing that alone would leave its child running.
            with suppress(OSError):
                os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        if self._process:
            self._process.kill()
        self._process, self.pid, self._decoder = None, None, Decoder()

    def _send(self) -> None:
        try:
            if self._process is None:
                interpreter = worker_interpreter()
                self._process = Process(interpreter.command, interpreter.environment, self._receive, self._died)
            self._process.write(encode({"call": self._queue[0].call}))
        except (SemiSegError, MemoryError) as error:
            self._finish({"kind": "failed", "cause": explain(error)})

    def _receive(self, data: bytes) -> None:
        decoder = self._decoder
        try:
            messages = list(decoder.feed(data))
        except Exception as error:
            messages = [{"kind": "failed", "cause": explain(error), "restart": True}]
        for message in messages:
            if decoder is not self._decoder:  # a listener has stopped the worker
                return
            match message["kind"]:
                case "started":
                    self.pid = message["pid"]
                case "device":
                    self.device = message["device"]
                case "progress":
                    self._queue[0].job.report(message["share"])
                case "text":
                    self._queue[0].job.write(message["stream"], message["text"])
                case _:
                    self._finish(message)

    def _died(self, how: str | None) -> None:
        self.pid = None
        cause = f"the worker process stopped ({how or 'exit status 0'}). Nothing is lost; try again"
        self._finish({"kind": "failed", "cause": cause, "restart": True})

    def _finish(self, reply: Message) -> None:
        if reply.get("restart"):
            self._kill()
        if not self._queue:
            return
        request = self._queue.popleft()
        if self._queue:
            self._send()
        if reply["kind"] == "failed":
            request.job.choices = reply.get("choices", ())
            request.job.end(cause=reply["cause"])
            return
        try:
            result = request.take(reply["result"])
        except Exception as error:
            request.job.end(cause=explain(error))
        else:
            # Taking a result in and showing it each hold the window up, so it gets a turn between the two.
            request.job.cancellable = False
            qt.QTimer.singleShot(0, lambda: request.job.end(result=result))


@cache
def shared_worker() -> Worker:
    """The one that both modules use."""
    return Worker()
