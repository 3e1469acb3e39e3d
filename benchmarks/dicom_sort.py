"""Time and memory to find and read the short-axis cine in a study of many files. Run it on an idle Linux computer.

python benchmarks/dicom_sort.py [--files 3000 30000]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from cohort import peak_mb
from pydicom import Dataset, uid
from scipy.spatial.transform import Rotation

from semiseg.imaging.read import only_case

SLICES, FRAMES = 12, 25
SHORT_AXIS = np.array([[0.77038, 0.618446, 0.155046], [-0.15161, 0.41389, -0.897613]])
# Tags and trigger step of late enhancement, flow, perfusion and a long-axis cine.
OTHERS: tuple[tuple[dict[str, Any], int], ...] = (
    ({"InversionTime": 300}, 0),
    ({"ImageType": ["DERIVED", "PRIMARY", "P"]}, 35),
    ({}, 900),
    ({}, 35),
)


def header(size_px: int, tags: dict[str, Any]) -> Dataset:
    """As long as a scanner's: some 150 attributes, a sequence, and a large private block."""
    data = Dataset()
    data.SOPClassUID, data.Modality, data.PatientID, data.StudyInstanceUID = uid.MRImageStorage, "MR", "1", "1.2"
    data.FrameOfReferenceUID, data.PixelSpacing, data.SliceThickness, data.HeartRate = "1.3", [1.4, 1.4], 8, 68
    for keyword, value in tags.items():
        setattr(data, keyword, value)
    data.ReferencedImageSequence = [Dataset() for _ in range(3)]
    for item in data.ReferencedImageSequence:
        item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = uid.MRImageStorage, uid.generate_uid()
    for offset in range(120):
        data.private_block(0x19, "BENCHMARK", create=True).add_new(offset, "DS", offset)
    data.private_block(0x29, "BENCHMARK", create=True).add_new(0, "OB", bytes(20_000))
    data.set_pixel_data(np.ones((size_px, size_px), np.uint16), "MONOCHROME2", 12)
    return data


def write_study(folder: Path, files: int) -> None:
    """A series for each slice and view. Only the stack has large images, as no other's pixels are read."""
    for number in range(files // FRAMES):
        tags, step_ms = ({}, 35) if number < SLICES else OTHERS[number % len(OTHERS)]
        data, axes = header(256 if number < SLICES else 16, tags), SHORT_AXIS
        if number >= SLICES:
            turn = Rotation.from_rotvec(number * np.cross(*axes))
            axes = np.array([turn.apply(axes[0]), np.cross(*axes)])
        data.SeriesNumber, data.SeriesInstanceUID = number + 1, uid.generate_uid()
        data.ImageOrientationPatient = axes.ravel().round(6).tolist()
        data.ImagePositionPatient = (10 * (number % SLICES) * np.cross(*SHORT_AXIS)).round(4).tolist()
        (folder / str(number)).mkdir(parents=True)
        for frame in range(FRAMES):
            data.SOPInstanceUID, data.InstanceNumber = uid.generate_uid(), frame + 1
            data.TriggerTime, data.AcquisitionTime = frame * step_ms + number / 64, f"101500.{number:04}{frame:02}"
            data.save_as(folder / str(number) / f"IM{frame}", enforce_file_format=True)


def read_study(folder: Path) -> None:
    before_mb, started, cpu = peak_mb("self"), time.perf_counter(), time.process_time()
    case = only_case(folder)
    cine = case.read()
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    if cine.pixels.shape[:2] != (FRAMES, SLICES):
        raise SystemExit(f"series {cine.series} are not the stack")
    print(f"{len(case.dicom_files):7}{seconds:8.1f}{cpu:8.1f}{peak_mb('self') - before_mb:10.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[3000, 30000])
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.read:
        return read_study(options.read)
    print(f"{'files':>7}{'s':>8}{'CPU s':>8}{'added MB':>10}", flush=True)
    for files in options.files:
        with tempfile.TemporaryDirectory() as folder:
            write_study(Path(folder), files)
            subprocess.run([sys.executable, __file__, "--read", folder], check=True)


if __name__ == "__main__":
    main()
