"""Running the command line in a worker, as headless Slicer does."""

import io
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from semiseg.errors import SemiSegError, explain
from semiseg.worker.messages import Channel


def run_command(worker: Sequence[str], environment: Mapping[str, str], arguments: Sequence[str]) -> int:
    """`worker` is the command that starts the worker. Returns the command line's exit status."""
    from semiseg.scene.bundle import write_scene

    with subprocess.Popen(worker, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        channel = Channel(process.stdout, process.stdin)
        for message in channel.incoming:
            match message["kind"]:
                case "started":
                    channel.send(call=partial(command, arguments=list(arguments)))
                case "text":
                    print(message["text"], end="", file=getattr(sys, message["stream"]), flush=True)
                case "scene":
                    try:
                        write_scene(message["result"], message["path"])
                    except Exception as error:
                        channel.send(cause=explain(error))
                    else:
                        channel.send(cause=None)
                case "failed":
                    raise SemiSegError(message["cause"])
                case "done":
                    return int(message["result"])
    raise SemiSegError(f"the worker process ended unexpectedly with status {process.returncode}")


def command(link: Channel, arguments: list[str]) -> Any:
    """Slicer prints the text and, having the libraries for it, writes the scenes."""
    from semiseg.cli.main import main

    def write_scene(result: Any, path: Path) -> None:
        link.send(kind="scene", path=path, result=result)
        if cause := next(link.incoming)["cause"]:
            raise SemiSegError(cause)

    with redirect_stdout(_Text(link, "stdout")), redirect_stderr(_Text(link, "stderr")):
        try:
            return main(arguments, write_scene)
        except SystemExit as stop:  # argparse's, after --help or a bad option
            return stop.code


class _Text(io.StringIO):
    def __init__(self, channel: Channel, stream: str) -> None:
        super().__init__()
        self._channel, self._stream = channel, stream

    def write(self, text: str, /) -> int:
        self._channel.send(kind="text", stream=self._stream, text=text)
        return len(text)
