"""Slicer --no-main-window --python-script headless.py -- cardiac INPUT... --output DIR

Takes the `semiseg` command's arguments, and gives its outputs and exit status.
"""

import sys
from pathlib import Path

import slicer


def main(arguments: list[str]) -> int:
    sys.path.append(str(Path(__file__).resolve().parents[1]))
    import SemiSegLib.interpreter
    from semiseg.errors import explain
    from semiseg.worker.command import run_command

    try:
        interpreter = SemiSegLib.interpreter.worker_interpreter()
        return run_command(interpreter.command, interpreter.environment, arguments)
    except Exception as error:
        print(f"semiseg: {explain(error)}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    status = 1
    try:
        status = main(sys.argv[1:])
    finally:
        slicer.util.exit(status)  # a script never ends Slicer by itself
