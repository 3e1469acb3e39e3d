"""What the commands that run a cohort share."""

from argparse import Namespace
from collections.abc import Mapping

from semiseg.batch.lists import read_list
from semiseg.batch.naming import name_cases
from semiseg.batch.runner import run_cohort
from semiseg.batch.task import Case, Task
from semiseg.results import check_scene_libraries


def named_cases(options: Namespace, task: Task) -> dict[str, Case]:
    inputs = [*options.inputs, *(path for file in options.lists for path in read_list(file))]
    if options.scheduler:  # its workers have another working directory
        inputs = [path.absolute() for path in inputs]
    return name_cases((case for path in inputs for case in task.find_cases(path)), options.output)


def run_cases(options: Namespace, cases: Mapping[str, tuple[Case, Task]]) -> int:
    """Returns the exit status."""
    if options.scene and not (options.write_scene or options.scheduler):
        check_scene_libraries()
    failures = run_cohort(
        cases,
        options.output.absolute() if options.scheduler else options.output,
        timeout_s=options.timeout,
        jobs=options.jobs,
        scheduler=options.scheduler,
        write_scene=options.write_scene,
    )
    return int(failures > 0)
