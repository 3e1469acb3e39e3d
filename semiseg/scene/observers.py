"""VTK observers that end with their owner.

A plain one keeps its callback's owner alive in a cycle, and collecting that cycle crashes the process.
"""

import weakref
from collections.abc import Callable, Iterable

from semiseg.scene.images import Node


class Observers:
    def __init__(self) -> None:
        self._tags: dict[Node, dict[int, int]] = {}
        weakref.finalize(self, _remove, self._tags, lambda _: True).atexit = False

    def add(self, subject: Node, events: Iterable[int], method: Callable[[], None], priority: float = 0) -> None:
        """Call a bound method on each of the events that is not yet observed."""
        tags, reference = self._tags.setdefault(subject, {}), weakref.WeakMethod(method)
        for event in set(events) - tags.keys():
            tags[event] = subject.AddObserver(event, lambda *_: (alive := reference()) and alive(), priority)

    def remove(self, which: Callable[[Node], bool]) -> None:
        _remove(self._tags, which)


def _remove(tags: dict[Node, dict[int, int]], which: Callable[[Node], bool]) -> None:
    for subject in [subject for subject in tags if which(subject)]:
        for tag in tags.pop(subject).values():
            subject.RemoveObserver(tag)
