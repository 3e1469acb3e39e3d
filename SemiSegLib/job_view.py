"""A job's progress, time left and Cancel button."""

import math
from collections.abc import Callable

import qt

from SemiSegLib.job import Job
from SemiSegLib.widgets import Run, button, column, label, row


class JobView:
    def __init__(self, run: Run, cancel: Callable[[], None]) -> None:
        self.text, self.bar = label(), qt.QProgressBar()
        self.cancel = button("Cancel", "Stop, and leave everything as it is", run, cancel)
        self.widget = column(self.text, row(self.bar, self.cancel))
        self.widget.hide()

    def show(self, job: Job | None) -> None:
        self.widget.visible = bool(job and job.running)
        if job and job.running:
            self.bar.setRange(0, 0 if job.share is None else 100)
            self.bar.value = round(100 * (job.share or 0))
            left = "" if job.seconds_left is None else f": about {math.ceil(job.seconds_left)} s left"
            self.text.text = f"{job.title}{left or '...'}"
            self.cancel.visible = job.cancellable
