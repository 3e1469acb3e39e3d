"""The worker's side. Each request's `call` is given the channel; the last reply has the `kind` "done" or "failed"."""

import os
import sys

from semiseg.errors import SemiSegError, explain
from semiseg.worker.messages import Channel


def serve() -> None:
    """Answer on standard output until standard input closes, as it does when Slicer ends in any way."""
    sink = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not land among the messages
    channel = Channel(sys.stdin.buffer, sink)
    channel.send(kind="started", pid=os.getpid())
    for request in channel.incoming:
        try:
            channel.send(kind="done", result=request["call"](channel))
        except Exception as error:
            # After an error of torch's, such as CUDA's, this process cannot be trusted again.
            restart, choices = not isinstance(error, SemiSegError), getattr(error, "choices", ())
            channel.send(kind="failed", cause=explain(error), restart=restart, choices=choices)
