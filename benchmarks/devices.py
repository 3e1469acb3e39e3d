"""A device's speed on a cine, and how well its labels agree with the CPU's in 32 bits.

It also gives the time outside the inference of batches, which stays on the CPU whatever the device.

python benchmarks/devices.py INPUT [--device cuda]
"""

import argparse
import cProfile
import pstats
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
    profile = cProfile.Profile()
    profile.runcall(segment, cine, model)
    spent = {name: found.cumtime for name, found in pstats.Stats(profile).get_stats_profile().func_profiles.items()}
    with patch.object(Device, "fast_dtype", None):
        exact = segment(cine, semiseg.load_cardiac_model(device="cpu")).pixels
    print(f"{model.device.description}: {seconds:.2f} s for {ours[..., 0, 0].size} slices")
    print(f"Outside the batches: {spent['segment'] - spent['_infer']:.2f} s; islands: {spent['remove_islands']:.2f} s")
    same = ours == exact
    print(f"Agreement: {same.mean():.4%} of all voxels, {same[(ours | exact) > 0].mean():.2%} of the heart's")
