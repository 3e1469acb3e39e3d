"""How often the quality checks fire on good results, and how many bad ones they catch. It never reads a test split.

python benchmarks/checks.py ../shared/data [--model PATH]
"""

import argparse
import json
import sys
import tarfile
import tempfile
import time
import timeit
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import starmap
from pathlib import Path

import numpy as np
from damage import DAMAGES
from hard_cines import FORMS, sunnybrook_stacks
from scipy import ndimage

from semiseg.cardiac.frame import bounding_box, summarise_frame
from semiseg.cardiac.labels import LV, MYOCARDIUM, RV
from semiseg.cardiac.measure import Reading, measure, measure_frames
from semiseg.cardiac.model import CardiacModel, load_cardiac_model
from semiseg.cardiac.phantom import make_phantom
from semiseg.cardiac.result import CardiacResult
from semiseg.cardiac.segment import segment_and_measure
from semiseg.errors import SemiSegError
from semiseg.faults import Metrics, warning_codes
from semiseg.imaging.acdc import read_acdc_images, read_acdc_labels
from semiseg.imaging.cine import Cine
from semiseg.imaging.read import read_cine

sys.path.append(str(Path(__file__).parents[1] / "Testing"))
import impostors

POINTS = {"lv_ef_percent": 5, "rv_ef_percent": 10}
SHARES = {"lv_edv_ml": 0.1, "rv_edv_ml": 0.2, "myocardium_ed_ml": 0.2}


def unchecked(labels: Cine) -> dict[str, float]:
    """What the labels of ED and ES give if nothing is checked, so that a false alarm cannot make a result bad."""
    voxel_ml = labels.geometry.pixel_area_mm2 * labels.geometry.slice_distance_mm / 1000
    rv, wall, lv = ((labels.pixels == s.value).sum((1, 2, 3)).clip(1) * voxel_ml for s in (RV, MYOCARDIUM, LV))
    efs = {"lv_ef_percent": 100 * (1 - lv[1] / lv[0]), "rv_ef_percent": 100 * (1 - rv[1] / rv[0])}
    return efs | {"lv_edv_ml": lv[0], "rv_edv_ml": rv[0], "myocardium_ed_ml": wall[0]}


def is_bad(labels: Cine, reference: Cine) -> bool:
    found, true = unchecked(labels), unchecked(reference)
    limits = POINTS | {key: share * true[key] for key, share in SHARES.items()}
    return any(abs(found[key] - true[key]) > limit for key, limit in limits.items())


def new_findings(metrics: Metrics, before: Metrics) -> list[Metrics]:
    """A warning that the sound labels already had earns no credit, unless it now voids a value."""
    old = {(finding["code"], bool(finding["voids"])) for finding in before["findings"]}
    return [finding for finding in metrics["findings"] if (finding["code"], bool(finding["voids"])) not in old]


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(*cells: str) -> None:
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def fired(name: str, results: list[Metrics]) -> None:
    codes = Counter(code for metrics in results for code in warning_codes(metrics))
    voided = sum(any(finding["voids"] for finding in metrics["findings"]) for metrics in results)
    listed = ", ".join(f"`{code}` {count}" for code, count in codes.most_common())
    row(name, len(results), sum(bool(metrics["warnings"]) for metrics in results), voided, listed)


def run(cine: Cine, model: CardiacModel) -> CardiacResult | None:
    try:
        return segment_and_measure(cine, model)
    except SemiSegError:
        return None


def degraded(cine: Cine) -> Iterator[Cine]:
    """Scans poor enough to make the model fail in its own ways."""
    pixels, random = cine.pixels.astype(np.float32), np.random.default_rng(0)
    for share in (0.1, 0.2):
        noise = random.standard_normal((2, *pixels.shape), np.float32) * share * np.percentile(pixels, 99)
        yield cine.with_pixels(np.hypot(pixels + noise[0], noise[1]))
    yield cine.with_pixels(ndimage.gaussian_filter(pixels, (0, 0, 2.5, 2.5)))
    yield cine.with_pixels(pixels + 0.6 * np.roll(pixels, pixels.shape[2] // 8, 2))  # a ghost


def cropped(labels: Cine) -> Cine:
    return replace(labels, pixels=labels.pixels[(..., *bounding_box(labels.pixels, margin=4))].astype(np.uint8))


def on_results(splits: dict[str, list[Cine]], scans: list[Cine], model: CardiacModel) -> None:
    head("result", "cases", "warned", "with a value voided", "codes")
    for split, labels in splits.items():
        fired(f"ACDC's {split} labels", list(map(measure, labels)))
    references = splits["validation"]
    for name, variants in (("validation scans", lambda cine: [cine]), ("degraded validation scans", degraded)):
        pairs = [
            (run(cine, model), truth) for scan, truth in zip(scans, references, strict=True) for cine in variants(scan)
        ]
        for verdict, bad in (("good", False), ("bad", True)):
            results = [found.metrics for found, truth in pairs if found and is_bad(found.labels, truth) == bad]
            fired(f"The model on {name}, {verdict}", results)
        row(f"The model on {name}, refused", sum(found is None for found, _ in pairs), "", "", "")


def on_damage(cases: list[Cine]) -> None:
    head("damage", "made bad", "caught", "mostly by")
    references, totals = list(map(measure, cases)), np.zeros(2, int)
    for name, damage in DAMAGES.items():
        found = [
            {finding["code"] for finding in new_findings(measure(damaged), before)}
            for labels, before in zip(cases, references, strict=True)
            if is_bad(damaged := damage(labels), labels)
        ]
        commonest = Counter(code for codes in found for code in sorted(codes)).most_common(1)
        totals += (counts := (len(found), sum(map(bool, found))))
        row(name, *counts, "".join(f"`{code}`" for code, _ in commonest))
    row("All", *totals, "")


def on_whole_cines(data: Path, model: CardiacModel) -> None:
    """ACDC has two frames a patient, so the curves are tried on Sunnybrook's studies."""
    head("the model on a whole cine", "its warnings", "frames damaged in turn", "named by a new warning")
    for path in sorted((data / "sunnybrook-cine").glob("*.tar.bz2")):
        name = path.name.partition(".")[0]
        with tempfile.TemporaryDirectory() as folder, tarfile.open(path) as archive:
            archive.extractall(folder, filter="data")
            labels = cropped(segment_and_measure(read_cine(Path(folder) / name), model).labels)
        sound, caught = measure(labels), 0
        for frame in range(len(labels.pixels)):
            pixels = labels.pixels.copy()
            areas = (pixels[frame] == LV.value).sum((1, 2))
            slices = np.flatnonzero(areas)
            pixels[frame, slices[:3] if areas[slices[:3]].sum() > areas[slices[-3:]].sum() else slices[-3:]] = 0
            caught += any(frame in f["frames"] for f in new_findings(measure(labels.with_pixels(pixels)), sound))
        row(name, ", ".join(f"`{code}`" for code in warning_codes(sound)) or "none", len(labels.pixels), caught)


def on_impostors(data: Path, scans: list[tuple[Cine, Cine]], model: CardiacModel) -> None:
    photographs = [
        next((data / name / "images").glob(f"{stem}.*"))
        for name in ("isic2016", "kvasir-seg")
        for stem in json.loads((data / name / "splits.json").read_text())["validation"][:15]
    ]
    kinds = {
        "Noise, white to coarse": (impostors.noise(seed, seed % 10) for seed in range(20)),
        "Long-axis planes cut from the validation scans": (
            impostors.long_axis(*scan, degrees, slices=slices)
            for scan in scans
            for degrees, slices in ((0, 9), (45, 3), (90, 7), (135, 11))
        ),
        "Their fields beside the heart": (impostors.beside_the_heart(*scan) for scan in scans),
        "Skin and colon photographs, made to shrink like a heart": map(impostors.photograph, photographs),
        "One frame of each validation scan, twice": (impostors.still(images) for images, _ in scans),
    }
    outcomes("not a short-axis cine", kinds, model)


def on_hard_cines(data: Path, scans: list[tuple[Cine, Cine]], model: CardiacModel) -> None:
    kinds = {name: starmap(form, scans) for name, form in FORMS.items()}
    sunnybrook = (
        cine for split in ("train", "validation") for cine in sunnybrook_stacks(data / "sunnybrook-slices", split)
    )
    outcomes("hard but real", {**kinds, "Sunnybrook's 40 other patients, ED and ES": sunnybrook}, model)


def outcomes(title: str, kinds: Mapping[str, Iterable[Cine]], model: CardiacModel) -> None:
    head(title, "cases", "refused", "both EFs `null`", "given an EF")
    for name, cines in kinds.items():
        results = [found and found.metrics for found in (run(cine, model) for cine in cines)]
        with_ef = [m["lv_ef_percent"] is not None or m["rv_ef_percent"] is not None for m in results if m]
        row(name, len(results), results.count(None), with_ef.count(False), with_ef.count(True))


def on_speed() -> None:
    """After a stroke in the ED frame, whose wall is then measured again."""
    labels = make_phantom(frames=30, slices=12, size_px=256).labels
    frames, reading = [summarise_frame(frame) for frame in labels.pixels], Reading.of(labels)

    def stroke() -> None:
        measure_frames([summarise_frame(labels.pixels[0]), *frames[1:]], labels.geometry, reading)

    median_s = np.median(timeit.repeat(stroke, timer=time.process_time, number=1, repeat=21))
    print(f"\nMeasuring 30 frames of 12 x 256 x 256 after a stroke: {1000 * median_s:.0f} ms of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    acdc, model = options.data / "acdc", load_cardiac_model(options.model)
    names = json.loads((acdc / "splits.json").read_text())
    splits = {split: [cropped(read_acdc_labels(acdc / n)) for n in names[split]] for split in ("train", "validation")}
    scans = [(read_acdc_images(acdc / name), read_acdc_labels(acdc / name)) for name in names["validation"]]
    print("Model:", model.identity)
    on_results(splits, [images for images, _ in scans], model)
    on_damage(splits["train"] + splits["validation"])
    on_whole_cines(options.data, model)
    on_impostors(options.data, scans, model)
    on_hard_cines(options.data, scans, model)
    on_speed()


if __name__ == "__main__":
    main()
