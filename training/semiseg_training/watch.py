"""A training run as another process sees it, through the files in its output folder. Needs no torch."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from semiseg.errors import SemiSegError
from semiseg.files import read_json, write_json
from semiseg.models.card import CARD_FILE
from semiseg_training.comparison import COMPARISON_FILE, Comparison

WORK_FOLDER = "unfinished"
CURVES_FILE = "curves.png"
Stage = Literal["starting", "training", "stopped", "comparing", "finished"]


class StoppedError(SemiSegError):
    """The run was asked to stop, and has saved its checkpoint."""


@dataclass(frozen=True)
class Progress:
    stage: Stage = "starting"
    share: float = 0.0  # of the training, from 0 to 1
    step: int = 0
    seconds: float = 0.0
    validation_dice: float | None = None


class Watch:
    """A panel calls `reset`, starts `semiseg train DATASET --output OUTPUT`, and polls until that process ends.

    After `stop` the process saves and exits with status 0, and the stage is "stopped". After a stop or a kill the
    run is `resumable`: the same command goes on. A finished `output` is a model folder.
    """

    def __init__(self, output: Path) -> None:
        self.output, self.work = output, output / WORK_FOLDER
        self._stop, self._progress = self.work / "stop", self.work / "progress.json"

    @property
    def finished(self) -> bool:
        return (self.output / CARD_FILE).exists()

    @property
    def resumable(self) -> bool:
        return self._progress.exists() and not self.finished

    @property
    def curves(self) -> Path | None:
        """A picture, redrawn every few seconds."""
        return next((path for path in (self.output / CURVES_FILE, self.work / CURVES_FILE) if path.exists()), None)

    def progress(self) -> Progress:
        if self.finished:
            return Progress("finished", 1.0)
        try:
            return Progress(**read_json(self._progress))
        except OSError:
            return Progress()

    def comparison(self) -> Comparison | None:
        """Of a finished run on an annotators' dataset; `str` of it is the summary."""
        path = self.output / COMPARISON_FILE
        return Comparison.from_dict(read_json(path)) if self.finished and path.exists() else None

    def stop(self) -> None:
        if not self.finished:
            self.work.mkdir(parents=True, exist_ok=True)
            self._stop.touch()

    def reset(self) -> None:
        """Forget an earlier request to stop."""
        self._stop.unlink(missing_ok=True)
        if self.resumable:
            self.report(replace(self.progress(), stage="starting"))

    @property
    def stop_requested(self) -> bool:
        return self._stop.exists()

    def report(self, progress: Progress) -> None:
        with suppress(PermissionError):  # Windows, while the panel reads it
            write_json(self._progress, asdict(progress))
