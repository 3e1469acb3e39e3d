"""Does a site with its own habit get its own model? Run it on an idle computer.

python benchmarks/site_habit.py cardiac|skin|polyp [--data DIR] [--minutes 5] [--inwards-too] [--score-on test]

The site draws the myocardium one pixel thicker: outwards, or with `--inwards-too` along both borders. Or it draws a
lesion's margin wider, by 4% of the picture's longer side. It corrects six patients of the validation split, which the
bundled model never trained on, and has some more unlabelled. Its other patients are the test split; with
`--score-on validation`, for tuning, the rest of that split.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from public_cases import DATA, TASKS, public_cases
from scipy import ndimage

from semiseg.cardiac.labels import LV, MYOCARDIUM
from semiseg.imaging.geometry import Array
from semiseg_training.compare import compare
from semiseg_training.store import Dataset, Submission
from semiseg_training.train import train

CORRECTED, UNLABELLED = 6, 20
MARGIN_SHARE = 0.04


def thicker_wall(labels: Array, inwards_too: bool = False) -> Array:
    grown = ndimage.binary_dilation(labels == MYOCARDIUM.value, ndimage.generate_binary_structure(2, 1)[None, None])
    return np.where(grown & (inwards_too | (labels != LV.value)), MYOCARDIUM.value, labels).astype(np.uint8)


def wider_margin(mask: Array) -> Array:
    return np.asarray(ndimage.distance_transform_edt(~mask) <= MARGIN_SHARE * max(mask.shape))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("name", choices=TASKS)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--inwards-too", action="store_true")
    parser.add_argument("--score-on", choices=("test", "validation"), default="test")
    parser.add_argument("--model", help="default: the bundled one")
    parser.add_argument("--recipe")
    options = parser.parse_args()
    task, current, tuning = TASKS[options.name], options.model or options.name, options.score_on == "validation"

    def drawn(labels: Array) -> Submission:
        frames = range(len(labels) if task == "cardiac" else 1)
        habit = thicker_wall(labels, options.inwards_too) if task == "cardiac" else wider_margin(labels)
        return Submission(labels=habit, approved_frames=frames, confirmed=True)

    with tempfile.TemporaryDirectory() as folder:
        site, others = (Dataset.create(Path(folder, name), task, bundled_model=options.name) for name in ("a", "b"))
        for number, (name, image, labels) in enumerate(public_cases(options.data, options.name, "validation")):
            if number < CORRECTED:
                site.add(image, name, submission=drawn(labels))
            elif number < CORRECTED + UNLABELLED and not (tuning and task == "cardiac"):  # ACDC has only ten
                site.add(image, name)
            elif tuning:
                others.add(image, name, submission=drawn(labels), side="validation")
        for name, image, labels in public_cases(options.data, options.name, "test") if not tuning else ():
            others.add(image, name, submission=drawn(labels), side="validation")
        new = Path(folder, "site")
        card = train(site.folder, new, recipe=options.recipe, start_from=current, minutes=options.minutes)
        assert card
        result, status = compare(others, current, new).corrected, site.status()

    print(f"\n{options.name}: {status} Steps: {card.training['steps']} in {card.training['minutes']} minutes.\n")
    print(f"| Dice on {result.patients} other patients | before | after | gain | 95% interval |\n|---|---|---|---|---|")
    for row in result.rows:
        interval = "{:+.3f} to {:+.3f}".format(*row.interval) if row.interval else ""
        print(f"| {row.structure} | {row.current:.3f} | {row.new:.3f} | {row.new - row.current:+.3f} | {interval} |")


if __name__ == "__main__":
    main()
