import shutil
from dataclasses import replace

import numpy as np
import pytest

from forms import as_acdc, as_dicom, as_nifti, oblique
from semiseg import SemiSegError, read_cine
from semiseg.imaging.cases import find_cases
from semiseg.imaging.cine import Cine, Subject
from semiseg.imaging.geometry import Geometry

CINE = Cine(
    pixels=np.arange(3 * 4 * 6 * 5, dtype=np.int16).reshape(3, 4, 6, 5),
    geometry=Geometry.regular(oblique(np.diag([1.25, 1.5, 8.0, 1.0])), 4),
    frame_times_ms=(0, 300, 600),
)


def assert_clean(folder):
    cine = read_cine(folder)
    np.testing.assert_array_equal(cine.pixels, CINE.pixels)
    np.testing.assert_allclose(cine.geometry.affine, CINE.geometry.affine, atol=1e-4)
    return cine


def test_a_series_gives_its_pixels_geometry_times_and_subject(tmp_path):
    cine = assert_clean(as_dicom(tmp_path, CINE, PatientSize=1.8, PatientWeight=80, HeartRate=66))
    assert cine.frame_times_ms == (0, 300, 600)
    assert cine.subject == Subject(height_cm=180, weight_kg=80, heart_rate_bpm=66)


def test_tags_that_nobody_filled_in_are_unknown(tmp_path):
    assert read_cine(as_dicom(tmp_path, CINE, PatientSize=0, PatientWeight=None, HeartRate=0)).subject == Subject()


def test_names_numbers_folders_copies_and_stray_files_do_not_matter(tmp_path):
    def shuffle(data, frame, index):
        data.InstanceNumber, data.TriggerTime = 100 - data.InstanceNumber, data.TriggerTime + 7 * index

    for number, path in enumerate(sorted(as_dicom(tmp_path, CINE, shuffle).iterdir())):
        (tmp_path / str(number % 3)).mkdir(exist_ok=True)
        moved = path.rename(tmp_path / str(number % 3) / f"IM{number * 7 % 12}")
    shutil.copy(moved, tmp_path / "copy.dcm")
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "._copy.dcm").write_text("a resource fork")
    assert_clean(tmp_path)


def test_rescale_slopes_apply_to_each_image(tmp_path):
    def rescale(data, frame, index):
        data.PixelData = (data.pixel_array * (2 + 2 * (index % 2)) + 4).tobytes()
        data.RescaleSlope = 1 / (2 + 2 * (index % 2))
        data.RescaleIntercept = -4 * data.RescaleSlope

    assert_clean(as_dicom(tmp_path, CINE, rescale))


def test_without_trigger_times_frames_follow_instance_numbers_and_have_no_times(tmp_path):
    assert assert_clean(as_dicom(tmp_path, CINE, lambda data, *_: delattr(data, "TriggerTime"))).frame_times_ms is None


def test_a_missing_image_is_named(tmp_path):
    (as_dicom(tmp_path, CINE) / "2-1.dcm").unlink()
    with pytest.raises(SemiSegError, match=r"slice 3 of 4 \(series 5\) lacks frame 1"):
        read_cine(tmp_path)


@pytest.mark.parametrize("share", [0, 0.1, 0.3, 0.6, 0.97])
def test_a_truncated_image_is_named(tmp_path, share):
    path = as_dicom(tmp_path, CINE) / "2-1.dcm"
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(SemiSegError, match=r"2-1\.dcm is (empty|truncated)"):
        read_cine(tmp_path)


@pytest.mark.parametrize(
    ("tags", "affine", "cause"),
    [
        ({"SeriesNumber": 6}, CINE.geometry.affine, "2 stacks fit equally"),
        ({"SeriesNumber": 6}, np.eye(4), "2 stacks fit equally"),
        ({"SeriesInstanceUID": "1.2.4"}, CINE.geometry.affine, "nothing tells its acquisitions apart"),
    ],
)
def test_a_second_stack_is_never_mixed_in(tmp_path, tags, affine, cause):
    as_dicom(tmp_path / "a", CINE, StudyInstanceUID="1.2.3", SeriesInstanceUID="1.2.4")
    as_dicom(tmp_path / "b", replace(CINE, geometry=Geometry.regular(affine, 4)), StudyInstanceUID="1.2.3", **tags)
    with pytest.raises(SemiSegError, match=cause):
        read_cine(tmp_path)


def test_studies_and_patients_are_separate_cases(tmp_path):
    for name in ("anna", "bert"):
        as_dicom(tmp_path / name / "DICOM", CINE, StudyInstanceUID="1.2.3", PatientID=name)
    assert [(case.name, len(case.dicom_files)) for case in find_cases(tmp_path)] == [("anna", 12), ("bert", 12)]
    assert [case.name for case in find_cases(tmp_path / "anna")] == ["anna"]


def test_a_case_knows_its_patient_only_if_its_files_do(tmp_path, small):
    as_dicom(tmp_path / "a", CINE, PatientID="17", IssuerOfPatientID="Mercy")
    as_dicom(tmp_path / "b", CINE, PatientID="17")
    as_dicom(tmp_path / "c", CINE, IssuerOfPatientID="Mercy")
    as_nifti(tmp_path / "d.nii", CINE.pixels, CINE.geometry.affine)
    as_acdc(tmp_path / "e" / "patient001", small)
    assert [case.patient_id for case in find_cases(tmp_path)] == ["17^^^Mercy", "17", None, None, "patient001"]
    assert find_cases(tmp_path / "e" / "patient001")[0].patient_id == "patient001"
