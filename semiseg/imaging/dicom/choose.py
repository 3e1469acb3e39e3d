"""Which of a study's stacks is the short-axis cine. Geometry and timing decide: descriptions differ at every site."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from semiseg.errors import SemiSegError, printable
from semiseg.imaging.cine import Note
from semiseg.imaging.dicom.stacks import Stack
from semiseg.imaging.series import listed

_USUAL_LONG_AXIS = np.array([0.66, -0.60, -0.45])  # the apex points left, forward and down
_USUAL_COSINE, _PARALLEL_COSINE, _ACROSS_COSINE = np.cos(np.radians([40, 10, 80]))
_STACK_SLICES, _WHOLE_SLICES = 3, 6
_NEXT_SLICE = (0.5, 1.75)  # of the usual gap
_LISTED = 8


class UndecidedError(SemiSegError):
    """`options` has the description of each stack that a person could take, by its series."""

    def __init__(self, message: str, stacks: Sequence[Stack]) -> None:
        super().__init__(message)
        self.options = {stack.series: _described(stack) for stack in stacks}


def choose_stack(stacks: Sequence[Stack], *, chosen: bool) -> tuple[Stack, list[Note]]:
    """`chosen` says that a person named these series."""
    cines = [stack for stack in stacks if not stack.unfit]
    pool = [stack for stack in cines if len(stack.slices) >= _STACK_SLICES]
    if len(stacks) == 1 and not pool and stacks[0].unfit in ("", "a still image"):
        return stacks[0], []  # nothing to choose; measuring says what one slice or one frame cannot give
    if chosen and not pool:
        pool = cines or list(stacks)
    # A stack is out only if another is as good in both respects, and better in one.
    merits = {stack: (len(stack.slices) >= _WHOLE_SLICES, _is_short_axis(stack, cines)) for stack in pool}
    best = max(map(sum, merits.values()), default=0)
    pool = [stack for stack in pool if sum(merits[stack]) == best]
    if not best and not chosen and len(stacks) > len(pool):
        raise SemiSegError(f"it holds no short-axis cine, only {_inventory(stacks)}; --series takes one regardless")
    if len({merits[stack] for stack in pool}) == 1:
        pool = [stack for stack in pool if stack.slices[0].times_ms] or pool
        pool = [stack for stack in pool if not stack.first.contrast.derived] or pool
    if len(pool) > 1 and len({stack.series for stack in pool}) == 1:
        raise SemiSegError(
            f"{len(pool)} stacks fit equally and share the series number {listed(pool[0].series)}; export one alone"
        )
    if len(pool) > 1:
        options = " or ".join(map(_described, pool[:_LISTED]))
        raise UndecidedError(f"{len(pool)} stacks fit equally; choose with --series: {options}", pool)
    (stack,) = pool
    notes = _check_complete(stack, cines, chosen=chosen)
    if stack.unfit:
        notes.append(("not_a_cine", f"By its tags, series {listed(stack.series)} is {stack.unfit}."))
    elif not merits[stack][1] and not chosen and len(stacks) > 1:
        text = f"Series {listed(stack.series)} is the only cine stack, but does not lie as a short axis usually does."
        notes.append(("unusual_orientation", text))
    return stack, notes


def _is_short_axis(stack: Stack, cines: Sequence[Stack]) -> bool:
    """It lies as most do or, for a heart that lies otherwise, two long-axis views cross it at right angles."""
    if abs(stack.normal @ _USUAL_LONG_AXIS) >= _USUAL_COSINE:
        return True
    views = [
        other.normal
        for other in cines
        if len(other.slices) <= _STACK_SLICES and abs(other.normal @ stack.normal) <= _ACROSS_COSINE
    ]
    return any(abs(a @ b) < _PARALLEL_COSINE for a, b in combinations(views, 2))


def _check_complete(stack: Stack, cines: Sequence[Stack], *, chosen: bool) -> list[Note]:
    """A slice with another matrix or tilt cannot join the stack, and to leave it out unasked would lose its volume."""
    places = stack.origins_mm @ stack.normal
    if len(places) < 2:
        return []
    gap = np.median(np.diff(places))
    for other in cines:
        same_kind = other.first.contrast == stack.first.contrast and len(other.slices) < len(places)
        if same_kind and abs(other.normal @ stack.normal) >= _PARALLEL_COSINE:
            grid = other.first.grid
            centres = other.origins_mm + np.array(grid.shape[::-1]) / 2 @ np.reshape(grid.steps_mm, (2, 3))
            distances = np.abs((centres @ stack.normal)[:, None] - places).min(1) / gap
            if ((distances > _NEXT_SLICE[0]) & (distances < _NEXT_SLICE[1])).any():
                cause = f"{listed(other.series)} continues the stack with another size, spacing or tilt"
                if chosen and set(other.series) <= set(stack.series):
                    return [("slice_left_out", f"Part of series {cause}, and was left out.")]
                raise UndecidedError(
                    f"series {cause}; to go on without it, give --series {listed(stack.series)}", [stack]
                )
    return []


def _described(stack: Stack) -> str:
    name = f' "{printable(text)}"' if (text := stack.first.series.description) else ""
    return f"series {listed(stack.series)}{name} ({len(stack.slices)} slices, {stack.frames} frames)"


def _inventory(stacks: Sequence[Stack]) -> str:
    lines = list(
        dict.fromkeys(
            f"series {listed(stack.series)} ({stack.unfit or f'a cine of {len(stack.slices)} slice(s)'})"
            for stack in sorted(stacks, key=lambda stack: -len(stack.slices) * stack.frames)
        )
    )
    return ", ".join(lines[:_LISTED]) + (f" and {len(lines) - _LISTED} more" if len(lines) > _LISTED else "")
