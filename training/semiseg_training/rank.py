"""Pseudo-labels and a place in the queue for a dataset's open cases."""

import logging
from pathlib import Path

from semiseg.errors import SemiSegError, explain
from semiseg_training.store import Dataset
from semiseg_training.task import load_task

_log = logging.getLogger("semiseg")


def rank(dataset: Dataset, model: str | Path | None = None, *, device: str = "auto") -> tuple[int, int]:
    """Returns how many cases it ranked and how many failed. Each is stored at once, so a stopped run loses none."""
    judge = load_task(dataset.task).judge(model or dataset.bundled_model, device)
    due = [
        entry.id
        for entry in dataset.entries()
        if entry.state == "open" and not (entry.rank and entry.rank.model == judge.identity)
    ]
    ranked = failed = 0
    for number, name in enumerate(due, start=1):
        try:
            case = dataset.case(name)
            case.propose(judge.propose(case.image()))
            ranked += 1
        except (SemiSegError, FileNotFoundError) as error:
            if name in dataset:  # or someone has purged it meanwhile
                failed += 1
                _log.error("Case %s: %s", name, explain(error))
        _log.info("Ranked %d of %d", number, len(due))
    return ranked, failed
