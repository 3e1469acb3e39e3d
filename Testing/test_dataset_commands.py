import json
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from forms import as_acdc, as_dicom, as_nifti, as_nrrd, restored
from photos import as_dicom_photo, as_photo
from scans import SAMPLES, heart, mole, retouched
from semiseg.cardiac.label_file import write_labels
from semiseg.cardiac.measure import Reading, measure
from semiseg.cardiac.phases import Phases
from semiseg.cardiac.result import CardiacResult
from semiseg.export.seg_nrrd import write_seg_nrrd
from semiseg.lesion import measure as lesion
from semiseg.lesion.result import LesionResult
from semiseg.worker.files import Origin, export_result
from semiseg_training.store import Dataset, Rank, Submission
from semiseg_training.store.records import Proposal
from test_privacy import NAME, holds_name

SWAP = np.array([0, 3, 2, 1], np.uint8)


@pytest.fixture
def hearts(tmp_path, command):
    assert command("dataset", "init", tmp_path / "set", "--task", "cardiac")[0] == 0
    return Dataset(tmp_path / "set")


@pytest.fixture
def moles(tmp_path, command):
    assert command("dataset", "init", tmp_path / "set", "--task", "lesion")[0] == 0
    return Dataset(tmp_path / "set")


def nifti(path, voxels, affine=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    as_nifti(path, voxels, heart(0)[0].geometry.affine if affine is None else affine)
    return path


def only(store):
    (entry,) = store.entries()
    return store.open(entry.id)


def test_labels_count_as_approved_and_an_empty_frame_as_unlabelled(hearts, tmp_path, command):
    cine, labels = heart(0)
    image = nifti(tmp_path / "a.nii.gz", cine.pixels)
    assert command("dataset", "add", hearts.folder, image)[2][0].endswith("give --patient ID") and not hearts.entries()
    flipped = nifti(
        tmp_path / "l.nii.gz",
        *restored(labels * np.uint8([1, 0, 1])[:, None, None, None], cine.geometry.affine, flips=(1,)),
    )
    status, output, _ = command(
        "dataset", "add", hearts.folder, image, "--labels", flipped, "--patient", "a", "--annotator", "ann"
    )
    assert status == 0 and "2 of 3 frames by ann" in output
    assert only(hearts).frame_status == ("approved", "unlabelled", "approved")
    assert np.array_equal(only(hearts).labels[::2], labels[::2])
    assert json.loads(command("dataset", "status", hearts.folder, "--json")[1])["approved_frames"] == 2


def test_a_terminal_annotator_approves_frame_by_frame(hearts, tmp_path, command):
    cine, labels = heart(0)
    case = hearts.add(cine, "a").entry.id

    def submit(frame, pixels, *options):
        write_seg_nrrd(tmp_path / "l.seg.nrrd", pixels, cine.geometry)
        return command("dataset", "submit", hearts.folder, case, "--labels", tmp_path / "l.seg.nrrd", *frame, *options)

    assert "say with --frame" in submit([], labels[0])[2][0]
    assert "add --confirm" in submit(["--frame", 0], labels[0] * (labels[0] > 1))[2][0]
    assert [submit(["--frame", frame], labels[frame])[0] for frame in (0, 1)] == [0, 0]
    assert "--replace" in submit(["--frame", 0], retouched(labels[0]), "--annotator", "bob")[2][0]
    assert np.array_equal(only(hearts).labels[:2], labels[:2])
    assert submit(["--frame", 0], retouched(labels[0]), "--annotator", "bob", "--replace")[0] == 0
    assert np.array_equal(only(hearts).labels[:2], retouched(labels[:2])) and only(hearts).approved_frames == (0, 1)
    for action, state in (("reject", "rejected"), ("reopen", "open")):
        assert command("dataset", action, hearts.folder, case)[0] == 0
        assert command("dataset", "list", hearts.folder)[1].split()[:2] == [case, state]
    assert command("dataset", "purge", hearts.folder, case)[0] == 0 and not hearts.entries()


def corrected_cine(folder):
    """A result as the panel exports it, with 7 pixels of its first frame changed."""
    cine, drawn = heart(0)
    labels, reading = cine.with_pixels(retouched(drawn, 7)), Reading(model="m", edited=True)
    return export_result(
        None, CardiacResult(cine, labels, reading, measure(labels, reading)), drawn, Origin(), folder, ()
    )


@pytest.mark.parametrize("file", ["", "labels.nii.gz"])
def test_a_corrected_cines_result_brings_what_the_model_drew(hearts, tmp_path, command, file):
    cine, drawn = heart(0)
    image = nifti(tmp_path / "a.nii.gz", *restored(cine.pixels, cine.geometry.affine, flips=(1,)))
    labels = corrected_cine(tmp_path / "result") / file
    assert command("dataset", "add", hearts.folder, image, "--patient", "a", "--labels", labels)[0] == 0
    revision = only(hearts).entry.revision
    assert (revision.model, revision.changed_px, revision.unchanged_frames) == ("m", [7, 0, 0], [1, 2])
    assert np.array_equal(only(hearts).drawn, drawn[:, :, ::-1])


def test_a_submitted_result_is_compared_with_its_own_model_not_the_ranking_one(hearts, tmp_path, command):
    cine, drawn = heart(0)
    case, other = hearts.add(cine, "a").entry.id, np.roll(drawn, 2, -1)
    hearts.case(case).propose(Proposal(Rank(model="other", score=0, uncertainty=0), other, other))
    submit = ("dataset", "submit", hearts.folder, case, "--labels", corrected_cine(tmp_path / "result"))
    kept = (path := tmp_path / "result" / "model-labels.npz").read_bytes()
    path.write_bytes(kept[:-40])
    assert "model-labels.npz is damaged" in command(*submit)[2][0]
    np.savez(path, labels=drawn[:2])
    assert "model-labels.npz is of another size" in command(*submit)[2][0] and only(hearts).entry.state == "open"
    path.write_bytes(kept)
    assert command(*submit)[0] == 0
    assert (only(hearts).model, only(hearts).entry.revision.changed_px) == ("m", [7, 0, 0])


@pytest.mark.parametrize("file", ["", "mask.png"])
def test_a_corrected_photos_result_brings_what_the_model_drew(moles, tmp_path, command, file):
    photo, drawn = mole(0)
    mask, reading = retouched(drawn, 7), lesion.Reading(model="m", finding="skin_lesion", edited=True)
    result = LesionResult(photo, mask, reading, lesion.measure(mask, reading))
    labels = export_result(None, result, np.uint8(drawn)[None, None], Origin(), tmp_path / "result", ()) / file
    image = as_photo(tmp_path / "a.png", photo.pixels)
    assert command("dataset", "add", moles.folder, image, "--patient", "a", "--labels", labels)[0] == 0
    assert only(moles).entry.revision.changed_px == [7] and np.array_equal(only(moles).drawn, drawn)


def test_swapped_or_misplaced_labels_are_caught_and_nothing_is_added(hearts, tmp_path, command):
    cine, labels = heart(0)
    add = ("dataset", "add", hearts.folder, nifti(tmp_path / "a.nii", cine.pixels), "--patient", "a", "--labels")
    shifted = cine.geometry.affine + np.eye(4, k=3) * 5
    assert "another grid" in command(*add, nifti(tmp_path / "moved.nii", labels, shifted))[2][0]
    swapped = nifti(tmp_path / "swapped.nii", SWAP[labels])
    assert "looks like --label-map lv=1,myocardium=2,rv=3" in command(*add, swapped)[2][0]
    one_frame = nifti(tmp_path / "one.nii", np.stack([labels[0], SWAP[labels[1]], labels[2]]))
    assert "swapped in frame 1" in command(*add, one_frame)[2][0] and not hearts.entries()
    assert command(*add, swapped, "--label-map", "lv=1,myocardium=2,rv=3")[0] == 0
    assert np.array_equal(only(hearts).labels, labels)


def assert_anonymous(folder, *planted):
    for path in folder.rglob("*"):
        content = str(path.relative_to(folder)).encode() + (path.read_bytes() if path.is_file() else b"")
        assert not holds_name(content) and not any(text.encode() in content for text in planted), path


def test_no_name_date_or_uid_of_a_cine_is_stored_or_exported(hearts, tmp_path, command):
    cine, labels = heart(0)
    planted = {"StudyDate": "19990807", "PatientBirthDate": "19510203", "StudyInstanceUID": "1.2.3.987654321"}
    tags = planted | {"PatientName": NAME, "PatientID": f"{NAME}-7", "SeriesDescription": NAME}
    as_dicom(tmp_path / NAME, cine, **tags)
    as_nrrd(tmp_path / f"{NAME}.nrrd", heart(1)[0].pixels, cine.geometry.affine, content=NAME)
    assert command("dataset", "add", hearts.folder, tmp_path / NAME)[0] == 0
    drawn = nifti(tmp_path / f"{NAME}-labels.nii.gz", labels)
    assert (
        command(
            "dataset", "add", hearts.folder, tmp_path / f"{NAME}.nrrd", "--patient", f"{NAME}-7", "--labels", drawn
        )[0]
        == 0
    )
    assert (hearts.status().cases, hearts.status().patients) == (2, 1)
    assert command("dataset", "export", hearts.folder, tmp_path / "out")[0] == 0
    assert_anonymous(hearts.folder, *planted.values(), str(tmp_path))
    assert_anonymous(tmp_path / "out", (hearts.folder / "pseudonym.key").read_text().strip())


def test_no_name_or_exif_of_a_photo_is_stored(moles, tmp_path, command):
    exif = Image.Exif()
    exif.update({0x013B: NAME, 0x0132: "1999:08:07 01:02:03", 0x0112: 6})
    photo = as_photo(tmp_path / f"{NAME}.jpg", np.rot90(mole(0)[0].pixels), exif=exif, comment=NAME)
    mask = as_photo(tmp_path / f"{NAME}_mask.png", mole(0)[1])
    assert (
        command("dataset", "add", moles.folder, photo, "--patient", NAME, "--labels", mask, "--hide", "0,0,40,9")[0]
        == 0
    )
    assert np.array_equal(only(moles).labels, mole(0)[1]) and not only(moles).image.pixels[:9, :40].any()
    dicom = as_dicom_photo(tmp_path / "x.dcm", mole(1)[0].pixels, PatientID=NAME, PatientName=NAME)
    assert command("dataset", "add", moles.folder, dicom)[0] == 0 and moles.status().patients == 1
    assert_anonymous(moles.folder, "1999:08")


def test_acdcs_layout_keeps_its_split_and_leaves_test_patients_out(hearts, tmp_path, command, small):
    for seed, name in enumerate("abcd"):
        cine, labels = heart(seed)
        phantom = replace(small, cine=cine, labels=cine.with_pixels(SWAP[labels] if name == "d" else labels))
        as_acdc(tmp_path / "acdc" / name, phantom, whole=name == "a")
    (tmp_path / "acdc" / "splits.json").write_text('{"train": ["a", "d"], "validation": ["b"], "test": ["c"]}')
    for word in ("added as", "duplicate of"):
        status, output, errors = command("dataset", "import", hearts.folder, tmp_path / "acdc")
        assert status == 1 and output.count(word) == 2 and "Left out, as test cases or in no split: 1" in output
        assert len(errors) == 1 and errors[0].startswith("d: ") and "lv=1,myocardium=2,rv=3" in errors[0]
    found = {(e.side, e.frames, e.revision.number, *e.revision.approved_frames) for e in hearts.entries()}
    assert found == {("train", 3, 1, 0, 1), ("validation", 2, 1, 0, 1)}


@pytest.mark.parametrize("names", [{"LVBP": 1, "LV myocardium": 2, "RV": 3}, {"1": "LV", "2": "MYO", "3": "RV"}])
def test_nnunets_labels_go_by_name_and_a_patients_frames_stay_together(hearts, tmp_path, command, names):
    (cine, labels), source = heart(0), tmp_path / "Dataset001"
    for frame in (0, 1):
        nifti(source / "imagesTr" / f"p1_frame0{frame}_0000.nii.gz", cine.pixels[frame])
        nifti(source / "labelsTr" / f"p1_frame0{frame}.nii.gz", SWAP[labels[frame]])
    (source / "dataset.json").write_text(json.dumps({"labels": {"left atrium": 1}}))
    assert "'left atrium' is not known" in command("dataset", "import", hearts.folder, source)[2][0]
    (source / "dataset.json").write_text(json.dumps({"labels": names}))
    assert command("dataset", "import", hearts.folder, source)[0] == 0 and hearts.status().patients == 1
    assert {hearts.open(e.id).labels.tobytes() for e in hearts.entries()} == {labels[f].tobytes() for f in (0, 1)}


def test_images_and_masks_with_a_pattern_for_the_patient(moles, tmp_path, command):
    for seed, name in enumerate(("p1-arm", "p1-leg", "p2-arm")):
        as_photo(tmp_path / "in" / "images" / f"{name}.png", mole(seed)[0].pixels)
        if seed:
            as_photo(tmp_path / "in" / "masks" / f"{name}_segmentation.png", mole(seed)[1])
    arguments = ("dataset", "import", moles.folder, tmp_path / "in", "--patient-pattern")
    assert "finds no patient" in command(*arguments, "x")[2][0] and not moles.entries()
    assert command(*arguments, "(.*)-")[0] == 0
    assert (moles.status().patients, moles.status().approved, moles.status().open) == (2, 2, 1)


def test_importing_again_undoes_no_correction_reopening_or_rejection(moles, tmp_path, command):
    def imported(seed, mask):
        as_photo(tmp_path / "in" / "images" / f"{seed}.png", mole(seed)[0].pixels)
        as_photo(tmp_path / "in" / "masks" / f"{seed}.png", mask)
        assert command("dataset", "import", moles.folder, tmp_path / "in")[::2] == (0, [])
        return moles.add(mole(seed)[0], None).entry.id

    mine, theirs, reopened, rejected = (imported(seed, mole(seed)[1]) for seed in range(4))
    moles.amend(mine, Submission(labels=retouched(mole(0)[1])))
    Dataset(moles.folder, annotator="bob").submit(theirs, Submission(labels=retouched(mole(1)[1])), based_on=1)
    moles.reopen(reopened)
    moles.reject(rejected)
    before = moles.entries()
    imported(0, mole(0)[1])
    assert moles.entries() == before
    imported(0, retouched(mole(0)[1], 5))
    assert np.array_equal(moles.open(mine).labels, retouched(mole(0)[1], 5))


def test_importing_a_cine_again_takes_only_its_changed_frames(hearts, tmp_path, command, small):
    cine, labels = heart(0)
    folder = as_acdc(tmp_path / "a", replace(small, cine=cine, labels=cine.with_pixels(labels)))
    assert command("dataset", "import", hearts.folder, folder)[0] == 0
    hearts.amend(only(hearts).entry.id, Submission(labels=retouched(labels[:2])))
    nifti(folder / "a_frame02_gt.nii.gz", retouched(labels[1]))
    assert command("dataset", "import", hearts.folder, folder)[0] == 0
    assert np.array_equal(only(hearts).labels, [retouched(labels[0]), retouched(labels[1])])
    assert only(hearts).approved_frames == (0, 1)


def test_approving_a_rejected_cases_own_labels_needs_replace_and_then_holds(moles, tmp_path, command):
    photo, mask = mole(0)
    moles.reject(case := moles.add(photo, "a", submission=Submission(labels=mask)).entry.id)
    submit = ("dataset", "submit", moles.folder, case, "--labels", as_photo(tmp_path / "mask.png", mask))
    status, _, errors = command(*submit)
    assert status == 1 and "--replace" in errors[0] and moles.entry(case).state == "rejected"
    assert command(*submit, "--replace")[0] == 0 and moles.entry(case).state == "approved"


def test_a_submitted_results_phases_count_before_the_ranking_models(hearts, tmp_path, command):
    cine, labels = heart(0)
    case, rank = hearts.add(cine, "a").entry.id, Rank(model="m", score=0, uncertainty=0)
    hearts.case(case).propose(Proposal(replace(rank, phases={"ed_frame": 0, "es_frame": 2}), labels, labels))
    path, reading = tmp_path / "labels.nii.gz", Reading(phases=Phases(es_frame=1), edited=True)
    write_labels(path, cine.with_pixels(labels), reading, {"ed_frame": 0, "es_frame": 1})
    assert command("dataset", "submit", hearts.folder, case, "--labels", path)[0] == 0
    assert only(hearts).phases == Phases(ed_frame=0, es_frame=1)


@pytest.mark.parametrize("task", SAMPLES)
def test_an_export_holds_just_the_approved_frames_and_imports_again(task, tmp_path, command):
    first, second = (Dataset.create(tmp_path / name, task) for name in ("first", "second"))
    assert "no approved labels" in command("dataset", "export", first.folder, tmp_path / "out")[2][0]
    for seed, side in enumerate(("train", "validation", "train", "train")):
        image, labels = SAMPLES[task](seed)
        done = Submission(labels=labels, approved_frames=[0] * (seed != 2))
        case = first.add(image, str(seed), submission=done, side=side).entry.id
    first.reject(case)
    assert command("dataset", "export", first.folder, "--output", tmp_path / "out")[0] == 0
    assert json.loads((tmp_path / "out" / "dataset.json").read_text())["numTraining"] == 2
    names = [path.name for path in (tmp_path / "out" / "imagesTr").iterdir()]
    assert len(names) == 2 and all(re.fullmatch(r"p\w+_c\w+_0000\.(png|nii\.gz)", name) for name in names)
    assert "not empty" in command("dataset", "export", first.folder, tmp_path / "out")[2][0]
    assert command("dataset", "import", second.folder, tmp_path / "out")[0] == 0
    for seed, side in enumerate(("train", "validation")):
        (image, labels), (again,) = SAMPLES[task](seed), (second.open(entry.id) for entry in second.approved(side))
        frames = slice(1 if task == "cardiac" else None)
        assert np.array_equal(again.labels, labels[frames]) and np.array_equal(again.image.pixels, image.pixels[frames])


def test_a_real_acdc_patient_keeps_its_volumes(hearts, data, command):
    patient = data / "acdc" / "patient001"
    assert command("dataset", "add", hearts.folder, patient, "--labels", patient)[0] == 0
    metrics = measure(only(hearts).image.with_pixels(only(hearts).labels))
    assert (metrics["lv_edv_ml"], metrics["rv_esv_ml"]) == pytest.approx((295.5, 59.5), abs=0.1)
