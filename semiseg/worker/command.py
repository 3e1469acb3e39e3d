"""Running the command line in a worker, as headless Slicer does."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from semiseg.cardiac.result import assess
from semiseg.errors import SemiSegError, explain
from semiseg.scene.bundle import write_scene
from semiseg.worker.messages import Channel, unpack_cine


def run_command(worker: Sequence[str], environment: Mapping[str, str], arguments: Sequence[str]) -> int:
    """`worker` is the command that starts the worker. Returns the command line's exit status."""
    with subprocess.Popen(worker, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        channel = Channel(process.stdout, process.stdin)
        for message in channel.incoming:
            match message["kind"]:
                case "started":
                    channel.send(task="command", arguments=list(arguments))
                case "text":
                    print(message["text"], end="", file=getattr(sys, message["stream"]), flush=True)
                case "scene":
                    try:
                        write_scene(
                            assess(unpack_cine(message), message["labels"], message["model"]), Path(message["path"])
                        )
                    except Exception as error:
                        channel.send(cause=explain(error))
                    else:
                        channel.send(cause=None)
                case "failed":
                    raise SemiSegError(message["cause"])
                case "done":
                    return int(message["status"])
    raise SemiSegError(f"the worker process ended unexpectedly with status {process.returncode}")
