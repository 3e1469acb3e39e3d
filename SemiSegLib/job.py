"""Work that goes on while the window stays alive."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import qt

from semiseg.errors import SemiSegError

_KEPT_CHARACTERS = 4000
_REPORT_SECONDS = 0.3  # each redraw takes a core from the model, whose other threads then wait


class Job:
    """Its listeners are called as it changes. It ends with a `result`, with a `cause` of failure, or cancelled."""

    def __init__(self, title: str, *, cancellable: bool = True) -> None:
        self.title, self.cancellable = title, cancellable
        self.running, self.cancelled = True, False
        self.result: Any = None
        self.cause: str | None = None
        self.choices: Sequence[Any] = ()  # if it failed because a person must choose
        self.printed = {"stdout": "", "stderr": ""}  # the end of each
        self.share: float | None = None  # of the work that is done, once that is known
        self.seconds_left: float | None = None
        self.listeners: list[Callable[[], None]] = []
        self._first_report: tuple[float, float] | None = None
        self._next_report = 0.0

    def report(self, share: float) -> None:
        # The pace counts from the first finished part: loading and searching come only once.
        if self._first_report and share > self._first_report[1]:
            started, start_share = self._first_report
            self.seconds_left = (time.monotonic() - started) * (1 - share) / (share - start_share)
        elif share > 0:
            self._first_report = time.monotonic(), share
        self.share = share
        if time.monotonic() >= self._next_report:
            if self.seconds_left is not None:  # so the first estimate never waits
                self._next_report = time.monotonic() + _REPORT_SECONDS
            self.announce()

    def write(self, stream: str, text: str) -> None:
        self.printed[stream] = (self.printed[stream] + text)[-_KEPT_CHARACTERS:]
        self.announce()

    def end(self, *, result: Any = None, cause: str | None = None, cancelled: bool = False) -> None:
        if self.running:
            self.running, self.result, self.cause, self.cancelled = False, result, cause, cancelled
            self.announce()

    def announce(self) -> None:
        for listener in list(self.listeners):
            listener()

    def wait(self) -> Any:
        """For scripts: keep Slicer running until the job ends, then return its result or raise its failure."""
        if self.running:
            loop = qt.QEventLoop()
            self.listeners.append(lambda: None if self.running else loop.quit())
            loop.exec_()
        if self.cancelled or self.cause:
            raise SemiSegError(self.cause or f"{self.title} was cancelled")
        return self.result
