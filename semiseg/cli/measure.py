"""`semiseg measure`."""

from argparse import Namespace

from semiseg.api import measure_labels
from semiseg.cardiac.label_check import parse_label_map
from semiseg.files import to_json


def run(options: Namespace) -> int:
    others = {name: value for name, value in vars(options).items() if name not in ("command", "labels", "label_map")}
    label_map = None if options.label_map is None else parse_label_map(options.label_map)
    print(to_json(measure_labels(options.labels, label_map=label_map, **others)), end="")
    return 0
