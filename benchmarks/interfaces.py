"""Both jobs through each interface, on small, usual and large inputs. Run it on an idle Linux computer.

python benchmarks/interfaces.py [INPUT...] [--slicer PATH]      without inputs: those of drawn_inputs.py
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from processes import Timing, timed

HERE = Path(__file__).resolve().parent
WARM = """
import sys, time, semiseg
task, source, output = sys.argv[1:]
model = getattr(semiseg, f"load_{task}_model")()
job = semiseg.segment_cine if task == "cardiac" else semiseg.segment_lesion
job(source, model=model)
started = time.perf_counter()
job(source, output, model=model)
print("\\n", time.perf_counter() - started)
"""


def repeat(count: int, *command: str | Path, writes: bool = True) -> list[Timing]:
    """A command that `writes` gets a new folder each time as its last word, or it would resume and skip its case."""
    with tempfile.TemporaryDirectory() as folder:
        return [timed(*command, *[Path(folder, str(number))] * writes) for number in range(count)]


def report(name: str, runs: list[Timing], seconds: list[float] | None = None) -> None:
    seconds, megabytes = seconds or [run.seconds for run in runs], max(run.megabytes for run in runs)
    spread = f"({min(seconds):.2f} to {max(seconds):.2f})"
    print(f"  {name:22}{median(seconds):6.2f} s {spread:18}{megabytes:6.0f} MB", flush=True)


def through_each(source: Path, slicer: Path | None, count: int) -> None:
    print(source.name)
    task = "lesion" if source.suffix.lower() in (".jpg", ".jpeg") else "cardiac"
    report("command line", repeat(count, sys.executable, "-m", "semiseg", task, source, "--output"))
    runs = repeat(count, sys.executable, "-c", WARM, task, source)
    report("Python, model loaded", runs, [float(run.output.split()[-1]) for run in runs])
    if slicer:
        script = ("--python-script", HERE.parent / "SemiSegLib" / "headless.py", "--", task, source, "--output")
        report("headless Slicer", repeat(count, slicer, "--no-splash", "--no-main-window", *script))
        modules = ("--additional-module-paths", HERE.parent / "CardiacSemiSeg", HERE.parent / "SAUFSkin")
        panel = timed(slicer, "--no-splash", "--testing", *modules, "--python-script", HERE / "panel.py", "--", source)
        print(*(f"  {line}" for line in panel.output.splitlines() if line.startswith("panel")), sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", type=Path, help="cines and JPEG photographs")
    parser.add_argument("--slicer", type=Path, help="its executable; it needs a display")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    os.environ["SEMISEG_PYTHON"] = sys.executable
    report("--help", repeat(options.runs, sys.executable, "-m", "semiseg", "--help", writes=False))
    report("import torch alone", repeat(options.runs, sys.executable, "-c", "import torch", writes=False))
    with tempfile.TemporaryDirectory() as folder:
        if not options.inputs:
            timed(sys.executable, HERE / "drawn_inputs.py", folder)
        for source in options.inputs or sorted(Path(folder).iterdir()):
            through_each(source, options.slicer, options.runs)


if __name__ == "__main__":
    main()
