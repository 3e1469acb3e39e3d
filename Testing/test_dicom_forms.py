"""Each form of a study gives the clean study's cine and numbers, or a message that names the cause."""

import pickle
import random
import shutil
from dataclasses import dataclass, replace

import numpy as np
import pytest
from pydicom import uid

import exports
from exports import changed, enhanced, flat, moved, normal, save, series, slower, spoiled
from semiseg import SemiSegError, measure_labels, read_cine
from semiseg.cardiac.label_file import write_labels
from semiseg.cardiac.measure import Reading, measure
from semiseg.cardiac.phantom import make_phantom
from semiseg.imaging.cases import find_cases
from semiseg.imaging.cine import Cine
from semiseg.imaging.read import read_long_axes
from semiseg.imaging.series import ChoiceError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # pydicom's, of Sunnybrook's UIDs
NUMBERS = ("lv_edv_ml", "lv_esv_ml", "lv_ef_percent", "rv_edv_ml", "rv_esv_ml", "lv_mass_g", "ed_frame", "es_frame")


@dataclass
class Study:
    slices: list
    clean: Cine
    labels: np.ndarray

    def measured(self, cine, folder, labels=None):
        """The metrics, which `measure` on the written labels must give again."""
        labelled, reading = cine.with_pixels(self.labels if labels is None else labels), Reading.of(cine)
        metrics = measure(labelled, reading)
        write_labels(folder / "labels.nii", labelled, reading, metrics)
        assert measure_labels(folder / "labels.nii") == metrics and metrics["dicom_series"] == list(cine.series)
        return metrics

    def check(self, path, *codes, **options):
        cine = read_cine(path, **options)
        assert np.array_equal(cine.pixels, self.clean.pixels)
        np.testing.assert_allclose(cine.geometry.affine, self.clean.geometry.affine, atol=1e-3)
        assert cine.subject.heart_rate_bpm == pytest.approx(self.clean.subject.heart_rate_bpm)
        assert [code for code, _ in cine.notes] == list(codes)
        metrics, expected = self.measured(cine, path.parent), measure(self.clean.with_pixels(self.labels))
        assert [metrics[key] for key in NUMBERS] == pytest.approx([expected[key] for key in NUMBERS], abs=0.01)
        assert expected["lv_ef_percent"] and set(codes) <= {text.split(":")[0] for text in metrics["warnings"]}
        return cine


@pytest.fixture(scope="module", params=["phantom", "SCD0000201"])
def study(request, tmp_path_factory):
    """Of the real study, to be quick: every fourth phase of seven slices, and every fourth pixel of their middle."""
    folder, phantom = tmp_path_factory.mktemp("clean"), make_phantom(frames=5, slices=7, size_px=48)
    if request.param == "phantom":
        cine = replace(phantom.cine, geometry=exports.in_short_axis(phantom.cine.geometry))
        slices = exports.of_cine(tmp_path_factory.mktemp("drawn"), cine, HeartRate=67, CardiacNumberOfImages=5)
    else:
        middle = {"Rows": 48, "Columns": 48, "PixelData": lambda data: data.pixel_array[32:224:4, 32:224:4].tobytes()}
        middle["PixelSpacing"] = lambda data: [round(4 * value, 4) for value in data.PixelSpacing]
        real = exports.load(request.getfixturevalue("sunnybrook") / request.param)
        slices = [changed(images[::4], **middle, SeriesNumber=5, CardiacNumberOfImages=5) for images in real[3:10]]
    clean = read_cine(save(folder, flat(slices)))
    assert np.array_equal(clean.pixels[2, 3], slices[3][2].pixel_array)
    return Study(slices, clean, phantom.labels.pixels)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "study"


def a_series_a_slice(slices, first=40):
    return [series(images, first + index, SeriesDescription=f"sax_b{index}") for index, images in enumerate(slices)]


def test_the_stack_is_found_in_a_whole_study_with_its_long_axes(study, folder):
    images = flat(study.slices) + exports.other_series(study.slices)
    random.Random(0).shuffle(images)
    save(folder, images, lambda index: f"DICOM/{index % 3}/{index % 2}/IM{index}")
    for name in ("DICOMDIR", "README.txt", "viewer.exe", "empty"):
        (folder / name).write_text("" if name == "empty" else "no image")
    for source in (folder, exports.zipped(folder)):
        cine = study.check(source)
        assert cine.series == (5,) and cine.geometry.oriented
        views = read_long_axes(source, cine)
        assert [view.series for view in views] == [(21,), (22,), (23,)]
        assert all(np.array_equal(view.pixels[:, 0], cine.pixels[:, 3]) for view in views)
    (case,) = pickle.loads(pickle.dumps(find_cases(source)))
    assert (case.name, case.files, case.read().series) == ("study", (source,), (5,))


def test_long_axes_with_other_phases_are_matched_and_those_of_another_sitting_left_out(study, folder):
    middle = study.slices[3]
    view = {"ImageOrientationPatient": exports.long_axis(middle, 0), "NominalInterval": None}
    between = spoiled(middle, TriggerTime=slower(1))
    for data, other in zip(between, middle, strict=True):
        data.TriggerTime = round(other.TriggerTime + (middle[1].TriggerTime - middle[0].TriggerTime) / 2, 3)
    images = series(middle + between, 21, **view, CardiacNumberOfImages=10, TriggerTime=slower(0.8))
    images = changed(flat(study.slices) + images, FrameOfReferenceUID="1.2.2")
    save(folder, images + series(middle, 22, **view, FrameOfReferenceUID="1.2.3"))
    cine = read_cine(folder)
    (found,) = read_long_axes(folder, cine)
    assert np.array_equal(found.pixels[:, 0], cine.pixels[:, 3]) and found.frame_times_ms == cine.frame_times_ms


def test_one_series_a_slice_with_its_own_heart_rate_and_thin_slices(study, folder):
    slices = [
        changed(images, TriggerTime=slower(1 + index / 30), SliceThickness=3.4, SequenceName=f"*tfi2d1_{12 + index}")
        for index, images in enumerate(a_series_a_slice(study.slices))
    ]
    cine = study.check(save(folder, flat(slices) + exports.other_series(study.slices)))
    assert cine.series == tuple(range(40, 47))
    study.check(folder, series=cine.series)


@pytest.mark.parametrize("form", ["own series", "new acquisition", "later instances", "later time"])
@pytest.mark.parametrize("rate", [1, 1.03])
def test_of_a_slice_acquired_twice_the_later_counts(study, folder, form, rate):
    slices = [changed(images, AcquisitionTime="100000", AcquisitionNumber=1) for images in study.slices]
    again = {
        "own series": lambda images: series(images, 6, SeriesDescription="repeat"),
        "new acquisition": lambda images: changed(images, AcquisitionNumber=2),
        "later instances": lambda images: changed(images, InstanceNumber=lambda data: data.InstanceNumber + 900),
        "later time": lambda images: changed(images, AcquisitionTime="101500"),
    }[form](slices[2])
    slices[2] = spoiled(slices[2], TriggerTime=slower(rate))
    cine = study.check(save(folder, flat(slices) + again), "repeated_slice")
    assert cine.notes[0][1].startswith("Slice 3 of 7")
    assert np.array_equal(read_cine(folder, series=cine.series).pixels, cine.pixels)


@pytest.mark.parametrize("split", [False, True])
def test_a_repeat_that_lies_a_little_off_replaces_its_slice_also_when_the_series_are_named(study, folder, split):
    again = series(study.slices[2], 60, ImagePositionPatient=moved(1.5 * normal(study.slices[2][0])))
    slices = [*study.slices[:2], spoiled(study.slices[2]), *study.slices[3:]]
    cine = read_cine(save(folder, flat(a_series_a_slice(slices) if split else slices) + again))
    for found in (cine, read_cine(folder, series=cine.series)):
        assert np.array_equal(found.pixels, study.clean.pixels)
        gaps_mm = study.clean.geometry.slice_gaps_mm + np.array([0, 1.5, -1.5, 0, 0, 0])
        assert found.geometry.slice_gaps_mm == pytest.approx(gaps_mm, abs=0.01)


def test_a_second_stack_that_overlaps_the_first_by_a_slice_continues_it(study, folder):
    images = flat(study.slices[:3]) + spoiled(study.slices[3]) + series(flat(study.slices[3:]), 6)
    assert study.check(save(folder, images), "repeated_slice").series == (5, 6)


def test_slices_added_between_others_replace_none(study, folder):
    half = study.clean.geometry.slice_distance_mm / 2 * normal(study.slices[0][0])
    between = series(spoiled(flat(study.slices[:3])), 6, ImagePositionPatient=moved(-half))
    cine = read_cine(save(folder, flat(study.slices) + between))
    assert np.array_equal(np.delete(cine.pixels, [0, 2, 4], 1), study.clean.pixels)


def test_interleaved_halves_are_one_stack_on_a_persons_word(study, folder):
    with pytest.raises(ChoiceError):
        read_cine(save(folder, flat(study.slices[::2]) + series(flat(study.slices[1::2]), 6)))
    study.check(folder, series=[5, 6])


def test_a_repeat_that_was_broken_off_does_not_count(study, folder):
    cine = study.check(save(folder, flat(study.slices) + series(spoiled(study.slices[2][:3]), 6)), "repeated_slice")
    assert cine.series == (5,) and "last complete" in cine.notes[0][1]


def test_slices_added_at_the_base_join_the_stack(study, folder):
    assert study.check(save(folder, flat(study.slices[2:]) + series(flat(study.slices[:2]), 6))).series == (5, 6)


@pytest.mark.parametrize("shift_mm", [0, 4])
@pytest.mark.parametrize("split", [False, True])
def test_two_stacks_are_listed_and_the_user_chooses(study, folder, shift_mm, split):
    other = [spoiled(images, ImagePositionPatient=moved(shift_mm * normal(images[0]))) for images in study.slices]
    other = flat(a_series_a_slice(other)) if split else series(flat(other), 40, SeriesDescription="SA\nagain")
    with pytest.raises(ChoiceError, match=r"choose with --series: series 5 \(7 slices, 5 frames\) or") as caught:
        read_cine(save(folder, flat(study.slices) + other))
    first, second = pickle.loads(pickle.dumps(caught.value)).choices
    assert first.text == "series 5 (7 slices, 5 frames)"
    assert "\n" not in str(caught.value)
    study.check(folder, series=first.series)
    assert np.array_equal(second.case.read(second.series).pixels, study.clean.pixels[:, :, ::-1])


def test_an_axial_stack_a_long_axis_stack_and_a_derived_copy_are_no_rivals(study, folder):
    images, first = spoiled(flat(study.slices)), study.slices[0]
    others = series(images, 6, ImageType=["DERIVED", "SECONDARY", "M"])
    others += series(images, 7, ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    view = series(first, 8, ImageOrientationPatient=exports.long_axis(first, 0))
    others += flat(changed(view, ImagePositionPatient=moved(8 * step * normal(view[0]))) for step in range(3))
    study.check(save(folder, flat(study.slices) + others))


def test_a_study_without_the_stack_says_what_it_has(study, folder):
    images = [data for data in exports.other_series(study.slices) if data.SeriesNumber != 34]
    images = changed(images, FrameOfReferenceUID="1.2")
    with pytest.raises(SemiSegError, match=r"no short-axis cine, only series 33 \(not one heartbeat\)"):
        read_cine(save(folder, images))
    assert [code for code, _ in read_cine(folder, series=[30]).notes] == ["not_a_cine"]
    with pytest.raises(SemiSegError, match="no MR series 4, only 1,21,22"):
        read_cine(folder, series=[4])


@pytest.mark.parametrize("form", ["one file", "one file, by phase", "a file a slice", "with phase images"])
def test_enhanced_files(study, folder, form):
    images = {
        "one file": lambda: [enhanced(flat(study.slices))],
        "one file, by phase": lambda: [enhanced(flat(zip(*study.slices, strict=True))[::-1])],
        "a file a slice": lambda: [
            enhanced(item, FrameOfReferenceUID="1.2") for item in a_series_a_slice(study.slices)
        ],
        "with phase images": lambda: [
            enhanced(spoiled(flat(study.slices), ComplexImageComponent="PHASE") + flat(study.slices))
        ],
    }[form]()
    assert study.check(save(folder, images)).frame_times_ms == pytest.approx(study.clean.frame_times_ms)


def test_rescale_slopes_apply_to_each_image_and_frame(study, folder):
    images = flat(study.slices[:3])
    images = changed(images, PixelData=lambda data: (4 * data.pixel_array).tobytes(), RescaleSlope=0.25)
    images += flat(study.slices[3:])
    study.check(save(folder, images))
    study.check(save(folder.with_name("enhanced"), [enhanced(images)]))


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.DeflatedExplicitVRLittleEndian])
def test_compressed_files(study, folder, syntax):
    images = changed(flat(study.slices))
    for data in images:
        if syntax.is_compressed:
            data.compress(syntax)
        data.file_meta.TransferSyntaxUID = syntax
    study.check(save(folder, images))


def test_jpeg_2000(study, folder):
    study.check(save(folder, [exports.jpeg_2000(data) for data in flat(study.slices)]))


@pytest.mark.skipif(not shutil.which("dcmcjpeg"), reason="DCMTK is not installed")
@pytest.mark.parametrize("command", ["dcmcjpeg +e1", "dcmcjpeg +el", "dcmconv +tb", "dcmconv +ti -F"])
def test_lossless_jpeg_big_endian_and_files_without_a_preamble(study, folder, command, capfd):
    images = [enhanced(flat(study.slices[1:])), *study.slices[0]]
    study.check(exports.converted(save(folder, images, str), *command.split()))
    assert not capfd.readouterr().err


def test_uneven_and_shifted_slices_are_measured_where_they_lie(study, folder):
    first = study.slices[0][0]
    step = 2 * normal(first) + 7 * np.array(first.ImageOrientationPatient[:3], float)
    images = flat(study.slices[:2]) + changed(flat(study.slices[2:]), ImagePositionPatient=moved(step))
    geometry = study.clean.geometry
    depths_mm = geometry.slice_distance_mm + np.array([0, 1, 1, 0, 0, 0, 0])
    expected = (study.labels[0] == 3).sum((1, 2)) @ depths_mm * geometry.pixel_area_mm2 / 1000
    metrics = study.measured(read_cine(save(folder, images)), folder)
    assert metrics["lv_edv_ml"] == pytest.approx(expected, abs=0.02)


def test_a_missing_slice_is_named_and_gives_no_volume(study, folder):
    cine = read_cine(save(folder, flat(study.slices[:2] + study.slices[3:])))
    metrics = study.measured(cine, folder, np.delete(study.labels, 2, 1))
    assert metrics["lv_edv_ml"] is None
    assert any(text.startswith("missing_slice") and "slice 2 of 6" in text for text in metrics["warnings"])


@pytest.mark.parametrize("frame", [0, 2, 4])
def test_a_missing_image_is_named(study, folder, frame):
    with pytest.raises(SemiSegError, match=rf"slice 4 of 7 \(series 5\) lacks frame {frame}: it has 4 frames"):
        read_cine(save(folder, [data for data in flat(study.slices) if data is not study.slices[3][frame]]))


@pytest.mark.parametrize(("frame", "text"), [(2, "Every slice lacks frame 2"), (4, "have 4 of their 5 phases")])
def test_a_phase_missing_from_every_slice_is_named(study, folder, frame, text):
    cine = read_cine(save(folder, flat(images[:frame] + images[frame + 1 :] for images in study.slices)))
    warnings = study.measured(cine, folder, np.delete(study.labels, frame, 0))["warnings"]
    assert any(line.startswith("missing_phase") and text in line for line in warnings)


def test_slices_that_lack_different_phases_are_not_lined_up(study, folder):
    slices = [images[: 1 + index % 2] + images[2 + index % 2 :] for index, images in enumerate(study.slices)]
    with pytest.raises(SemiSegError, match=r"slice 1 of 7 \(series 5\) lacks frame 1"):
        read_cine(save(folder, flat(slices)))


def test_a_longer_beat_under_prospective_gating_loses_its_last_frame(study, folder):
    slices = [changed(images) for images in study.slices]
    slices[1] = changed(slices[1] + spoiled(slices[1][:1]), CardiacNumberOfImages=6)
    for images in slices:
        for frame, data in enumerate(images):
            data.TriggerTime = 140 * frame
    study.check(save(folder, flat(slices)), "uneven_phases")


def test_a_slice_that_cannot_join_the_stack_is_not_dropped_unasked(study, folder):
    last = series(study.slices[-1], 6, PixelSpacing=lambda data: [round(1.1 * data.PixelSpacing[0], 4)] * 2)
    with pytest.raises(ChoiceError, match=r"series 6 continues the stack with another size.* --series 5"):
        read_cine(save(folder, flat(study.slices[:-1]) + last))
    assert read_cine(folder, series=[5]).pixels.shape[1] == 6
    with pytest.raises(SemiSegError, match="series 6"):
        read_cine(folder, series=[5, 6])


@pytest.mark.parametrize("tag", ["PatientID", "PatientName", "StudyInstanceUID"])
def test_patients_in_one_folder_are_never_mixed(study, folder, tag):
    save(folder, flat(study.slices) + spoiled(flat(study.slices), **{tag: "1.2.3"}))
    cases = find_cases(folder)
    assert sorted(np.array_equal(case.read().pixels, study.clean.pixels) for case in cases) == [False, True]
    assert cases[0].key != cases[1].key
    with pytest.raises(ChoiceError, match="2 studies or patients together") as caught:
        read_cine(folder)
    assert [choice.case for choice in caught.value.choices] == cases
    assert sum("1.2.3" in choice.text for choice in caught.value.choices) == (tag != "StudyInstanceUID")


def test_a_damaged_file_of_another_series_is_only_noted(study, folder):
    save(folder, flat(study.slices))
    path = save(folder / "other", series(study.slices[0][:1], 9)) / "0.dcm"
    path.write_bytes(path.read_bytes()[:200])
    assert "0.dcm" not in study.check(folder, "unreadable_file").notes[0][1]
