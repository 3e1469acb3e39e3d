"""`semiseg cardiac`."""

from argparse import Namespace
from dataclasses import replace

from semiseg.batch.cardiac import TASK, CardiacTask
from semiseg.batch.case_table import match_rows
from semiseg.batch.model_task import model_version
from semiseg.batch.subjects import SUBJECTS
from semiseg.cli.cohort import named_cases, run_cases
from semiseg.errors import SemiSegError
from semiseg.imaging.cine import SUBJECT_LIMITS, Subject


def run(options: Namespace) -> int:
    subject = Subject(**{name: getattr(options, name) for name in SUBJECT_LIMITS})
    task = CardiacTask(
        model=options.model and options.model.absolute(),
        model_version=model_version(options.model, TASK),
        device=options.device,
        subject=subject,
        series=options.series,
        exports=tuple(options.exports),
        scene=options.scene,
    )
    cases = named_cases(options, task)
    if len(cases) > 1 and subject != Subject():
        raise SemiSegError(
            f"height, weight and heart rate describe one patient, but there are {len(cases)} cases; use --subjects"
        )
    if len(cases) > 1 and options.series:
        raise SemiSegError(f"--series describes one study, but there are {len(cases)} cases")
    subjects = match_rows(options.subjects, cases, SUBJECTS) if options.subjects else {}
    tasks = {name: replace(task, subject=row.updated(subject)) for name, row in subjects.items()}
    return run_cases(options, {name: (case, tasks.get(name, task)) for name, case in cases.items()})
