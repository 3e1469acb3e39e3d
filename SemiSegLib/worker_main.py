"""The script that the worker's Python runs."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    import SemiSegLib  # noqa: F401

    try:
        from semiseg.worker.server import serve
    except ImportError as error:
        sys.exit(f"{sys.executable} cannot run SemiSeg: {error}")
    serve()
