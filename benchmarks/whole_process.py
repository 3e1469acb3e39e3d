"""Wall time and peak memory of `semiseg cardiac` as a whole process. Run it on an idle Linux computer.

python benchmarks/whole_process.py [INPUT...]      without inputs: phantoms of 30, 300 and 3,000 slices
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from processes import timed

RUNS = 3
PHANTOM = """
import sys, numpy, pathlib
from semiseg.cardiac.phantom import make_phantom
from semiseg.imaging.cine import Cine
from semiseg.imaging.nifti import write_nifti
cine = make_phantom(frames=30, size_px=256, seed=7).cine
for frames in (3, 30, 300):
    pixels = cine.pixels[numpy.linspace(0, 29, frames).astype(int)]
    path = pathlib.Path(sys.argv[1], f"{10 * frames:04}-slices.nii.gz")
    write_nifti(Cine(pixels=pixels, geometry=cine.geometry), path)
"""


def report(name: str, *arguments: str | Path) -> None:
    """A closing --output gets a new folder each time, or the run would resume and skip its case."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [[Path(folder, str(number))] * (arguments[-1] == "--output") for number in range(RUNS)]
        runs = [timed(sys.executable, *arguments, *output) for output in outputs]
    seconds, megabytes = [run.seconds for run in runs], [run.megabytes for run in runs]
    print(f"{name:24}{median(seconds):6.2f} s ({min(seconds):.2f} to {max(seconds):.2f}){max(megabytes):7.0f} MB")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        inputs = [Path(name) for name in sys.argv[1:]]
        if not inputs:
            timed(sys.executable, "-c", PHANTOM, folder)
        report("--help", "-m", "semiseg", "--help")
        report("import torch alone", "-c", "import torch")
        for path in inputs or sorted(Path(folder).iterdir()):
            report(path.name, "-m", "semiseg", "cardiac", path, "--device", "cpu", "--output")


if __name__ == "__main__":
    main()
