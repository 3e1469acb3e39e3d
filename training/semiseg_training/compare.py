"""Running two models on a dataset's validation patients."""

from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from semiseg.files import replacing, write_json
from semiseg_training.comparison import COMPARISON_FILE, SUMMARY_FILE, Comparison, Group, Scores
from semiseg_training.store import Dataset
from semiseg_training.task import load_task


def compare(dataset: Dataset, current: str | Path, new: str | Path, *, device: str = "auto") -> Comparison:
    judges = [load_task(dataset.task).judge(model, device) for model in (current, new)]
    corrected, unchanged = list[tuple[str, Scores, Scores]](), list[tuple[str, Scores, Scores]]()
    for entry in tqdm(dataset.approved("validation"), unit="case", disable=None):
        case, revision = dataset.case(entry.id), entry.revision
        image, truth = case.image(), {frame: case.frame_labels(revision, frame) for frame in revision.approved_frames}
        for frame, before, after in zip(truth, *(judge.scores(image, truth) for judge in judges), strict=True):
            (unchanged if frame in revision.unchanged_frames else corrected).append((entry.patient, before, after))
    return Comparison(judges[0].identity, judges[1].identity, Group.of(corrected), Group.of(unchanged))


def write_comparison(folder: Path, comparison: Comparison) -> None:
    write_json(folder / COMPARISON_FILE, {"verdict": comparison.verdict} | asdict(comparison))
    with replacing(folder / SUMMARY_FILE) as partial:
        partial.write_text(f"{comparison}\n", encoding="utf-8")
