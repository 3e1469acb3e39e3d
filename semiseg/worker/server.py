"""The worker's side. Each request names a `task`; the last reply to it has the `kind` "done" or "failed"."""

import io
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from semiseg.errors import SemiSegError, explain
from semiseg.worker.messages import Channel, Message, pack_cine, unpack_cine

if TYPE_CHECKING:
    from semiseg.cardiac.model import CardiacModel
    from semiseg.cardiac.result import CardiacResult


def serve() -> None:
    """Answer on standard output until standard input closes, as it does when Slicer ends in any way."""
    sink = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not land among the messages
    channel = Channel(sys.stdin.buffer, sink)
    tasks = _Tasks(channel)
    channel.send(kind="started", pid=os.getpid())
    for request in channel.incoming:
        try:
            reply = getattr(tasks, request["task"])(request) | {"kind": "done"}
        except Exception as error:
            # After an error of torch's, such as CUDA's, this process cannot be trusted again.
            reply = {"kind": "failed", "cause": explain(error), "restart": not isinstance(error, SemiSegError)}
        channel.send(**reply)


class _Tasks:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._loaded: tuple[object, CardiacModel] | None = None

    def read(self, request: Message) -> Message:
        from semiseg.imaging.read import read_cine

        return pack_cine(read_cine(request["path"]))

    def phantom(self, _: Message) -> Message:
        from semiseg.cardiac.phantom import make_phantom

        return pack_cine(make_phantom().cine)

    def _model(self, request: Message) -> "CardiacModel":
        from semiseg.cardiac.model import load_cardiac_model

        files = sorted(Path(request["model"]).glob("*")) if request["model"] else []
        key = request["model"], request["device"], [path.stat().st_mtime_ns for path in files]
        if self._loaded is None or self._loaded[0] != key:
            self._loaded = key, load_cardiac_model(request["model"], device=request["device"])
        return self._loaded[1]

    def warm(self, request: Message) -> Message:
        """Load the model, and prove the device with a forward pass."""
        import torch

        model = self._model(request)
        size = model.preprocessing.window_px
        if not model.logits(torch.zeros(1, size, size, device=model.device.torch_device)).isfinite().all():
            raise SemiSegError(f"the model gives no numbers on {model.device.description}")
        return {"device": model.device.description, "cuda_build": torch.version.cuda is not None}

    def segment(self, request: Message) -> Message:
        from semiseg.cardiac.segment import segment_and_measure

        model, cine = self._model(request), unpack_cine(request)

        def progress(done: int, total: int) -> None:
            self._channel.send(kind="progress", done=done, total=total, device=model.device.description)

        progress(0, len(cine.pixels))
        result = segment_and_measure(cine, model, progress)
        return {"labels": result.labels.pixels, "model": model.identity}

    def command(self, request: Message) -> Message:
        """The command line itself. Slicer prints its text and, having the libraries for it, writes its scenes."""
        from semiseg.cli.main import main

        def write_scene(result: "CardiacResult", path: Path) -> None:
            labels, model = result.labels.pixels, result.metrics["model"]
            self._channel.send(kind="scene", path=str(path), labels=labels, model=model, **pack_cine(result.cine))
            if cause := next(self._channel.incoming)["cause"]:
                raise SemiSegError(cause)

        with redirect_stdout(_Text(self._channel, "stdout")), redirect_stderr(_Text(self._channel, "stderr")):
            try:
                return {"status": main(request["arguments"], write_scene)}
            except SystemExit as stop:  # argparse's, after --help or a bad option
                return {"status": stop.code}


class _Text(io.StringIO):
    def __init__(self, channel: Channel, stream: str) -> None:
        super().__init__()
        self._channel, self._stream = channel, stream

    def write(self, text: str, /) -> int:
        self._channel.send(kind="text", stream=self._stream, text=text)
        return len(text)
