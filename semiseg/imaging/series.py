"""Choosing among a study's series, or a folder's cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from semiseg.errors import SemiSegError

if TYPE_CHECKING:
    from semiseg.imaging.cases import Case


@dataclass(frozen=True)
class Choice:
    """To take it, call `case.read(series)`. After a case is chosen, its series may still need choosing."""

    text: str  # can name the patient: show it, but never store it
    case: "Case"
    series: tuple[int, ...] = ()


class ChoiceError(SemiSegError):
    """A person has to say which case or series to take."""

    def __init__(self, message: str, choices: Sequence[Choice]) -> None:
        super().__init__(message)
        self.choices = tuple(choices)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.choices)


def listed(series: Sequence[int]) -> str:
    """As `--series` takes them."""
    return ",".join(map(str, series))
