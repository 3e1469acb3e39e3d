"""Time and peak memory of `semiseg cardiac` as a cohort grows, and of resuming it. Run it on an idle Linux computer.

python benchmarks/cohort.py [--cases 10 100 1000] [--frames 30] [--jobs 1]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

PHANTOM = """
import sys, pathlib
from semiseg.cardiac.phantom import make_phantom
from semiseg.imaging.nifti import write_nifti
write_nifti(make_phantom(frames=int(sys.argv[2]), size_px=256, seed=7).cine, pathlib.Path(sys.argv[1]))
"""


def peak_mb(pid: int | str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def run(*arguments: str | Path) -> tuple[float, float, float]:
    """Seconds, and the peak megabytes of the parent and of its largest child."""
    started, parent, child = time.perf_counter(), 0.0, 0.0
    command = [sys.executable, "-m", "semiseg", "cardiac", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):  # a process can end at any moment
                parent = max(parent, peak_mb(process.pid))
                for thread in Path(f"/proc/{process.pid}/task").iterdir():
                    child = max([child, *map(peak_mb, (thread / "children").read_text().split())])
            time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - started, parent, child


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, nargs="+", default=[10, 100, 1000])
    parser.add_argument("--frames", default="30", help="of 10 slices each")
    parser.add_argument("--jobs", default="1")
    options = parser.parse_args()
    print(f"{'cases':>6}{'s':>9}{'s a case':>10}{'parent MB':>11}{'child MB':>10}{'resume s':>10}")
    with tempfile.TemporaryDirectory() as folder:
        phantom = Path(folder, "phantom.nii.gz")
        subprocess.run([sys.executable, "-c", PHANTOM, phantom, options.frames], check=True)
        for count in options.cases:
            inputs = Path(folder, f"in-{count}")
            inputs.mkdir()
            for index in range(count):
                os.link(phantom, inputs / f"{index:05}.nii.gz")
            arguments = inputs, "--output", Path(folder, f"out-{count}"), "--jobs", options.jobs, "--device", "cpu"
            seconds, parent, child = run(*arguments)
            print(
                f"{count:6}{seconds:9.1f}{seconds / count:10.2f}{parent:11.0f}{child:10.0f}{run(*arguments)[0]:10.2f}"
            )


if __name__ == "__main__":
    main()
