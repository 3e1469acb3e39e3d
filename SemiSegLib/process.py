"""Child processes under Qt's event loop. Python's threads would starve while Qt idles."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import qt

_KEPT_BYTES = 4000
_PIECE_BYTES = 1 << 20


class Process:
    """`ended` gets None after a clean exit, and otherwise how the process ended and its last words."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        output: Callable[[bytes], None],
        ended: Callable[[str | None], None],
    ) -> None:
        self._output, self._ended, self._errors, self._program = output, ended, b"", command[0]
        self._unsent: deque[memoryview] = deque()
        self._process = process = qt.QProcess(qt.QCoreApplication.instance())
        variables = qt.QProcessEnvironment()
        for name, value in environment.items():
            variables.insert(name, value)
        process.setProcessEnvironment(variables)
        self._slots: dict[str, Callable[..., None]] = {
            "readyReadStandardOutput()": self._read,
            "readyReadStandardError()": self._read,
            "bytesWritten(qint64)": lambda _: self._write_more(),
            "finished(int,QProcess::ExitStatus)": self._finished,
            "errorOccurred(QProcess::ProcessError)": self._failed,
        }
        for signal, slot in self._slots.items():
            connect(process, signal, slot)
        process.start(command[0], list(command[1:]))

    def write(self, parts: Sequence[bytes | memoryview]) -> None:
        """In pieces: Qt copies what it is given twice, which stalls the window for a whole image."""
        for part in (memoryview(data) for data in parts):
            self._unsent += (part[start : start + _PIECE_BYTES] for start in range(0, len(part), _PIECE_BYTES))
        self._write_more()

    def _write_more(self) -> None:
        while self._unsent and self._process.bytesToWrite() < _PIECE_BYTES:
            self._process.write(qt.QByteArray(bytes(self._unsent.popleft())))

    def _read(self) -> None:
        self._errors = (self._errors + self._process.readAllStandardError().data())[-_KEPT_BYTES:]
        if data := self._process.readAllStandardOutput().data():
            self._output(data)

    def _failed(self, error: int) -> None:
        if error == qt.QProcess.FailedToStart:
            # Windows reports this from within start(), before the caller has this object.
            qt.QTimer.singleShot(0, lambda: self._end(f"{self._program} could not be started"))

    def _end(self, failure: str | None) -> None:
        if self._slots:
            self.kill()
            self._ended(failure)

    def _finished(self, code: int, status: int) -> None:
        self._read()
        words = [line.strip() for line in self._errors.decode(errors="replace").splitlines() if line.strip()]
        how = "it crashed or was killed, perhaps for lack of memory" if status else f"exit status {code}"
        self._end(": ".join([how, *words[-1:]]) if code or status else None)

    def kill(self) -> None:
        """No callback follows."""
        if self._disconnect():
            self._process.kill()
            self._process.waitForFinished(1000)
            self._process.deleteLater()

    def outlast(self) -> None:
        """Block until the process ends. No callback follows."""
        if self._disconnect():
            self._process.waitForFinished(-1)

    def _disconnect(self) -> bool:
        slots, self._slots = self._slots, {}
        for signal in slots:
            self._process.disconnect(signal)
        return bool(slots)


def connect(sender: Any, signal: str, slot: Callable[..., object]) -> None:
    """PythonQt only returns False for a misspelt signal."""
    if not sender.connect(signal, slot):
        raise AttributeError(f"{sender} has no signal {signal}")
