"""How smooth a model's volume curves are on real cines, whose frames were segmented one by one.

python benchmarks/curves.py INPUT... [--model PATH]
"""

import argparse

import numpy as np

import semiseg
from semiseg.cardiac.labels import STRUCTURES

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("--model")
    options = parser.parse_args()
    print("A frame's distance from the mean of its neighbours, as a share of the largest volume: mean, worst")
    for source in options.inputs:
        result = semiseg.segment_cine(source, model=options.model)
        print(f"{source}: LVEF {result.metrics['lv_ef_percent']}%, LV EDV {result.metrics['lv_edv_ml']} mL")
        for structure in STRUCTURES:
            curve = np.count_nonzero(result.labels.pixels == structure.value, axis=(1, 2, 3))
            kinks = np.abs(np.diff(curve, 2)) / 2 / curve.max()
            print(f"  {structure.name:18}{kinks.mean():6.1%}{kinks.max():7.1%}")
