"""The slices that batches are drawn from, in memory that does not grow with their number."""

from bisect import bisect_right
from collections.abc import Sequence

from semiseg_training.cardiac.cache import Entry

Slice = tuple[Entry, int, int]  # with its frame and its place in the stack


class Stream:
    """Reads like a list of slices, but holds only a run for each stack."""

    def __init__(self) -> None:
        self._runs: list[tuple[Entry, Sequence[int], Sequence[int]]] = []
        self._starts = [0]
        self.distinct = 0

    def add(self, entry: Entry, frames: Sequence[int], slices: Sequence[int]) -> None:
        """Each of `slices` in each of `frames`; one that is listed twice is drawn twice as often."""
        if frames:
            self._runs.append((entry, frames, slices))
            self._starts.append(len(self) + len(frames) * len(slices))
            self.distinct += len(frames) * len(set(slices))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, number: int) -> Slice:
        run = bisect_right(self._starts, number) - 1
        entry, frames, slices = self._runs[run]
        frame, index = divmod(number - self._starts[run], len(slices))
        return entry, frames[frame], slices[index]
