"""`semiseg cardiac`: every case gets its result or one line that says why not."""

import logging
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from semiseg.cardiac.result import METRICS_FILE, CardiacResult
from semiseg.errors import SemiSegError, about, explain, printable
from semiseg.files import read_json
from semiseg.imaging.cases import find_cases
from semiseg.imaging.cine import SUBJECT_LIMITS, Cine, Subject
from semiseg.report.summary import Row, failure_row, read_failures, summary_row, write_summary
from semiseg.report.table import headline
from semiseg.results import SUMMARY_FILE, check_replaceable, name_cases, result_folders, scene_writer, write_result

Segmenter = Callable[[Cine], CardiacResult]


def load_segmenter(options: Namespace) -> Segmenter:
    from semiseg.cardiac.model import load_cardiac_model
    from semiseg.cardiac.segment import segment_and_measure

    model = load_cardiac_model(options.model, device=options.device)
    logging.getLogger("semiseg").info("Device: %s", model.device.description)
    return lambda cine: segment_and_measure(cine, model)


def run(options: Namespace) -> int:
    subject = Subject(**{name: getattr(options, name) for name in SUBJECT_LIMITS})
    cases = name_cases([case for path in options.inputs for case in find_cases(path)], options.output)
    if len(cases) > 1 and subject != Subject():
        raise SemiSegError(f"height, weight and heart rate describe one patient, but there are {len(cases)} cases")
    write_scene = (options.write_scene or scene_writer()) if options.scene else None
    with about(options.output):
        options.output.mkdir(parents=True, exist_ok=True)
    rows, failures = read_failures(options.output / SUMMARY_FILE), {}
    segmenter: Segmenter | None = None

    def fail(name: str, error: Exception) -> None:
        failures[name] = cause = explain(error)
        named = cause if isinstance(error, SemiSegError) else f"{printable(name)}: {cause}"
        print(f"semiseg: {named}", file=sys.stderr)

    try:
        for name, case in cases.items():
            try:
                check_replaceable(options.output / name)
                cine = case.read()
            except Exception as error:
                fail(name, error)
                continue
            # Loaded late, so that a bad file is refused at once; a bad model or device ends the whole run.
            segmenter = segmenter or load_segmenter(options)
            try:
                with about(case.path):
                    result = segmenter(replace(cine, subject=cine.subject.updated(subject)))
                write_result(options.output / name, result, key=case.key, write_scene=write_scene)
            except Exception as error:
                fail(name, error)
                continue
            print(f"{printable(name)}: {headline(result.metrics)}", *result.metrics["warnings"], sep="\n  ", flush=True)
    finally:
        rows |= {name: failure_row(cause) for name, cause in failures.items()}
        rows |= {
            name: _stored_row(options.output / name, failures.get(name)) for name in result_folders(options.output)
        }
        if rows:
            write_summary(options.output / SUMMARY_FILE, rows)
    return int(bool(failures))


def _stored_row(folder: Path, failure: str | None) -> Row:
    """An earlier result keeps its numbers if this run could not replace it, and is marked for review."""
    try:
        row = summary_row(read_json(folder / METRICS_FILE))
    except (OSError, ValueError, KeyError, TypeError) as error:
        return failure_row(f"its {METRICS_FILE} cannot be read: {error!r}")
    return row | {"status": "review", "error": failure} if failure else row
