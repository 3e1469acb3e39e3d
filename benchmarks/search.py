"""How often the heart is missed altogether in ACDC's validation volumes, under each pair of the fixed corruptions.

python benchmarks/search.py
"""

from itertools import combinations

from public_cases import DATA, public_cases

from semiseg import load_cardiac_model
from semiseg.cardiac.segment import segment
from semiseg.imaging.cine import Cine
from semiseg_training.cardiac.corruptions import CORRUPTIONS, corrupt
from semiseg_training.scores import dice

MISSED_DICE = 0.1

if __name__ == "__main__":
    model, scores = load_cardiac_model(), []
    for name, images, labels in public_cases(DATA, "cardiac", "validation"):
        assert isinstance(images, Cine)
        for pixels, truth in zip(images.pixels, labels, strict=True):
            volume = Cine(pixels=pixels[None], geometry=images.geometry)
            for first, second in combinations(CORRUPTIONS, 2):
                found = segment(corrupt(corrupt(volume, first), second), model).pixels[0]
                scores.append(dice(found > 0, truth > 0))
                if scores[-1] < MISSED_DICE:
                    print(name, first, second, "another organ" if found.any() else "nothing", flush=True)
    print(f"Missed in {sum(score < MISSED_DICE for score in scores)} of {len(scores)} volumes")
