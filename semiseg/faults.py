"""What a check finds, and how it is told."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from semiseg.structure import Structure

Metrics = dict[str, Any]  # the content of metrics.json


@dataclass(frozen=True)
class Fault:
    """The volumes of `voids` cannot be trusted in its frames. `text` has no full stop and leaves the frames out."""

    code: str
    text: str
    voids: tuple[Structure, ...] = ()
    slices: tuple[int, ...] = ()  # from 0
    frames: tuple[int, ...] = ()  # none for a fault of the whole cine

    @property
    def sentence(self) -> str:
        return f"{self.text} ({_listed('frame', self.frames)})." if self.frames else f"{self.text}."

    def as_dict(self) -> dict[str, Any]:
        """An entry of `findings` in metrics.json, where slices count from 1."""
        return {
            "code": self.code,
            "text": self.sentence,
            "frames": [int(frame) for frame in self.frames],
            "slices": [int(index) + 1 for index in self.slices],
            "voids": [structure.key for structure in self.voids],
        }


def told(faults: Sequence[Fault]) -> Metrics:
    """Their entries in metrics.json."""
    warnings = [f"{fault.code}: {fault.sentence}" for fault in faults]
    return {"warnings": warnings, "findings": [fault.as_dict() for fault in faults]}


def warning_codes(metrics: Metrics) -> list[str]:
    return sorted({warning.partition(":")[0] for warning in metrics["warnings"]})


def warning_texts(metrics: Metrics) -> list[str]:
    return [warning.partition(": ")[2] for warning in metrics["warnings"]]


def merged(faults: Iterable[Fault]) -> list[Fault]:
    """One fault for those that differ only in their frames."""
    frames: dict[Fault, set[int]] = {}
    for fault in faults:
        frames.setdefault(replace(fault, frames=()), set()).update(fault.frames)
    return [replace(fault, frames=tuple(sorted(found))) for fault, found in frames.items()]


def by_weight(faults: Iterable[Fault], phases: Set[int | None]) -> list[Fault]:
    """First those that bear on the measured frames, and of those the ones that void a value."""
    return sorted(faults, key=lambda fault: (bool(fault.frames) and phases.isdisjoint(fault.frames), not fault.voids))


def slice_names(slices: Iterable[int], count: int) -> str:
    return f"{_listed('slice', [index + 1 for index in slices])} of {count}"


def _listed(noun: str, numbers: Sequence[int]) -> str:
    """Such as "frames 0, 1, 4 to 9"."""
    parts = []
    for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [str(number) for _, number in pairs]
        parts += run if len(run) < 3 else [f"{run[0]} to {run[-1]}"]
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(parts)}"
