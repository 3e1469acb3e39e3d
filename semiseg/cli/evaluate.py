"""`semiseg evaluate`."""

import logging
from argparse import Namespace

from semiseg.cardiac.model import load_cardiac_model
from semiseg.errors import SemiSegError
from semiseg.files import to_json
from semiseg.lesion.model import load_lesion_model
from semiseg_training.cardiac.evaluate import evaluate_cardiac
from semiseg_training.lesion.evaluate import evaluate_lesions
from semiseg_training.task import open_store, task_of

_log = logging.getLogger("semiseg")


def run(options: Namespace) -> int:
    if task_of(options.dataset) == "lesion":
        if options.cavity_slices:
            raise SemiSegError("--cavity-slices is for cardiac datasets")
        store = open_store(options.dataset)
        lesion = load_lesion_model(options.model or (store.bundled_model if store else None), device=options.device)
        _log.info("Device: %s", lesion.device.description)
        scores = evaluate_lesions(options.dataset, lesion, split=options.split, corrupted=options.corrupted)
    else:
        cardiac = load_cardiac_model(options.model, device=options.device)
        _log.info("Device: %s", cardiac.device.description)
        scores = evaluate_cardiac(
            options.dataset,
            cardiac,
            split=options.split,
            corrupted=options.corrupted,
            cavity_slices=options.cavity_slices,
        )
    print(to_json(scores), end="")
    return 0
