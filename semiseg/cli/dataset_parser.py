"""The options of `semiseg dataset`."""

import argparse
import re
from pathlib import Path

from semiseg.models.card import BUNDLED


def add_dataset_actions(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, purpose: str, *, case: bool = False, signed: bool = False) -> argparse.ArgumentParser:
        made = actions.add_parser(name, help=purpose, description=purpose)
        made.add_argument("dataset", type=Path, metavar="DIR", help="the dataset's folder")
        if case:
            made.add_argument("case", metavar="CASE", help="as `semiseg dataset list` names it")
        if signed:
            made.add_argument("--annotator", metavar="NAME", help="who to record; default: your login name")
        return made

    init = action("init", "make an empty dataset")
    init.add_argument("--task", required=True, choices=BUNDLED)
    init.add_argument("--model", choices=BUNDLED["lesion"], help="the bundled lesion model to build on; default: skin")

    add = action("add", "add images; labels given with them count as approved by you", signed=True)
    add.add_argument("images", nargs="+", type=Path, metavar="IMAGE", help="a case, or a folder of cases")
    whose = add.add_mutually_exclusive_group()
    whose.add_argument("--patient", metavar="ID", help="whose they are; needed unless DICOM or ACDC's layout tells")
    whose.add_argument("--patient-per-case", action="store_true", help="where nothing tells, each is another patient's")
    add.add_argument("--side", choices=("train", "validation"), help="of a new patient; default: one in five validates")
    add.add_argument("--series", type=int, nargs="+", default=(), metavar="N", help="take these DICOM series")
    _add_hide(add)
    _add_labels(add, required=False)

    submit = action("submit", "approve labels for a stored case", case=True, signed=True)
    _add_labels(submit, required=True)

    bring = action("import", "add a folder in ACDC's or nnU-Net's layout, or with images/ and masks/", signed=True)
    bring.add_argument("source", type=Path, metavar="SOURCE")
    bring.add_argument(
        "--patient-pattern", type=_pattern, metavar="REGEX", help="finds the patient in a name, as its first group"
    )
    _add_hide(bring)
    _add_meaning(bring)

    export = action("export", "write the approved frames in nnU-Net's layout")
    target = export.add_mutually_exclusive_group(required=True)
    target.add_argument("target", nargs="?", type=Path, metavar="OUTPUT", help="a new folder")
    target.add_argument("--output", type=Path, metavar="OUTPUT", help="the same")

    action("status", "count the cases and patients").add_argument("--json", action="store_true", help="as JSON")
    action("list", "list the cases, starting with the queue", signed=True)

    rank = action("rank", "give the open cases a model's labels, and order the queue by its uncertainty")
    rank.add_argument("--model", metavar="PATH", help="a model's folder; default: the dataset's bundled model")
    rank.add_argument("--device", default="auto", metavar="D", help="auto (default), cpu, cuda, cuda:N or mps")

    reject = action("reject", "keep a case out of the queue, training and exports", case=True, signed=True)
    reject.add_argument("--reason", default="", metavar="TEXT")
    action("reopen", "put an approved or rejected case back in the queue", case=True, signed=True)
    action("purge", "delete a case with its revisions and caches, for good", case=True)


def _add_labels(parser: argparse.ArgumentParser, *, required: bool) -> None:
    parser.add_argument(
        "--labels", type=Path, required=required, metavar="FILE", help="a label file or mask, or a result's folder"
    )
    parser.add_argument("--frame", type=int, metavar="N", help="approve only this frame of a cine (from 0)")
    parser.add_argument("--replace", action="store_true", help="even if someone else has labelled or rejected it")
    _add_meaning(parser)


def _add_meaning(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--label-map", metavar="MAP", help="another tool's values, as in lv=1,myocardium=2,rv=3")
    parser.add_argument("--confirm", action="store_true", help="take doubtful labels, such as a missing structure")


def _add_hide(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--hide", type=_box, action="append", default=[], metavar="L,T,R,B", help="blank this box of pixels; repeatable"
    )


def _box(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d+(,\d+){3}", text):
        raise argparse.ArgumentTypeError(f"must be left,top,right,bottom, as in 0,0,200,40, got {text!r}")
    return tuple(map(int, text.split(",")))


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"is no regular expression: {error}") from None
