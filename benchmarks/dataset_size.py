"""The queue's time and training's peak memory as a dataset grows. Run it on an idle Linux computer.

python benchmarks/dataset_size.py [cardiac lesion] [--cases 20 2000] [--steps 200]

The cases are hard links to one ranked and one approved case, so the disk's cache is warm. A tenth are approved.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from processes import timed

SEED = """
import sys, pathlib, numpy
from semiseg.cardiac.phantom import make_phantom
from semiseg.imaging.photo import Photo
from semiseg_training.rank import rank
from semiseg_training.store import Dataset, Submission
dataset = Dataset.create(pathlib.Path(sys.argv[1]), sys.argv[2])
for seed in (0, 1):
    if dataset.task == "cardiac":
        phantom = make_phantom(frames=25, size_px=256, seed=seed)
        image, done = phantom.cine, Submission(labels=phantom.labels.pixels, approved_frames=[0, 9])
    else:
        mask = numpy.hypot(*(numpy.indices((768, 1024)) - 300 - 90 * seed)) < 150
        image = Photo(pixels=numpy.where(mask[..., None], (105, 62, 44), (222, 176, 156)).astype(numpy.uint8))
        done = Submission(labels=mask)
    dataset.add(image, "a", submission=done if seed else None)
rank(dataset, sys.argv[3] or None)
"""
QUEUE = """
import sys, pathlib, time
from semiseg_training.store import Dataset
started = time.perf_counter()
queue = Dataset(pathlib.Path(sys.argv[1])).queue()
print(f"{len(queue)} | {time.perf_counter() - started:.2f}", end="")
"""


def multiplied(seed: Path, folder: Path, count: int) -> Path:
    shutil.copytree(seed, folder, ignore=shutil.ignore_patterns("cases"))
    ranked, approved = sorted(seed.glob("cases/c*"), key=lambda case: (case / "revisions").exists())
    for number in range(count):
        shutil.copytree(ranked if number % 10 else approved, folder / f"cases/c{number:012x}", copy_function=os.link)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("tasks", nargs="*", default=["cardiac", "lesion"])
    parser.add_argument("--cases", type=int, nargs="+", default=[20, 2000])
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--model", default="", help="default: the bundled one")
    options = parser.parse_args()
    print("| task | cases | in the queue | queue opens (s) | training's peak (MB) |\n|---|---|---|---|---|")
    for task in options.tasks:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (recipe := folder / "recipe.toml").write_text(f'extends = "retrain"\n[run]\nsteps = {options.steps}')
            timed(sys.executable, "-c", SEED, folder / "seed", task, options.model)
            for count in options.cases:
                dataset = multiplied(folder / "seed", folder / str(count), count)
                queue = subprocess.check_output([sys.executable, "-c", QUEUE, dataset], text=True)
                train = ("train", dataset, "--output", folder / f"model-{count}", "--recipe", recipe, "--device", "cpu")
                model = ("--model", options.model) if options.model else ()
                peak = timed(sys.executable, "-m", "semiseg", *train, *model).megabytes
                print(f"| {task} | {count:,} | {queue} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
