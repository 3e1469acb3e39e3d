"""A device's speed on a cine, and how well its labels agree with the CPU's in 32 bits.

python benchmarks/devices.py INPUT [--device cuda]
"""

import argparse
import timeit
from statistics import median
from unittest.mock import patch

import semiseg
from semiseg.cardiac.segment import segment
from semiseg.device import Device

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    cine, model = semiseg.read_cine(options.input), semiseg.load_cardiac_model(device=options.device)
    ours = segment(cine, model).pixels
    seconds = median(timeit.repeat(lambda: segment(cine, model), number=1, repeat=3))
    with patch.object(Device, "fast_dtype", None):
        exact = segment(cine, semiseg.load_cardiac_model(device="cpu")).pixels
    print(f"{model.device.description}: {seconds:.2f} s for {ours[..., 0, 0].size} slices")
    same = ours == exact
    print(f"Agreement: {same.mean():.4%} of all voxels, {same[(ours | exact) > 0].mean():.2%} of the heart's")
