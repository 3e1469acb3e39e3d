import errno
import io
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import SimpleITK
from PIL import Image

from scans import SAMPLES, heart, mole, retouched
from semiseg import SemiSegError
from semiseg.cardiac.phases import Phases
from semiseg.imaging.photo import Photo
from semiseg_training.store import ConflictError, Dataset, DoubtfulLabelsError, PatientNeededError, Rank, Submission
from semiseg_training.store.desk import CLAIM_S
from semiseg_training.store.records import Proposal


@pytest.fixture(params=SAMPLES)
def store(request, tmp_path):
    return Dataset.create(tmp_path / "set", request.param, annotator="ann")


@pytest.fixture
def hearts(tmp_path):
    return Dataset.create(tmp_path / "set", "cardiac", annotator="ann")


@pytest.fixture
def moles(tmp_path):
    return Dataset.create(tmp_path / "set", "lesion", annotator="ann")


def sample(store, seed=0):
    return SAMPLES[store.task](seed)


def added(store, seed=0, **options):
    return store.add(sample(store, seed)[0], f"patient {seed}", **options).entry.id


def ranked(store, seed, score):
    case, labels = added(store, seed), store.kind.framed(sample(store, seed)[1])
    rank = Rank(model="m 1", score=score, uncertainty=score)
    store.case(case).propose(Proposal(rank, labels, np.ones((4, 4), np.uint8)))
    return case


def files(store):
    return {path: path.read_bytes() for path in store.folder.rglob("*") if path.is_file()}


def test_it_loads_neither_torch_nor_qt():
    code = "import sys, semiseg_training.store; assert not {'torch', 'qt', 'slicer', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})


def test_a_proposal_is_never_truth_until_a_person_approves_it(store):
    (image, truth), case = sample(store), ranked(store, 0, 0.5)
    opened = store.open(case)
    assert np.array_equal(opened.image.pixels, image.pixels) and np.array_equal(opened.labels, truth)
    assert set(opened.frame_status) == {"model-labelled"} and store.status().approved_frames == 0

    edited = retouched(opened.labels, 3)
    done = Submission(labels=edited, approved_frames=[0], drawn=opened.drawn, model=opened.model)
    revision = store.submit(case, done, based_on=opened.based_on).revision
    assert (revision.annotator, revision.model, revision.changed_px) == ("ann", "m 1", [3]) and revision.time
    again = store.open(case)
    assert np.array_equal(again.labels, edited) and np.array_equal(again.drawn, truth) and not store.queue()
    assert again.frame_status == ("approved", "model-labelled", "model-labelled")[: again.entry.frames]


def test_a_cine_keeps_its_grid_times_and_phases_and_other_readers_agree(hearts):
    cine, labels = heart(0)
    done = Submission(labels=labels, approved_frames=[0, 1], drawn=labels, phases=Phases(ed_frame=0, es_frame=1))
    opened = hearts.open(case := added(hearts, submission=done))
    assert opened.phases == done.phases and opened.entry.revision.unchanged_frames == [0, 1]
    assert opened.image.frame_times_ms == cine.frame_times_ms
    assert np.array_equal(opened.image.geometry.affine, cine.geometry.affine)
    folder = hearts.folder / "cases" / case
    image, drawn = (
        SimpleITK.ReadImage(folder / name) for name in ("frame-001.nrrd", "revisions/0001/frame-001.seg.nrrd")
    )
    assert np.array_equal(SimpleITK.GetArrayFromImage(image), cine.pixels[1])
    assert np.array_equal(SimpleITK.GetArrayFromImage(drawn), labels[1])
    for each in (image, drawn):
        assert np.allclose(each.TransformIndexToPhysicalPoint((3, 4, 5)), (cine.geometry.affine @ (3, 4, 5, 1))[:3])


def test_revisions_are_kept_through_reopening_and_rejecting(store):
    labels = sample(store)[1]
    case = added(store, submission=Submission(labels=labels))
    store.reopen(case)
    assert [entry.id for entry in store.queue()] == [case] and store.status().approved == 0
    store.submit(case, Submission(labels=retouched(labels)), based_on=store.open(case).based_on)
    store.reject(case, "blurred")
    history = store.history(case)
    assert [revision.action for revision in history] == ["submitted", "reopened", "submitted", "rejected"]
    assert np.array_equal(store.kind.unframed(store.case(case).labels(history[0])[0]), labels)
    assert not store.queue() and store.status().rejected == 1
    store.purge(case)
    assert not store.entries() and not any((store.folder / "cases").iterdir())


@pytest.mark.parametrize(
    ("damage", "error", "message"),
    [
        (lambda x: np.array([0, 3, 2, 1], np.uint8)[x], SemiSegError, "LV and RV are swapped in frame 0"),
        (lambda x: x * (x != 1), DoubtfulLabelsError, "frame 0 has no Right ventricle"),
        (lambda x: x * 0, SemiSegError, "frame 0 has no labels"),
        (lambda x: x[..., 1:], SemiSegError, "another grid"),
        (lambda x: x * 2, SemiSegError, "values other than"),
    ],
)
def test_faulty_labels_are_reported_before_anything_is_written(hearts, damage, error, message):
    before, wrong = files(hearts), Submission(labels=damage(heart(0)[1]))
    with pytest.raises(error, match=message):
        added(hearts, submission=wrong)
    assert files(hearts) == before
    if error is DoubtfulLabelsError:
        assert hearts.entry(added(hearts, submission=replace(wrong, confirmed=True))).state == "approved"
    else:
        with pytest.raises(error, match=message):
            added(hearts, submission=replace(wrong, confirmed=True))


def test_an_empty_or_inverted_mask_needs_confirming(moles):
    for mask, message in ((~mole(0)[1], "inverted"), (mole(0)[1] & False, "empty")):
        with pytest.raises(DoubtfulLabelsError, match=message):
            added(moles, submission=Submission(labels=mask))
    opened = moles.open(added(moles, submission=Submission(labels=mask, confirmed=True)))
    assert opened.frame_status == ("approved",) and not opened.labels.any()


def test_a_patient_keeps_a_side_however_the_set_grows(moles):
    with pytest.raises(PatientNeededError):
        moles.add(mole(0)[0], " ")
    first = {seed: moles.entry(added(moles, seed)) for seed in range(10)}
    assert [seed for seed, entry in first.items() if entry.side == "validation"] == [4, 9]
    moles.purge(first[4].id)
    for seed, earlier in first.items():
        other_side = "train" if earlier.side == "validation" else "validation"
        entry = Dataset(moles.folder).add(mole(100 + seed)[0], f" PATIENT  {seed}", side=other_side).entry
        assert (entry.patient, entry.side) == (earlier.patient, earlier.side)
    assert (
        moles.add(mole(9)[0], "an alias").duplicate and moles.add(mole(200)[0], "an alias").entry.side == "validation"
    )


def test_the_same_cine_turned_and_rescaled_is_one_case_and_its_labels_land_in_place(hearts):
    cine, labels = heart(0)
    cine = cine.with_pixels(cine.pixels.astype(np.int16))
    case = hearts.add(cine, "a").entry.id

    def turned(array):
        return array[[1, 0], ::-1, :, ::-1].swapaxes(2, 3)

    copy = replace(cine, pixels=turned(cine.pixels) * 0.5, frame_times_ms=None)
    done = Submission(labels=turned(labels), approved_frames=[0], phases=Phases(es_frame=0))
    result, opened = hearts.add(copy, None, submission=done), hearts.open(case)
    assert result.duplicate and result.entry.id == case and len(hearts.entries()) == 1
    assert (
        opened.approved_frames == (1,) and opened.phases.es_frame == 1 and np.array_equal(opened.labels[:2], labels[:2])
    )
    assert hearts.add(copy, None, submission=done).entry.revision.number == 1


def test_a_whole_cine_joins_the_patient_of_its_two_phases(hearts):
    cine = heart(0)[0]
    part = hearts.add(replace(cine, pixels=cine.pixels[:2], frame_times_ms=None), "a", side="validation").entry
    whole = hearts.add(cine, "b")
    assert not whole.duplicate and (whole.entry.patient, whole.entry.side) == (part.patient, "validation")


def test_a_photo_saved_again_is_one_case(moles):
    (photo, mask), case, saved = mole(0), added(moles), io.BytesIO()
    Image.fromarray(np.rot90(photo.pixels)).save(saved, "JPEG", quality=85)
    copy = Photo(pixels=np.asarray(Image.open(saved)))
    assert moles.add(copy, None, submission=Submission(labels=np.rot90(mask))).entry.id == case
    assert np.array_equal(moles.open(case).labels, mask)
    large = Photo(pixels=np.asarray(Image.fromarray(photo.pixels).resize((240, 180))))
    assert moles.add(large, None).duplicate
    with pytest.raises(SemiSegError, match=f"another grid, as case {case}"):
        moles.add(large, None, submission=Submission(labels=np.kron(mask, np.ones((2, 2), bool))))


def test_a_videos_next_frame_is_a_case_of_its_own_with_the_same_patient(moles):
    first = moles.add(mole(0)[0], "a", side="validation").entry
    second = moles.add(Photo(pixels=np.roll(mole(0)[0].pixels, 1, 1)), None)
    assert not second.duplicate and (second.entry.patient, second.entry.side) == (first.patient, "validation")


def test_burnt_in_text_is_blanked_before_storing_or_afterwards(store):
    image, case = sample(store)[0], added(store, hide=[(0, 0, 30, 8)])
    assert store.add(image, None, hide=[(40, 80, 60, 90)]).duplicate

    def planes(pixels):
        return np.moveaxis(pixels, 2, 0) if store.task == "lesion" else pixels

    stored, source = planes(store.open(case).image.pixels), planes(image.pixels)
    assert np.ptp(stored[..., :8, :30]) == np.ptp(stored[..., 80:90, 40:60]) == 0
    assert np.array_equal(stored[..., 8:80, :], source[..., 8:80, :])
    with pytest.raises(SemiSegError, match="covers nothing"):
        added(store, 1, hide=[(500, 0, 600, 8)])


def test_two_annotators_get_different_cases_until_a_claim_expires(moles):
    low, high, middle, unranked = ranked(moles, 0, 0.1), ranked(moles, 1, 0.9), ranked(moles, 2, 0.5), added(moles, 3)
    bob = Dataset(moles.folder, annotator="bob")
    assert [entry.id for entry in bob.queue()] == [high, middle, low, unranked]
    assert (moles.next().id, bob.next().id) == (high, middle)
    moles.skip(high)
    assert moles.next().id == low and [entry.id for entry in moles.queue()] == [low, unranked, high]
    assert bob.next().id == high
    for claim in (moles.folder / "claims").iterdir():
        os.utime(claim, (time.time() - CLAIM_S - 1,) * 2)
    assert len(bob.queue()) == 4


def test_of_annotators_who_submit_at_once_one_wins_and_nobody_loses_labels(store):
    case, labels = added(store), sample(store)[1]

    def submit(number):
        try:
            mine = Submission(labels=retouched(labels, number))
            return Dataset(store.folder, annotator=str(number)).submit(case, mine, based_on=0)
        except ConflictError as conflict:
            return conflict

    with ThreadPoolExecutor(4) as pool:
        results = dict(enumerate(pool.map(submit, range(4))))
    (winner,) = (number for number, result in results.items() if not isinstance(result, ConflictError))
    assert np.array_equal(store.open(case).labels, retouched(labels, winner))
    del results[winner]
    for number, conflict in results.items():
        folder = store.case(case).folder / os.path.basename(str(conflict))
        kept = store.kind.read_labels(folder, 0, store.case(case).facts)
        assert np.array_equal(kept, store.kind.framed(retouched(labels, number))[0])
    assert store.submit(case, Submission(labels=labels), based_on=conflict.newest.number).revision.number == 2


def test_adding_a_scan_again_does_not_overwrite_a_colleague(store):
    (image, labels), bob = sample(store), Dataset(store.folder, annotator="bob")
    case, mine = added(store, submission=Submission(labels=labels)), Submission(labels=retouched(labels))
    with pytest.raises(ConflictError, match="ann submitted") as conflict:
        bob.add(image, None, submission=mine)
    assert np.array_equal(store.open(case).labels, labels)
    bob.add(image, None, submission=mine, based_on=conflict.value.newest.number)
    assert np.array_equal(store.open(case).labels, mine.labels)


def test_two_who_add_one_scan_at_once_make_one_case(store):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: Dataset(store.folder).add(sample(store)[0], "a"), range(3)))
    assert sorted(result.duplicate for result in results) == [False, True, True] and len(store.entries()) == 1


def content(folder):
    store = Dataset(folder)
    opened = [store.open(entry.id) for entry in store.entries()]
    return [(x.based_on, x.image.pixels.tobytes(), x.labels.tobytes()) for x in opened]


ACTS = {
    "add": lambda store, case: added(store, 1, submission=Submission(labels=sample(store, 1)[1])),
    "submit": lambda store, case: store.submit(case, Submission(labels=retouched(sample(store)[1])), based_on=1),
    "purge": lambda store, case: store.purge(case),
}


def at_each_write(monkeypatch, action, names=("mkdir", "rename", "replace", "fsync")):
    def hooked(original):
        return lambda *arguments, **options: action() or original(*arguments, **options)

    for name in names:
        monkeypatch.setattr(os, name, hooked(getattr(os, name)))


@pytest.mark.parametrize("act", ACTS)
def test_a_kill_at_any_moment_leaves_the_state_before_or_after(store, act, tmp_path, monkeypatch):
    """A kill runs no clean-up, so what it leaves is a copy of the folder at that moment."""
    case, moments, copying = added(store, submission=Submission(labels=sample(store)[1])), [], []

    def photograph():
        if not copying:
            copying.append(True)
            moments.append(shutil.copytree(store.folder, tmp_path / str(len(moments))))
            copying.clear()

    before = content(store.folder)
    with monkeypatch.context() as patch:
        at_each_write(patch, photograph, ("mkdir", "rename", "replace", "unlink"))
        ACTS[act](store, case)
    after = content(store.folder)
    assert len(moments) > 3 and before != after
    for folder in moments:
        if content(folder) == before:
            ACTS[act](Dataset(folder), case)
        assert content(folder) == after
        if act == "purge":
            assert not any((folder / "cases").iterdir())


@pytest.mark.parametrize("act", ["add", "submit"])
def test_a_disk_that_fills_at_any_moment_loses_nothing(store, act, monkeypatch):
    case = added(store, submission=Submission(labels=sample(store)[1]))
    before = content(store.folder)
    for room in count():

        def fill(writes=count(), room=room):  # noqa: B008
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, "No space left on device")

        try:
            with monkeypatch.context() as patch:
                at_each_write(patch, fill)
                ACTS[act](store, case)
        except OSError:
            assert content(store.folder) == before and not list(store.folder.rglob(".partial-*"))
        else:
            break
    assert room > 3 and content(store.folder) != before


def test_a_new_dataset_keeps_the_key_that_its_folder_holds(moles, tmp_path):
    (tmp_path / "backup").mkdir()
    key = shutil.copy(moles.folder / "pseudonym.key", tmp_path / "backup" / "pseudonym.key")
    Dataset.create(key.parent, "lesion")
    assert key.read_text() == (moles.folder / "pseudonym.key").read_text()


def test_another_task_format_or_folder_is_refused(hearts, tmp_path):
    with pytest.raises(SemiSegError, match="is a cardiac dataset, not a lesion one"):
        Dataset(hearts.folder, task="lesion")
    with pytest.raises(SemiSegError, match="takes no photo"):
        hearts.add(mole(0)[0], "a")
    with pytest.raises(SemiSegError, match="already a dataset"):
        Dataset.create(hearts.folder, "cardiac")
    with pytest.raises(SemiSegError, match="has no case"):
        hearts.purge("..")
    (hearts.folder / "pseudonym.key").unlink()
    with pytest.raises(SemiSegError, match=r"pseudonym\.key is missing"):
        added(hearts)
    path = hearts.folder / "dataset.json"
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(SemiSegError, match="has dataset format 2"):
        Dataset(hearts.folder)
