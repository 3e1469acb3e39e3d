"""`semiseg demo`: the whole job on a synthetic heart, beside the volumes that it was drawn with."""

import logging
from argparse import Namespace

from semiseg.batch.cardiac import TASK, write_cardiac
from semiseg.cardiac.measure import MYOCARDIUM_G_PER_ML, NOTICE
from semiseg.cardiac.model import load_cardiac_model
from semiseg.cardiac.phantom import make_phantom
from semiseg.cardiac.result import CONTOURS_FILE
from semiseg.cardiac.segment import segment_and_measure
from semiseg.files import replacing
from semiseg.imaging.nifti import write_nifti
from semiseg.report.table import UNKNOWN
from semiseg.results import Record, check_task, scene_writer, write_result

NAME = "synthetic-phantom"


def run(options: Namespace) -> int:
    write_scene = (options.write_scene or scene_writer()) if options.scene else None
    check_task(options.output, TASK)
    phantom, model = make_phantom(), load_cardiac_model(options.model, device=options.device)
    logging.getLogger("semiseg").info("Device: %s", model.device.description)
    result = segment_and_measure(phantom.cine, model)
    write_result(
        options.output / NAME,
        lambda folder: write_cardiac(result, folder, write_scene=write_scene),
        Record(task=TASK, key=NAME),
    )
    with replacing(options.output / f"{NAME}.nii.gz") as partial:
        write_nifti(phantom.cine, partial)

    rows = []
    for side in ("lv", "rv"):
        edv, esv = phantom.volumes_ml[side].max(), phantom.volumes_ml[side].min()
        known = (
            ("EDV (mL)", "edv_ml", edv),
            ("ESV (mL)", "esv_ml", esv),
            ("EF (%)", "ef_percent", 100 * (1 - esv / edv)),
        )
        rows += [(f"{side.upper()} {title}", f"{side}_{key}", value) for title, key, value in known]
    rows.append(("LV mass (g)", "lv_mass_g", phantom.volumes_ml["myocardium"][0] * MYOCARDIUM_G_PER_ML))
    print(f"A synthetic phantom, not a patient, segmented by {result.metrics['model']}\n")
    print(f"{'':12}{'drawn':>8}{'measured':>10}")
    for title, key, value in rows:
        measured = UNKNOWN if result.metrics[key] is None else f"{result.metrics[key]:.1f}"
        print(f"{title:12}{value:8.1f}{measured:>10}")
    print("", *result.metrics["warnings"], f"Contours: {options.output / NAME / CONTOURS_FILE}", NOTICE, sep="\n")
    return 0
