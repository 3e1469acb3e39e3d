"""`semiseg dataset`."""

import errno
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from semiseg.cardiac.label_check import parse_label_map
from semiseg.errors import SemiSegError, explain, printable
from semiseg.files import to_json
from semiseg.imaging.cases import Case, find_cases
from semiseg.imaging.photo_cases import PhotoCase, find_photos
from semiseg_training.store import Added, ConflictError, Dataset, DoubtfulLabelsError, Entry, PatientNeededError
from semiseg_training.store.export import export_nnunet
from semiseg_training.store.label_files import LabelFile
from semiseg_training.store.layouts import Item, find_layout, patient_in

Result = TypeVar("Result")
_ADVICE: dict[type[SemiSegError], str] = {
    PatientNeededError: "give --patient ID",
    DoubtfulLabelsError: "if that is right, add --confirm",
    ConflictError: "to go on all the same, use `dataset add` or `dataset submit` with --replace",
}


def run(options: Namespace) -> int:
    if options.action == "init":
        dataset = Dataset.create(options.dataset, options.task, bundled_model=options.model)
        print(f"Made the {dataset.task} dataset {dataset.folder}")
        return 0
    dataset = Dataset(options.dataset, annotator=getattr(options, "annotator", None))
    match options.action:
        case "add":
            return _add(dataset, options)
        case "import":
            return _import(dataset, options)
        case "rank":
            from semiseg_training.rank import rank

            ranked, failed = rank(dataset, options.model, device=options.device)
            print(f"Cases ranked: {ranked}")
            return int(failed > 0)
        case "submit":
            _submit(dataset, options)
        case "export":
            output = options.output or options.target
            print(f"Images exported to {output}: {export_nnunet(dataset, output)}")
        case "status":
            print(to_json(asdict(dataset.status())) if options.json else f"{dataset.status()}\n", end="")
        case "list":
            places = {entry.id: place for place, entry in enumerate(dataset.queue())}
            for entry in sorted(dataset.entries(), key=lambda entry: places.get(entry.id, len(places))):
                print(_line(entry))
        case "reject":
            dataset.reject(options.case, options.reason)
        case "reopen":
            dataset.reopen(options.case)
        case "purge":
            dataset.purge(options.case)
    return 0


def _line(entry: Entry) -> str:
    line = f"{entry.id}  {entry.state:<8}  {entry.side:<10}  {entry.patient}"
    if entry.state == "approved":
        frames = f"{len(entry.revision.approved_frames)} of {entry.frames} frames " * (entry.frames > 1)
        return f"{line}  {frames}by {printable(entry.revision.annotator)}"
    if entry.state == "open" and entry.rank:
        return f"{line}  score {entry.rank.score:.3f}  {' '.join(entry.rank.checks[:1])}".rstrip()
    return line


@contextmanager
def _advising() -> Iterator[None]:
    try:
        yield
    except tuple(_ADVICE) as error:
        raise SemiSegError(f"{error}; {_ADVICE[type(error)]}") from error


def _label_map(options: Namespace) -> dict[int, str] | None:
    return None if options.label_map is None else parse_label_map(options.label_map)


def _label_file(options: Namespace) -> LabelFile:
    return LabelFile(options.labels, options.frame, _label_map(options), options.confirm)


def _find(dataset: Dataset, path: Path) -> Sequence[Case | PhotoCase]:
    return find_cases(path) if dataset.task == "cardiac" else find_photos(path)


def _add(dataset: Dataset, options: Namespace) -> int:
    cases = [case for path in options.images for case in _find(dataset, path)]
    cases = [case for case in cases if not case.path.resolve().is_relative_to(dataset.folder.resolve())]
    if not cases:
        raise SemiSegError("these files are the dataset's own; `semiseg dataset submit` takes labels for a stored case")
    if (options.labels or options.series) and len(cases) > 1:
        raise SemiSegError(f"--labels and --series are for one case, not {len(cases)}; see `semiseg dataset import`")
    if not options.labels and (options.frame is not None or options.label_map):
        raise SemiSegError("--frame and --label-map describe --labels, which is not given")

    def add(case: Case | PhotoCase) -> Added:
        image = case.read(options.series) if isinstance(case, Case) else case.read()
        submission = _label_file(options).submission(image) if options.labels else None
        named = case.name if options.patient_per_case else None
        store = partial(dataset.add, image, submission=submission, hide=options.hide, side=options.side)
        try:
            return _overruling(partial(store, options.patient or case.patient_id or named), options.replace)
        except PatientNeededError:
            if not sys.stdin.isatty():
                raise
            return store(input(f"Patient ID for {printable(case.name)}: "))

    return _each([(case.name, partial(add, case)) for case in cases])


def _import(dataset: Dataset, options: Namespace) -> int:
    layout = find_layout(options.source, dataset.task, _label_map(options))
    patients = {item.name: patient_in(item.name, options.patient_pattern) for item in layout.items}

    def add(item: Item) -> Added:
        case = _find(dataset, item.image)[0]
        image, side = case.read(), layout.sides.get(item.name)
        labels = LabelFile(item.labels, None, layout.label_map, options.confirm) if item.labels else None
        patient = patients[item.name] if options.patient_pattern else case.patient_id or patients[item.name]
        submission = labels.submission(image) if labels else None
        return dataset.add(image, patient, submission=submission, hide=options.hide, side=side, only_new=True)

    status = _each([(item.name, partial(add, item)) for item in layout.items])
    if not (options.patient_pattern or any(item.image.is_dir() for item in layout.items)):
        print("Each name counts as one patient. If that is wrong, import into a new dataset with --patient-pattern.")
    if layout.left_out:
        print(f"Left out, as test cases or in no split: {layout.left_out}.")
    print(dataset.status())
    return status


def _each(jobs: list[tuple[str, Callable[[], Added]]]) -> int:
    """A case that fails is named, and the others go on."""
    status = 0
    for name, job in jobs:
        try:
            with _advising():
                added = job()
        except (SemiSegError, OSError) as error:
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise
            status = 1
            print(f"{printable(name)}: {explain(error)}", file=sys.stderr)
        else:
            print(f"{printable(name)}: {'duplicate of' if added.duplicate else 'added as'} {_line(added.entry)}")
    return status


def _submit(dataset: Dataset, options: Namespace) -> None:
    opened = dataset.open(options.case)
    submission = _label_file(options).submission(opened.image)
    if submission is None:
        raise SemiSegError(f"{options.labels} labels nothing")
    if opened.labels is not None and opened.entry.frames > 1:  # the frames that it leaves out keep their labels
        labels = opened.labels.copy()
        labels[submission.approved_frames] = submission.labels[submission.approved_frames]
        own = {name: frame for name, frame in asdict(submission.phases).items() if frame is not None}
        submission = replace(submission, labels=labels, phases=replace(opened.phases, **own))
    if not submission.model:
        submission = replace(submission, drawn=opened.drawn, model=opened.model)
    with _advising():
        print(_line(_overruling(partial(dataset.amend, options.case, submission), options.replace)))


def _overruling(call: Callable[..., Result], wanted: bool) -> Result:
    try:
        return call()
    except ConflictError as conflict:
        if not wanted:
            raise
        return call(based_on=conflict.newest.number)
