"""The few-label comparisons and the papers' ablations: trains each run, then scores it once on the test split.

python benchmarks/experiments.py FOLDER [PATTERN...]      such as "acdc-10-*"; finished runs are only reported
"""

import argparse
import json
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from public_cases import DATA
from scipy.stats import wilcoxon

from semiseg import load_cardiac_model, load_lesion_model
from semiseg.files import read_json, write_json
from semiseg.models.card import CARD_FILE
from semiseg_training.cardiac.evaluate import evaluate_cardiac
from semiseg_training.lesion.evaluate import evaluate_lesions
from semiseg_training.train import train

Keys = dict[str, Any]  # of a recipe, as "table.key"


@dataclass(frozen=True)
class Experiment:
    dataset: str
    percent: int
    keys: Keys
    recipe: str = "default"
    parent: str = ""  # the run that it goes on from
    baseline: str = ""  # the run that it is tested against


def steps(count: int, seed: int = 0) -> Keys:
    return {"run.steps": count, "run.validate_every": count, "run.seed": seed}


SUPERVISED: Keys = {"batch.taught_share": 0, "objective.scr_unlabelled": 0, "objective.cavity": 0}
# The paper's batches and objective on the compact network. Its dropout of 0.5 is kept for the deepest level.
WITHOUT_SCR = SUPERVISED | steps(360) | {"batch.labelled": 8, "network.dropout": [0.05, 0.1, 0.3, 0.5]}
WITH_SCR = WITHOUT_SCR | {
    "batch.unlabelled": 8,
    "objective.scr_labelled": 0.1,
    "objective.scr_unlabelled": 0.1,
    "objective.scr_appearance": 0,
    "objective.ramp_share": 1,
}
WITHOUT_SASR: Keys = {"network.sasr_branches": 1}


def cardiac() -> dict[str, Experiment]:
    """A step of the paper's SCR takes 32 images; of `default`, 16 and about a tenth more time for the teacher."""
    rows = {
        "supervised": SUPERVISED | steps(1100) | {"batch.labelled": 16},
        "scr": WITH_SCR | steps(550),
        "default": steps(1000),
    }
    longer = {"supervised": rows["supervised"] | steps(3300), "default": steps(3000)}
    found = {
        f"{prefix}-{percent}-{name}": Experiment("acdc", percent, keys, baseline=f"{prefix}-{percent}-supervised")
        for prefix, table in (("acdc", rows), ("longer", longer))
        for percent in (5, 10, 20)
        for name, keys in table.items()
    }
    found["longest-20-default"] = Experiment("acdc", 20, steps(7000))
    found["plain-appearance"] = Experiment("acdc", 20, rows["supervised"] | {"augmentation.appearance": 0})
    rows = {
        "unet": WITHOUT_SCR | WITHOUT_SASR | {"network.nested": False},
        "unetpp": WITHOUT_SCR | WITHOUT_SASR,
        "unetpp-scr": WITH_SCR | WITHOUT_SASR,
        "both": WITH_SCR,
        **{f"sasr-seed{seed}": WITHOUT_SCR | {"run.seed": seed} for seed in range(3)},
    }
    return found | {f"ablation-{name}": Experiment("acdc", 10, keys) for name, keys in rows.items()}


def lesions() -> dict[str, Experiment]:
    """As in the paper, a supervised stage comes first. The rows of one network share it."""
    alone: Keys = {"objective.supervised_share": 1, "run.eight_bit": False}
    whole = {"objective.supervised_share": 0, "run.eight_bit": False, "batch.unlabelled": 2}
    no_feedback = whole | {"objective.feedback": 0}
    no_swap = no_feedback | {"objective.swap": 0}
    found = {}

    def add(prefix: str, rows: dict[str, Keys], network: Keys, counts: tuple[int, int] = (200, 80)) -> None:
        dataset, recipe = ("isic2016", "default") if "isic" in prefix else ("kvasir-seg", "polyp")
        first, baseline = f"{prefix}-first", f"{prefix}-supervised"
        found[first] = Experiment(dataset, 10, alone | steps(counts[0]) | network, recipe)
        for name, keys in rows.items():
            second = steps(counts[1], seed=100) | keys
            found[f"{prefix}-{name}"] = Experiment(dataset, 10, second, recipe, first, baseline)

    pair = {"supervised": alone, "sauf": whole}
    parts = {"consistency": no_swap | {"objective.reliability": False}, "reliability": no_swap, "swap": no_feedback}
    add("isic", pair, {})
    add("kvasir", pair | parts | {"sauf-seed101": whole | {"run.seed": 101}}, {})
    add("kvasir-encoder", {"supervised": alone}, {"network.sadm": False})
    add("longer-kvasir", pair, {}, (300, 300))
    return found


EXPERIMENTS = cardiac() | lesions()


def trained(folder: Path, name: str) -> Path:
    experiment, model, recipe = EXPERIMENTS[name], folder / name, folder / f"{name}.toml"
    if not (model / CARD_FILE).exists():
        keys = {"extends": experiment.recipe} | experiment.keys
        recipe.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
        parent = trained(folder, experiment.parent) if experiment.parent else None
        data, labelled = DATA / experiment.dataset, f"labeled_{experiment.percent}"
        train(data, model, recipe=str(recipe), start_from=parent, from_scratch=not parent, labelled=labelled)
    return model


def scores(folder: Path, name: str) -> dict[str, Any]:
    path, data = folder / f"{name}.json", DATA / EXPERIMENTS[name].dataset
    if not path.exists():
        model = trained(folder, name)
        if data.name == "acdc":
            write_json(path, evaluate_cardiac(data, load_cardiac_model(model), split="test"))
        else:
            write_json(path, evaluate_lesions(data, load_lesion_model(model), split="test"))
    return dict(read_json(path))


def each_dice(found: dict[str, Any]) -> list[float]:
    return [case["dice"] for case in (found.get("patients") or found["images"]).values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"])
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    for name, experiment in EXPERIMENTS.items():
        if name.endswith("-first") or not any(fnmatch(name, pattern) for pattern in options.patterns):
            continue
        found, card = scores(options.folder, name), read_json(options.folder / name / CARD_FILE)
        line = f"{name:28}validation {card['scores']['validation']['dice']:.4f}"
        line += "".join(
            f"  test {key} {found['summary'][key]['mean']:.4f}" for key in ("dice", "iou") if key in found["summary"]
        )
        line += "".join(f"  {key} {own['dice']['mean']:.4f}" for key, own in found.get("subsets", {}).items())
        if experiment.baseline != name and (baseline := options.folder / f"{experiment.baseline}.json").exists():
            line += f"  Wilcoxon p {wilcoxon(each_dice(found), each_dice(read_json(baseline))).pvalue:.2g}"
        print(f"{line}  {card['training']['minutes']} min", flush=True)


if __name__ == "__main__":
    main()
