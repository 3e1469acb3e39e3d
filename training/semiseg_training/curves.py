"""The training log as a picture."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from semiseg.files import replacing
from semiseg_training.trainer import LOG_FILE
from semiseg_training.watch import CURVES_FILE


def plot_log(folder: Path) -> None:
    """Draw the folder's log.csv beside it."""
    log = np.atleast_1d(np.genfromtxt(folder / LOG_FILE, delimiter=",", names=True))
    figure = Figure((10, 4), layout="constrained")
    losses, scores = figure.subplots(1, 2)
    for name in log.dtype.names or ():
        if name not in ("step", "seconds", "rate"):
            known = log[np.isfinite(log[name])]
            axes, style = (scores, ".-") if name.startswith("validation_") else (losses, "-" if len(known) > 1 else ".")
            axes.plot(known["step"], known[name], style, label=name.removeprefix("validation_"))
    losses.set(title="Training", xlabel="step", yscale="log")
    scores.set(title="Validation", xlabel="step")
    for axes in (losses, scores):
        if axes.lines:
            axes.legend()
    # Windows refuses to replace the picture while a panel reads it.
    with suppress(PermissionError), replacing(folder / CURVES_FILE) as partial:
        figure.savefig(partial)
