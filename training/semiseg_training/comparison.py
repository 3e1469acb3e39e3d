"""Whether a new model is better than the current one, on the validation patients. Needs no torch."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

COMPARISON_FILE, SUMMARY_FILE = "comparison.json", "comparison.txt"
ENOUGH_PATIENTS = 5
MEAN = "Mean"
Verdict = Literal["better", "worse", "no clear difference", "too few to tell"]
Scores = Mapping[str, float]  # Dice by structure


@dataclass(frozen=True)
class Row:
    structure: str
    current: float
    new: float
    interval: list[float] | None  # 95%, of the difference
    verdict: Verdict


@dataclass(frozen=True)
class Group:
    patients: int
    rows: list[Row]  # the last is the overall one

    @classmethod
    def of(cls, frames: Iterable[tuple[str, Scores, Scores]]) -> Self:
        """From each frame's patient, current scores and new scores. A patient counts once, however many frames."""
        by_patient, structures = defaultdict(list), list[str]()
        for patient, current, new in frames:
            structures = list(current)
            by_patient[patient].append([[current[name], new[name]] for name in structures])
        if not by_patient:
            return cls(0, [])
        scores = np.array([np.mean(pairs, 0) for pairs in by_patient.values()])  # patient, structure, model
        columns = dict(zip(structures, scores.swapaxes(0, 1), strict=True))
        columns |= {MEAN: scores.mean(1)} if len(structures) > 1 else {}
        return cls(len(scores), [_row(name, *pairs.T) for name, pairs in columns.items()])

    def lines(self) -> list[str]:
        lines = [f"  {'Dice':<16} current    new  change"]
        for row in self.rows:
            doubt = f"  {row.verdict} (95%: {row.interval[0]:+.3f} to {row.interval[1]:+.3f})" if row.interval else ""
            lines.append(
                f"  {row.structure:<16} {row.current:7.3f} {row.new:6.3f} {row.new - row.current:+7.3f}{doubt}"
            )
        return lines


@dataclass(frozen=True)
class Comparison:
    current_model: str
    new_model: str
    corrected: Group  # labels that a person changed, or imported
    unchanged: Group  # approved just as a model drew them

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        corrected, unchanged = (
            Group(stored[name]["patients"], [Row(**row) for row in stored[name]["rows"]])
            for name in ("corrected", "unchanged")
        )
        return cls(stored["current_model"], stored["new_model"], corrected, unchanged)

    @property
    def verdict(self) -> Verdict:
        return self.corrected.rows[-1].verdict if self.corrected.rows else "too few to tell"

    @property
    def headline(self) -> str:
        patients = _patients(self.corrected.patients)
        if self.verdict == "too few to tell":
            return f"Too few to tell: {patients} with corrected labels, and it takes {ENOUGH_PATIENTS}."
        if self.verdict == "no clear difference":
            return f"There is no clear difference between the models on {patients}."
        return f"The new model is {self.verdict} on {patients}."

    def __str__(self) -> str:
        """Its tables need a font of fixed width."""
        lines = [self.headline, f"Current: {self.current_model}", f"New: {self.new_model}"]
        for group, title in (
            (self.corrected, "Corrected or imported labels"),
            (self.unchanged, "Labels approved unchanged, which favour the model that drew them"),
        ):
            lines += ["", f"{title} ({_patients(group.patients)}):", *group.lines()] if group.patients else []
        return "\n".join(lines)


def _patients(count: int) -> str:
    return f"{count} validation patient{'s' * (count != 1)}"


def _row(structure: str, current: Any, new: Any) -> Row:
    """The interval is Student's, of the paired differences."""
    from scipy.special import stdtrit

    means, changes = (round(float(current.mean()), 4), round(float(new.mean()), 4)), new - current
    if len(changes) < ENOUGH_PATIENTS:
        return Row(structure, *means, None, "too few to tell")
    margin = stdtrit(len(changes) - 1, 0.975) * changes.std(ddof=1) / np.sqrt(len(changes))
    low, high = (round(float(changes.mean() + sign * margin), 4) for sign in (-1, 1))
    return Row(structure, *means, [low, high], "better" if low > 0 else "worse" if high < 0 else "no clear difference")
