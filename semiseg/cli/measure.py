"""`semiseg measure`."""

from argparse import Namespace

from semiseg.api import measure_labels
from semiseg.cardiac.label_check import parse_label_map
from semiseg.cardiac.phases import Phases
from semiseg.files import to_json
from semiseg.imaging.cine import SUBJECT_LIMITS


def run(options: Namespace) -> int:
    others = {
        name: getattr(options, name) for name in (*SUBJECT_LIMITS, *vars(Phases()), "accept_gaps", "mm_per_pixel")
    }
    label_map = None if options.label_map is None else parse_label_map(options.label_map)
    print(to_json(measure_labels(options.labels, label_map=label_map, **others)), end="")
    return 0
