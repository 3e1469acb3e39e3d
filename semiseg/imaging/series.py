"""Choosing among a study's series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from semiseg.errors import SemiSegError, printable


@dataclass(frozen=True)
class Candidate:
    series: tuple[int, ...]
    description: str  # can name the patient: show it, but never store it
    slices: int
    frames: int

    def __str__(self) -> str:
        name = f' "{printable(self.description)}"' if self.description else ""
        return f"series {listed(self.series)}{name} ({self.slices} slices, {self.frames} frames)"


class SeriesChoiceError(SemiSegError):
    """A person has to say which series to take. Read the case again with a candidate's `series`."""

    def __init__(self, message: str, candidates: Sequence[Candidate]) -> None:
        super().__init__(message)
        self.candidates = tuple(candidates)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.candidates)


def listed(series: Sequence[int]) -> str:
    """As `--series` takes them."""
    return ",".join(map(str, series))
