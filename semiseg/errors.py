"""The one exception that users are meant to read."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class SemiSegError(Exception):
    """A failure whose one-line message names its cause."""


def first_line(error: BaseException) -> str:
    """A library's error as one line."""
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return next((line.strip() for line in text.splitlines() if line.strip()), type(error).__name__)


@contextmanager
def about(source: object) -> Iterator[None]:
    """Name `source` in any failure to read it."""
    try:
        yield
    except (SemiSegError, OSError, ValueError) as error:
        message = first_line(error)
        raise SemiSegError(message if message.startswith(str(source)) else f"{source}: {message}") from error


def explain(error: Exception) -> str:
    """Any failure as one printable line."""
    if isinstance(error, SemiSegError):
        text = str(error)
    elif isinstance(error, OSError):
        text = f"{error.filename}: {first_line(error)}" if error.filename else first_line(error)
    elif isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        text = f"out of memory ({first_line(error)}); close other programs, or choose the device cpu"
    elif isinstance(error, ModuleNotFoundError):
        text = f"the Python package {error.name} is not installed in {sys.executable}"
    else:
        text = f"unexpected {type(error).__name__}: {first_line(error)}"
    return printable(text)


def printable(text: str) -> str:
    """File names can hold line breaks and a terminal's control codes."""
    return "".join(character if character.isprintable() else "?" for character in text)
