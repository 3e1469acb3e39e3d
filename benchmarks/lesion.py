"""Time and memory for one photograph, and the network's cost beside SegFormer-B4's. Run it on an idle Linux computer.

python benchmarks/lesion.py [--model skin] [--megapixels 12] [--repeats 7] [--photo FILE] [--no-segformer]
"""

import argparse
import resource
import statistics
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import torch
from drawn_inputs import save_photo

from semiseg.imaging.photo import read_photo
from semiseg.lesion.measure import measure
from semiseg.lesion.model import load_lesion_model, normalise
from semiseg.lesion.segment import segment_and_measure
from semiseg.networks.sauf_net import Architecture, SAUFNet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="skin")
    parser.add_argument("--megapixels", type=float, default=12)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--photo", type=Path)
    parser.add_argument("--no-segformer", action="store_true", help="it needs the extra 'paper'")
    options = parser.parse_args()

    def timed(title: str, work: Callable[[], object]) -> float:
        seconds = statistics.median(timeit.repeat(work, number=1, repeat=options.repeats + 1)[1:])
        print(f"{title:48}{seconds:8.3f} s")
        return seconds

    model = load_lesion_model(options.model, device="cpu")
    print(f"{model.identity}, {torch.get_num_threads()} threads, median of {options.repeats} after a first run")
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "photo.jpg")
        save_photo(path, options.megapixels, options.photo)
        result = segment_and_measure(read_photo(path), model)
        print(f"{result.mask.size / 1e6:.1f} megapixels, {result.mask.mean():.0%} of them lesion")
        timed("read the JPEG", lambda: read_photo(path))
        timed("segment and measure", lambda: segment_and_measure(result.photo, model))
        timed("measure alone, as after an edit", lambda: measure(result.mask, result.reading))
        timed("write mask, metrics and report", lambda: result.write(path.parent))
        timed("from file to files", lambda: segment_and_measure(read_photo(path), model).write(path.parent))
    print(f"{'peak memory of the process':48}{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:8.0f} MB")

    side = model.preprocessing.size_px
    ours = timed(f"the network, {model.preprocessing.views} views", lambda: model.predict(torch.rand(3, side, side)))
    if not options.no_segformer:
        # Without SADM, this is SegFormer's encoder and its decoder with the linear layers merged, which only helps it.
        plain = Architecture(
            encoder="nvidia/mit-b4", widths=[1] * 4, sadm_width=1, fusion_width=768, auxiliary_width=1, sadm=False
        )
        network, images = SAUFNet(plain, 512).eval(), normalise(torch.rand(1, 3, 512, 512))
        with torch.inference_mode(), model.device.autocast():
            theirs = timed("SegFormer-B4 at 512 x 512, random weights", lambda: network(images))
        print(f"{'ratio':48}{theirs / ours:8.1f}")


if __name__ == "__main__":
    main()
