import gzip
import shutil
import tempfile
import tracemalloc
import zipfile
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon
from scipy.spatial.transform import Rotation

import exports
from forms import as_acdc, as_dicom, as_nifti, oblique
from semiseg import SemiSegError, read_cine
from semiseg.cardiac.label_file import read_labels, write_labels
from semiseg.cardiac.measure import Reading, measure
from semiseg.imaging.cases import find_cases
from semiseg.imaging.cine import Cine, Subject
from semiseg.imaging.dicom import source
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


@pytest.mark.parametrize(
    ("tags", "subject", "doubted"),
    [
        ({"PatientSize": 180, "PatientWeight": 80}, Subject(height_cm=180, weight_kg=80), ""),
        ({"PatientSize": 5.9, "PatientWeight": 80}, Subject(weight_kg=80), "height"),  # feet
        ({"PatientSize": 70, "PatientWeight": 80}, Subject(weight_kg=80), "height"),  # inches
        ({"PatientSize": 1.8, "PatientWeight": 80_000}, Subject(height_cm=180), "weight"),  # grams
        ({"PatientSize": 0.5, "PatientWeight": 80}, Subject(), "height and weight"),
        ({"NominalInterval": 800}, Subject(heart_rate_bpm=75), ""),
        ({"NominalInterval": 800, "HeartRate": 60}, Subject(heart_rate_bpm=75), ""),
        ({"HeartRate": 800}, Subject(), "heart rate"),  # milliseconds
    ],
)
def test_the_subjects_units_are_checked(tmp_path, tags, subject, doubted):
    cine = read_cine(as_dicom(tmp_path, CINE, **tags))
    assert cine.subject == subject
    assert [text.startswith(f"The {doubted} in") for _, text in cine.notes] == [True] * bool(doubted)


@given(
    angles=st.tuples(*[st.integers(-180, 180)] * 3),
    spacing_mm=st.tuples(*[st.floats(0.5, 3)] * 2),
    moves_mm=st.lists(st.tuples(st.floats(-9, 9), st.floats(-9, 9), st.floats(8, 11)), min_size=4, max_size=4),
    backwards=st.booleans(),
    form=st.sampled_from(["classic", "a series a slice", "enhanced"]),
)
def test_every_pixel_keeps_its_place_from_dicom_to_the_label_file(angles, spacing_mm, moves_mm, backwards, form):
    axes, affine = Rotation.from_euler("xyz", angles, degrees=True).as_matrix(), np.eye(4)
    affine[:3, :3] = axes * [*spacing_mm, 1]
    origins = np.cumsum(moves_mm, axis=0) @ axes.T * (-1 if backwards else 1) + (-80, 30, 55)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        drawn = replace(CINE, geometry=Geometry(affine=affine, slice_origins_mm=origins))
        slices = exports.of_cine(folder / "drawn", drawn, HeartRate=67)
        if form != "classic":
            slices = [exports.series(images, 9 - index) for index, images in enumerate(slices)]
        images = [exports.enhanced(exports.flat(slices))] if form == "enhanced" else exports.flat(slices)
        cine = read_cine(exports.save(folder / "study", images))
        labels = cine.with_pixels((cine.pixels % 4).astype(np.uint8))
        write_labels(folder / "labels.nii", labels, Reading(), {"ed_frame": 0, "es_frame": 1})
        back, _ = read_labels(folder / "labels.nii")
    order = slice(None, None, -1 if backwards else 1)
    assert np.array_equal(cine.pixels, CINE.pixels[:, order]) and np.array_equal(back.pixels, labels.pixels)
    np.testing.assert_allclose(back.geometry.slice_origins_mm, origins[order], atol=1e-3)
    np.testing.assert_allclose(back.geometry.affine[:3, :2], affine[:3, :2], atol=1e-4)


def test_a_frame_lies_where_simpleitk_puts_it(tmp_path):
    cine = read_cine(as_dicom(tmp_path, CINE))
    image = SimpleITK.ReadImage([str(tmp_path / f"{index}-1.dcm") for index in range(4)])
    assert np.array_equal(SimpleITK.GetArrayFromImage(image), cine.pixels[1])
    assert image.TransformIndexToPhysicalPoint((4, 5, 3)) == pytest.approx(
        (cine.geometry.affine @ (4, 5, 3, 1))[:3], abs=1e-3
    )


@pytest.mark.parametrize("form", ["RLE", "bigendian", "implicit", "jp2klossless", "jpeg_ls_lossless"])
def test_pydicoms_samples_of_other_encoders_give_the_plain_files_pixels(form):
    samples = Path(pydicom.__file__).parent / "data" / "test_files"
    expected = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(samples / "MR_small.dcm"))
    assert np.array_equal(read_cine(samples / f"MR_small_{form}.dcm").pixels[0], expected)


def test_a_scanners_enhanced_file_lies_where_simpleitk_puts_it(tmp_path):
    sample = Path(nibabel.__file__).parent / "nicom" / "tests" / "data" / "philips_mprage.dcm.gz"
    (tmp_path / "IM1.dcm").write_bytes(gzip.decompress(sample.read_bytes()))
    cine, reader = read_cine(tmp_path, series=[301]), SimpleITK.ImageFileReader()
    reader.SetFileName(tmp_path / "IM1.dcm")
    reader.ReadImageInformation()
    assert cine.pixels.shape == (1, *reader.GetSize()[::-1])
    steps = np.reshape(reader.GetDirection(), (3, 3)) * reader.GetSpacing()
    np.testing.assert_allclose(cine.geometry.affine[:3], np.column_stack([steps, reader.GetOrigin()]), atol=1e-3)


@pytest.mark.skipif(not shutil.which("dcmcjpeg"), reason="DCMTK is not installed")
def test_lossless_jpeg_keeps_negative_values_and_lossy_jpeg_decodes_as_in_dcmtk(tmp_path):
    signed = CINE.with_pixels(CINE.pixels - 100)
    assert np.array_equal(read_cine(exports.converted(as_dicom(tmp_path, signed), "dcmcjpeg")).pixels, signed.pixels)
    twelve_bits = {"PixelRepresentation": 0, "BitsStored": 12, "HighBit": 11}
    folder = as_dicom(tmp_path / "lossy", CINE, lambda data, *_: data.update(twelve_bits))
    cine = read_cine(exports.converted(folder, "dcmcjpeg", "+ee", "+un"))
    assert np.array_equal(cine.pixels, read_cine(exports.converted(folder, "dcmdjpeg")).pixels)


def test_a_syntax_without_a_decoder_is_named(tmp_path):
    images = [exports.jpeg_2000(data) for data in exports.flat(exports.of_cine(tmp_path / "drawn", CINE))]
    for data in images:
        data.file_meta.TransferSyntaxUID = pydicom.uid.MPEG2MPML
    with pytest.raises(SemiSegError, match=r"compressed as MPEG2 .* export it uncompressed"):
        read_cine(exports.save(tmp_path / "study", images))


def test_too_many_voxels_are_refused_before_any_are_allocated(tmp_path):
    as_dicom(tmp_path, CINE, lambda data, *_: data.update({"Rows": 10_000, "Columns": 10_000}))
    tracemalloc.start()
    try:
        with pytest.raises(SemiSegError, match="3 x 4 x 10000 x 10000 voxels are more than the limit"):
            read_cine(tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("limit", "cause"), [("MAX_FILES", "files are more"), ("MAX_FILE_BYTES", "bytes, more")])
def test_too_many_or_too_large_files_are_refused(tmp_path, monkeypatch, limit, cause, packed):
    folder = as_dicom(tmp_path / "study", CINE)
    monkeypatch.setattr(source, limit, 11)
    with pytest.raises(SemiSegError, match=f"{cause} than the limit of 11"):
        read_cine(exports.zipped(folder) if packed else folder)


def test_a_zip_that_gives_no_study_says_why(tmp_path):
    path = exports.zipped(as_dicom(tmp_path / "study", CINE))
    with zipfile.ZipFile(tmp_path / "outer.zip", "w") as archive:
        archive.write(path, "inner.zip")
    with pytest.raises(SemiSegError, match="unpack it if it holds other images or zips"):
        read_cine(tmp_path / "outer.zip")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(SemiSegError, match="truncated, damaged or not a zip"):
        read_cine(path)


def test_thin_slices_far_apart_count_for_their_distance(tmp_path, small):
    affine = small.cine.geometry.affine * [1, 1, 17.7 / small.cine.geometry.slice_distance_mm, 1]
    drawn = replace(small.cine, pixels=small.cine.pixels[:, ::2], geometry=Geometry.regular(affine, 4))
    slices = exports.of_cine(tmp_path / "drawn", replace(drawn, geometry=exports.in_short_axis(drawn.geometry)))
    images = [exports.series(images, 7 + index, SliceThickness=6) for index, images in enumerate(slices)]
    cine, labels = read_cine(exports.save(tmp_path / "study", exports.flat(images))), small.labels.pixels[:, ::2]
    expected_ml = np.count_nonzero(labels[0] == 3) * drawn.geometry.pixel_area_mm2 * 17.7 / 1000
    assert measure(cine.with_pixels(labels))["lv_edv_ml"] == pytest.approx(expected_ml, abs=0.01)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "volumes_ml"), [("SCD0000201", (242, 180)), ("SCD0000301", (230, 180))])
def test_a_whole_real_study_in_a_hospitals_zip_gives_its_contours_volumes(sunnybrook, tmp_path, name, volumes_ml):
    clean, slices = read_cine(sunnybrook / name), exports.load(sunnybrook / name)
    images = exports.flat(exports.series(images, 40 + index) for index, images in enumerate(slices))
    folder = exports.save(tmp_path / "study", images + exports.other_series(slices), lambda i: f"{i % 7}/IM{i}")
    cine = read_cine(exports.zipped(folder))
    assert not clean.notes and not cine.notes and np.array_equal(cine.pixels, clean.pixels)
    labels = np.zeros(cine.pixels.shape, np.uint8)
    places = {image.instance[0]: (f, s) for f, phase in enumerate(cine.dicom_images) for s, image in enumerate(phase)}
    points = np.indices(labels.shape[2:])[::-1].reshape(2, -1).T + np.array([0.27, 0.36])  # off the contours' lines
    for path in (sunnybrook / f"{name}-contours").glob("*-icontour-*"):
        inside = Polygon(np.loadtxt(path)).contains_points(points)
        labels[places[int(path.name.split("-")[2])]] = 3 * inside.reshape(labels.shape[2:])
    metrics = measure(cine.with_pixels(labels))
    assert (metrics["ed_frame"], metrics["es_frame"]) == (19, 6)
    assert (metrics["lv_edv_ml"], metrics["lv_esv_ml"]) == pytest.approx(volumes_ml, abs=1)
