"""`semiseg lesion`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from semiseg.batch.case_table import match_rows
from semiseg.batch.lesion import TASK, LesionTask
from semiseg.batch.model_task import model_version
from semiseg.batch.subjects import CALIBRATIONS
from semiseg.cli.cohort import named_cases, run_cases
from semiseg.errors import SemiSegError
from semiseg.imaging.photo import check_calibration
from semiseg.models.card import BUNDLED


def run(options: Namespace) -> int:
    check_calibration(options.mm_per_pixel)
    task = LesionTask(
        model=options.model if options.model in (None, *BUNDLED[TASK]) else Path(options.model).absolute(),
        model_version=model_version(options.model, TASK),
        device=options.device,
        mm_per_pixel=options.mm_per_pixel,
        exports=tuple(options.exports),
        scene=options.scene,
    )
    cases = named_cases(options, task)
    if len(cases) > 1 and options.mm_per_pixel is not None:
        raise SemiSegError(
            f"--mm-per-pixel describes one picture, but there are {len(cases)} cases; use --calibrations"
        )
    scales = match_rows(options.calibrations, cases, CALIBRATIONS) if options.calibrations else {}
    tasks = {name: replace(task, mm_per_pixel=scale) for name, scale in scales.items()}
    return run_cases(options, {name: (case, tasks.get(name, task)) for name, case in cases.items()})
