"""The commands and their options. It imports nothing heavy, so that --help is instant."""

import argparse
from pathlib import Path

from semiseg import __version__


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="semiseg", description="Segment and measure short-axis cine MRI. For research only; not a medical device."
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
    cardiac.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="a NIfTI, NRRD or MetaImage file, a folder of DICOM, an ACDC patient's folder, or a folder of these",
    )
    cardiac.add_argument("--output", type=Path, required=True, metavar="DIR", help="gets a folder for each case")
    _add_scene(cardiac)
    _add_model(cardiac)
    _add_subject(cardiac)

    measure = command("measure", "print the metrics of existing labels as JSON")
    measure.add_argument("labels", type=Path, metavar="LABELS", help="a label file, or a result's or ACDC folder")
    measure.add_argument("--label-map", metavar="MAP", help="another tool's values, as in lv=1,myocardium=2,rv=3")
    for phase in ("ed", "es", "rv-ed", "rv-es"):
        measure.add_argument(f"--{phase}-frame", type=int, metavar="N", help="set this phase (frames count from 0)")
    measure.add_argument("--accept-gaps", action="store_true", help="measure despite a missing or empty slice")
    _add_subject(measure)

    train = command("train", "train a model; the same command resumes a stopped run")
    _add_dataset(train)
    train.add_argument("--output", type=Path, required=True, metavar="MODEL", help="the new model's folder")
    train.add_argument("--recipe", default="default", metavar="R", help="default, paper, or a TOML file")
    train.add_argument("--minutes", type=float, metavar="M", help="fit the recipe's schedule into this time")
    train.add_argument("--labelled", default="train", metavar="SPLIT", help="use only this split's labels")
    train.add_argument("--cavity-slices", type=Path, metavar="DIR", help="PNG slices with masks of the LV cavity")
    start = train.add_mutually_exclusive_group()
    start.add_argument("--model", type=Path, metavar="PATH", help="fine-tune this model, not the bundled one")
    start.add_argument("--from-scratch", action="store_true", help="start from random weights")
    _add_device(train)

    evaluate = command("evaluate", "score a model against a dataset's labels, as JSON")
    _add_dataset(evaluate)
    evaluate.add_argument("--split", default="validation", help="default: %(default)s")
    _add_model(evaluate)
    return parser


def _add_dataset(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="a folder of patients in ACDC's layout")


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
