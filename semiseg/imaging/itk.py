"""SimpleITK, whose readers print what goes wrong and do not always raise."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import SimpleITK

itk: Any = SimpleITK  # it is not annotated


@contextmanager
def complaints(fatal: str = ".") -> Iterator[None]:
    """Silence standard error, and raise if it matches `fatal`: after such damage a reader returns made-up voxels."""
    sys.stderr.flush()
    saved, failed = os.dup(2), False
    with tempfile.TemporaryFile() as capture:
        os.dup2(capture.fileno(), 2)
        try:
            yield
        except RuntimeError:
            failed = True
        finally:
            os.dup2(saved, 2)
            os.close(saved)
        capture.seek(0)
        complaint = capture.read().decode(errors="replace").strip()
    if failed or re.search(fatal, complaint):
        raise ValueError(complaint or "its header cannot be read")
