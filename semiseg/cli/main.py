"""The entry point: runs a command, and turns every failure into one line."""

import io
import logging
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

from semiseg.cli.parser import parse
from semiseg.errors import explain

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None, write_scene: Callable[..., None] | None = None) -> int:
    """`write_scene` serves --scene in place of slicer-core."""
    options = parse(arguments)
    options.write_scene = write_scene
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a log file's code page lacks most names' letters
        sys.stdout.reconfigure(errors="backslashreplace")
    log, handler = logging.getLogger("semiseg"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        status: int = import_module(f"semiseg.cli.{options.command}").run(options)
    except KeyboardInterrupt:
        print("semiseg: stopped", file=sys.stderr)
        return _INTERRUPTED
    except Exception as error:
        if os.environ.get("SEMISEG_DEBUG"):
            raise
        print(f"semiseg: {explain(error)}", file=sys.stderr)
        return 1
    finally:
        log.removeHandler(handler)
    return status
