"""The review queue's order against each case's true error (1 - Dice), beside a random order and the best one.

python benchmarks/ranking.py [cardiac skin polyp] [--data DIR] [--split test]
"""

import argparse
from pathlib import Path

import numpy as np
from public_cases import DATA, TASKS, public_cases
from scipy import stats

from semiseg_training.task import load_task

SHUFFLES = 10_000


def measure(data: Path, name: str, split: str, model: str | None) -> list[str]:
    """The table's rows for whole cases, and for the slices within a cine's frames."""
    judge = load_task(TASKS[name]).judge(model or name, "auto")
    scores, errors, hits, chances = [], [], [], []
    for _, image, labels in public_cases(data, name, split):
        proposal = judge.propose(image)
        truth = dict(enumerate(labels)) if name == "cardiac" else {0: labels}
        scores.append(proposal.rank.score)
        errors.append(1 - np.mean([list(frame.values()) for frame in judge.scores(image, truth)]))
        if proposal.slice_scores is not None:
            for doubts, wrong in zip(proposal.slice_scores, (proposal.labels != labels).sum((2, 3)), strict=True):
                hits.append(wrong[doubts.argmax()] / wrong.sum())
                chances.append((1 / len(wrong), wrong.max() / wrong.sum()))
    error, quarter, random = np.array(errors), len(errors) // 4, np.random.default_rng(0)
    queued = error[np.argsort(scores)[::-1][:quarter]].mean()
    shuffled = np.array([random.permutation(error)[:quarter].mean() for _ in range(SHUFFLES)])
    rows = [
        f"| {name}: error of the first {quarter} of {len(error)} cases | {queued:.3f} | {error.mean():.3f} "
        f"| {np.sort(error)[-quarter:].mean():.3f} | {np.mean(shuffled >= queued):.1%} "
        f"| {stats.spearmanr(scores, error).statistic:.2f} |"
    ]
    if hits:
        chance, best = np.mean(chances, 0)
        title = f"{name}: share of a frame's wrong voxels in its first slice"
        rows.append(f"| {title} | {np.mean(hits):.0%} | {chance:.0%} | {best:.0%} | | |")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=list(TASKS), metavar="|".join(TASKS))
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", help="default: the bundled one")
    options = parser.parse_args()
    print("| | by uncertainty | at random | best possible | random orders as good | Spearman |\n" + "|---" * 6 + "|")
    for name in options.names:
        print(*measure(options.data, name, options.split, options.model), sep="\n", flush=True)


if __name__ == "__main__":
    main()
