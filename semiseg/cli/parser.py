"""The commands and their options. It imports nothing heavy, so that --help is instant."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

from semiseg import __version__
from semiseg.cli.dataset_parser import add_dataset_actions
from semiseg.export.cardiac import EXPORTS
from semiseg.export.lesion import EXPORTS as LESION_EXPORTS

_LONGEST_TIMEOUT_S = 1_000_000  # Windows's timers reach little further


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="semiseg",
        description="Segment and measure short-axis cine MRI, and lesions in photographs. "
        "For research only; not a medical device.",
    )
    parser.add_argument("--version", action="version", version=f"semiseg {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose)

    demo = command("demo", "segment a synthetic beating heart of known volumes")
    demo.add_argument("--output", type=Path, default=Path("semiseg-demo"), metavar="DIR", help="default: %(default)s")
    _add_scene(demo)
    _add_model(demo)

    cardiac = command("cardiac", "segment and measure cines")
    _add_cohort(cardiac, "a NIfTI, NRRD or MetaImage file, DICOM, an ACDC patient's folder, or a folder of these")
    cardiac.add_argument(
        "--series", type=_numbers, default=(), metavar="N[,N...]", help="take these DICOM series of a single study"
    )
    cardiac.add_argument(
        "--subjects", type=Path, metavar="FILE", help="CSV: case, height_cm, weight_kg, heart_rate_bpm"
    )
    _add_export(cardiac, EXPORTS)
    _add_scene(cardiac)
    _add_model(cardiac)
    _add_subject(cardiac)

    lesion = command("lesion", "segment and measure skin lesions or polyps in photographs")
    _add_cohort(lesion, "a JPEG, PNG, TIFF, BMP, WebP or DICOM picture, or a folder of these")
    lesion.add_argument("--model", metavar="skin|polyp|PATH", help="default: skin")
    scale = lesion.add_mutually_exclusive_group()
    _add_calibration(scale)
    scale.add_argument("--calibrations", type=Path, metavar="FILE", help="CSV: case, mm_per_pixel")
    _add_export(lesion, LESION_EXPORTS)
    _add_scene(lesion)
    _add_device(lesion)

    measure = command("measure", "print the metrics of existing labels as JSON")
    measure.add_argument(
        "labels", type=Path, metavar="LABELS", help="a label file, a mask, or a result's or ACDC folder"
    )
    measure.add_argument("--label-map", metavar="MAP", help="another tool's values, as in lv=1,myocardium=2,rv=3")
    for phase in ("ed", "es", "rv-ed", "rv-es"):
        measure.add_argument(f"--{phase}-frame", type=int, metavar="N", help="set this phase (frames count from 0)")
    measure.add_argument(
        "--accept-gaps", action="store_true", help="measure despite a missing slice or a doubtful view"
    )
    _add_subject(measure)
    _add_calibration(measure)

    add_dataset_actions(command("dataset", "keep the annotators' dataset: add, rank, approve, import, export"))

    train = command("train", "train a model; the same command resumes a stopped run")
    _add_dataset(train)
    train.add_argument("--output", type=Path, required=True, metavar="MODEL", help="the new model's folder")
    train.add_argument("--recipe", metavar="R", help="default, paper, retrain (a dataset's own), or a TOML file")
    train.add_argument("--minutes", type=float, metavar="M", help="fit the recipe's schedule into this time")
    train.add_argument("--labelled", default="train", metavar="SPLIT", help="use only this split's labels")
    _add_cavity_slices(train)
    start = train.add_mutually_exclusive_group()
    start.add_argument("--model", type=Path, metavar="PATH", help="fine-tune this model, not the bundled one")
    start.add_argument("--from-scratch", action="store_true", help="start from random weights")
    _add_device(train)

    evaluate = command("evaluate", "score a model against a dataset's labels, as JSON")
    _add_dataset(evaluate)
    evaluate.add_argument("--split", default="validation", help="default: %(default)s")
    evaluate.add_argument("--corrupted", action="store_true", help="also score under fixed kinds of damage")
    _add_cavity_slices(evaluate)
    _add_model(evaluate)
    return parser


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = build_parser()
    options = parser.parse_args(arguments)
    if "lists" in options and not (options.inputs or options.lists):
        parser.error(f"{options.command} needs an INPUT or --list FILE")
    return options


def _add_cohort(parser: argparse.ArgumentParser, inputs: str) -> None:
    parser.add_argument("inputs", nargs="*", type=Path, metavar="INPUT", help=inputs)
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="gets a folder for each case")
    group = parser.add_argument_group("for a cohort (the same command resumes a stopped run)")
    group.add_argument(
        "--list", dest="lists", action="append", default=[], type=Path, metavar="FILE", help="an INPUT on each line"
    )
    place = group.add_mutually_exclusive_group()
    place.add_argument("--jobs", type=_count, default=1, metavar="N", help="cases at a time; default: %(default)s")
    place.add_argument("--scheduler", metavar="ADDRESS", help="run the cases on this Dask cluster")
    group.add_argument(
        "--timeout", type=_seconds, default=1800, metavar="S", help="give a case up after this; default: %(default)s s"
    )


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, got {text!r}")
    return int(text)


def _seconds(text: str) -> int:
    return min(_count(text), _LONGEST_TIMEOUT_S)


def _numbers(text: str) -> tuple[int, ...]:
    try:
        return tuple(sorted({int(part) for part in text.split(",")}))
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be numbers, as in 5 or 5,6,7, got {text!r}") from None


def _add_dataset(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dataset", type=Path, metavar="DATASET", help="made by `dataset init`, or a plain folder of labelled cases"
    )


def _add_cavity_slices(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cavity-slices", type=Path, metavar="DIR", help="PNG slices with masks of the LV cavity")


def _add_export(parser: argparse.ArgumentParser, formats: Iterable[str]) -> None:
    parser.add_argument(
        "--export", dest="exports", action="append", default=[], choices=formats, help="also write this; repeatable"
    )


def _add_calibration(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--mm-per-pixel", type=float, metavar="X", help="the scale of a single photograph")


def _add_scene(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scene", action="store_true", help="also write scene.mrb, to edit in 3D Slicer")


def _add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", metavar="D", help="auto (default), cpu, cuda, cuda:N or mps")


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="PATH", help="a model's folder; default: the bundled model")
    _add_device(parser)


def _add_subject(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for a single patient (these replace the source's values)")
    for name in ("height-cm", "weight-kg", "heart-rate-bpm"):
        group.add_argument(f"--{name}", type=float, metavar="X")
