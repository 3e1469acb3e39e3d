import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from scans import SAMPLES, heart, retouched
from semiseg.device import choose_device
from semiseg.export.seg_nrrd import write_seg_nrrd
from semiseg.models.card import read_card
from semiseg_training.cardiac.stream import Stream
from semiseg_training.comparison import Comparison, Group
from semiseg_training.recipe import from_table, read_recipe
from semiseg_training.step import Stepper
from semiseg_training.store import Dataset, Submission
from semiseg_training.task import load_task
from semiseg_training.trainer import Trainer
from semiseg_training.watch import Watch

SHORT = 'extends = "retrain"\n[run]\nsteps = 4\nvalidate_every = 2\n[batch]\nlabelled = 2\nunlabelled = 1\n'


@pytest.fixture(params=SAMPLES)
def store(request, tmp_path):
    return Dataset.create(tmp_path / "set", request.param)


@pytest.fixture
def current(store, request):
    return "cardiac" if store.task == "cardiac" else request.getfixturevalue("tiny_lesion_model")


def add(store, seed, side, approved=(0,), *, unchanged=False):
    image, labels = SAMPLES[store.task](seed)
    drawn = labels if unchanged else retouched(labels)
    done = Submission(labels=labels, approved_frames=approved, drawn=drawn, model="m")
    return store.add(image, str(seed), submission=done, side=side).entry.id


def test_ranking_proposes_labels_once_for_each_model(store, current, command):
    image = SAMPLES[store.task](0)[0]
    case = store.add(image, "a").entry.id
    add(store, 1, "train")
    for count in (1, 0):
        assert command("dataset", "rank", store.folder, "--model", current)[:2] == (0, f"Cases ranked: {count}\n")
    opened = store.open(case)
    assert opened.labels.any() and opened.uncertainty.any() and opened.model == opened.entry.rank.model
    assert opened.entry.state == "open" and "approved" not in opened.frame_status


def test_a_proposal_approved_frame_by_frame_records_what_changed(tmp_path, command):
    store, cine = Dataset.create(tmp_path / "set", "cardiac"), heart(0)[0]
    case = store.add(cine, "a").entry.id
    command("dataset", "rank", store.folder)
    proposed = store.open(case)
    for frame, labels in enumerate((retouched(proposed.labels[0], 2), proposed.labels[1])):
        write_seg_nrrd(path := tmp_path / "l.seg.nrrd", labels, cine.geometry)
        assert command("dataset", "submit", store.folder, case, "--labels", path, "--frame", frame)[0] == 0
    opened = store.open(case)
    assert (opened.entry.revision.changed_px, opened.model, opened.phases) == ([2, 0], proposed.model, proposed.phases)
    assert opened.frame_status == ("approved", "approved", "model-labelled")


def test_a_degraded_cine_comes_first_and_its_bad_slice_is_the_least_certain(tmp_path, command, small):
    store, random = Dataset.create(tmp_path / "set", "cardiac"), np.random.default_rng(0)
    pixels = small.cine.pixels.astype(np.float32)
    pixels[:, 3] += random.normal(0, 0.25 * pixels.max(), pixels[:, 3].shape)
    scans = (small.cine, small.cine.with_pixels(pixels), small.cine.with_pixels(random.random(pixels.shape)))
    clean, noisy, no_heart = (store.add(cine, "a").entry.id for cine in scans)
    command("dataset", "rank", store.folder)
    assert [entry.id for entry in store.queue()] == [no_heart, noisy, clean]
    assert "short-axis" in store.entry(no_heart).rank.checks[0]
    opened = store.open(noisy)
    assert opened.slice_scores[0].argmax() == 3 and opened.uncertainty.shape == pixels.shape
    assert (store.open(clean).phases.ed_frame, store.open(clean).phases.es_frame) == (0, 1)


def test_only_approved_frames_train_as_truth_and_validation_patients_never(store):
    approved, draft = add(store, 0, "train"), add(store, 1, "train", ())
    store.reopen(reopened := add(store, 2, "train"))
    store.reject(add(store, 3, "train"))
    add(store, 4, "validation")
    add(store, 5, "validation", ())
    task = load_task(store.task)
    recipe = from_table(task.recipe_type, read_recipe("retrain", task=store.task))
    method = task.method(None, recipe, store, choose_device("cpu"))
    ids = [entry.id for entry in store.for_training(9)]
    if store.task == "cardiac":
        labelled, unlabelled = ({(ids[e.number], f) for e, f, _ in s} for s in (method.labelled, method.unlabelled))
        assert labelled == {(approved, 0)}
        assert unlabelled == {(case, frame) for case in (approved, draft, reopened) for frame in range(3)} - labelled
        entry = method.labelled[0][0]
        assert np.array_equal(method.cache.labels(entry, 0), heart(0)[1][0])
        assert np.corrcoef(method.cache.images(entry, 2, 4).ravel(), heart(0)[0].pixels[2, 4].ravel())[0, 1] > 0.99
    else:
        assert [ids[number] for number in method.labelled] == [approved]
        assert {ids[number] for number in method.unlabelled} == {draft, reopened}
        assert method.cache.pair(method.labelled[0])[1].any() and not method.cache.pair(method.unlabelled[0])[1].any()
    assert len(method.validation) == 1
    assert list(store.folder.rglob("*.npy"))
    for entry in store.entries():
        store.purge(entry.id)
    assert not list(store.folder.rglob("*.npy"))


def test_a_run_stops_resumes_and_ends_with_a_comparison(store, current, tmp_path, command, monkeypatch):
    (recipe := tmp_path / "short.toml").write_text(SHORT)
    watch = Watch(tmp_path / "new")
    train = ("train", store.folder, "--output", watch.output, "--model", current, "--recipe", recipe)
    add(store, 0, "validation")
    assert "no training patient" in command(*train)[2][0] and not watch.output.exists()
    add(store, 1, "validation", unchanged=True)
    add(store, 2, "train")

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_validate", lambda self, real=Trainer._validate: watch.stop() or real(self))
        status, output, errors = command(*train)
    assert status == 0 and "Stopped at step 2" in output and any("too few to tell" in line for line in errors)
    progress = watch.progress()
    assert (progress.stage, progress.share, watch.resumable, watch.comparison()) == ("stopped", 0.5, True, None)
    assert progress.validation_dice is not None and watch.curves and not list(watch.output.rglob("*.npy"))

    status, output, errors = command(*train)
    comparison = watch.comparison()
    assert status == 0 and "Resuming at step 2" in errors and str(comparison) in output
    assert watch.progress().stage == "finished" and not watch.work.exists() and watch.curves.parent == watch.output
    assert (comparison.verdict, comparison.corrected.patients, comparison.unchanged.patients) == (
        "too few to tell",
        1,
        1,
    )
    assert len(comparison.corrected.rows) == (4 if store.task == "cardiac" else 1)
    card = read_card(watch.output, task=store.task)
    assert (card.training["started_from"], card.training["chosen_step"]) == (comparison.current_model, 4)
    assert card.scores == {"validation": {"dice": comparison.corrected.rows[-1].new}}

    scores = json.loads(command("evaluate", store.folder, "--model", watch.output)[1])
    both = (comparison.corrected.rows[-1].new + comparison.unchanged.rows[-1].new) / 2
    assert scores["model"] == comparison.new_model and scores["summary"]["dice"]["mean"] == pytest.approx(
        both, abs=0.01
    )


def test_a_case_purged_while_it_trains_does_not_end_the_run(store, current, tmp_path, command, monkeypatch):
    (recipe := tmp_path / "short.toml").write_text(SHORT)
    add(store, 0, "train")
    doomed = [add(store, 1, "train", ()), add(store, 2, "validation")]

    def purging(self, step, *arguments, real=Stepper.take):
        while doomed and step == 2:
            store.purge(doomed.pop())
        return real(self, step, *arguments)

    monkeypatch.setattr(Stepper, "take", purging)
    assert command("train", store.folder, "--output", tmp_path / "new", "--model", current, "--recipe", recipe)[0] == 0
    assert Watch(tmp_path / "new").comparison().corrected.patients == 0


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ([0.02, 0.03, 0.01, 0.02, 0.04], "better"),
        ([-0.02, -0.03, -0.01, -0.02, -0.04], "worse"),
        ([0.05, -0.03, 0.01, 0.02, -0.04], "no clear difference"),
        ([0.1] * 4, "too few to tell"),
    ],
)
def test_the_verdict_counts_patients_and_leaves_unchanged_labels_out(changes, verdict):
    frames = [(str(n), {"LV": 0.8}, {"LV": 0.8 + change}) for n, change in enumerate(changes)]
    flattering = Group.of((str(n), {"LV": 1.0}, {"LV": 0.9}) for n in range(9))
    comparison = Comparison("a", "b", Group.of(frames + frames[:1] * 9), flattering)
    assert comparison.verdict == verdict and verdict in comparison.headline.lower()
    assert "approved unchanged" in str(comparison) and "unchanged" not in str(
        replace(comparison, unchanged=Group.of([]))
    )
    if interval := comparison.corrected.rows[0].interval:
        assert interval == pytest.approx(stats.ttest_1samp(changes, 0).confidence_interval(), abs=1e-4)


def test_a_stream_reads_like_the_list_of_its_slices():
    stream = Stream()
    for run in (("a", [0, 2], [1, 1, 3]), ("b", [], [0]), ("c", [5], [0])):
        stream.add(*run)
    assert list(stream) == [("a", frame, index) for frame in (0, 2) for index in (1, 1, 3)] + [("c", 5, 0)]
    assert stream.distinct == 5
