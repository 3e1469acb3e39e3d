"""`semiseg evaluate`."""

import logging
from argparse import Namespace

from semiseg.cardiac.model import load_cardiac_model
from semiseg.files import to_json
from semiseg_training.cardiac.evaluate import evaluate_cardiac


def run(options: Namespace) -> int:
    model = load_cardiac_model(options.model, device=options.device)
    logging.getLogger("semiseg").info("Device: %s", model.device.description)
    print(to_json(evaluate_cardiac(options.dataset, model, split=options.split)), end="")
    return 0
