"""SemiSeg and its peers in turn, on the same cines. Run it on an idle Linux computer.

python3 -m venv peers && peers/bin/pip install monai nnunetv2 myopari nibabel
python benchmarks/peers.py peers/bin/python ACDC [--studies 4] [--frames 30] [--runs 3] [--tools monai ...]

ACDC has only two frames of each heartbeat, so each cine blends a test patient's two.
"""

import argparse
import json
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import mean, median

from pipelines import TOOLS
from processes import Timing, timed

PIPELINES = Path(__file__).with_name("pipelines.py")


def write_cines(acdc: Path, folder: Path, studies: int, frames: int) -> int:
    """Returns the number of slices."""
    import numpy as np

    from semiseg.imaging.acdc import read_acdc_images
    from semiseg.imaging.cine import Cine
    from semiseg.imaging.nifti import write_nifti
    from semiseg_training.cardiac.sources import patient_splits

    slices, systole = 0, np.sin(np.linspace(0, np.pi, frames, endpoint=False))[:, None, None, None] ** 2
    for name in patient_splits(acdc)["test"][:studies]:
        cine = read_acdc_images(acdc / name)
        pixels = ((1 - systole) * cine.pixels[0] + systole * cine.pixels[1]).round().astype(np.int16)
        write_nifti(Cine(pixels=pixels, geometry=cine.geometry), folder / f"{name}.nii.gz")
        slices += frames * pixels.shape[1]
    return slices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="of the peers' environment")
    parser.add_argument("acdc", type=Path)
    parser.add_argument("--studies", type=int, default=4)
    parser.add_argument("--frames", type=int, default=30)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    options = parser.parse_args()

    timings = defaultdict[str, list[Timing]](list)
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1) as elsewhere:
            slices = elsewhere.submit(write_cines, options.acdc, Path(folder), options.studies, options.frames).result()
        cines = sorted(Path(folder).iterdir())
        for _ in range(options.runs):
            for tool in dict.fromkeys(["command line", "semiseg", *options.tools]):
                with tempfile.TemporaryDirectory() as output:
                    command: list[str | Path] = [sys.executable if tool.startswith("semiseg") else options.python]
                    command += [PIPELINES, tool, output]
                    if tool == "command line":
                        command = [sys.executable, "-m", "semiseg", "cardiac", "--device", "cpu", "--output", output]
                    timings[tool].append(timed(*command, *cines))

    whole = {tool: median(run.seconds for run in runs) for tool, runs in timings.items()}
    warm = {
        tool: median(mean(json.loads(run.output.splitlines()[-1])[1:]) for run in runs)
        for tool, runs in timings.items()
        if tool in TOOLS and len(cines) > 1
    }
    print(f"{len(cines)} cines, {slices} slices, median of {options.runs}. Warm is for each cine after the first.")
    for tool, runs in timings.items():
        line = f"{tool:14}whole {whole[tool]:7.2f} s {whole[tool] / whole['command line']:6.2f}x"
        line += f"{max(run.megabytes for run in runs):7.0f} MB"
        print(line + (f"   warm {warm[tool]:6.2f} s {warm[tool] / warm['semiseg']:6.2f}x" if tool in warm else ""))


if __name__ == "__main__":
    main()
