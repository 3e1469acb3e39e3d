"""DICOM Segmentations and measurement reports, read back with pydicom alone and checked by independent tools."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from highdicom.sr import CodedConcept

import exports
from exports import changed, enhanced, flat, moved, normal, save, series, spoiled
from semiseg import SemiSegError, measure_labels, read_cine
from semiseg.cardiac.measure import Reading, measure
from semiseg.cardiac.phantom import make_phantom
from semiseg.cardiac.phases import Phases
from semiseg.cardiac.result import CardiacResult
from semiseg.export.cardiac import EXPORTS, export
from semiseg.export.dicom_sources import with_source
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Geometry
from semiseg.scene.bundle import StandaloneScene, write_scene

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # pydicom's, of Sunnybrook's dates and UIDs
PHANTOM = make_phantom(frames=3, slices=7, size_px=48)
SUNNYBROOK_ROOT = "<2.16.124.113543."  # some of its UIDs are malformed, and must be cited as they are
VALUES = {"53085002": 1, "49848007": 2, "87878005": 3}
PATIENT = {"SpecificCharacterSet": "ISO_IR 101", "PatientName": "Wałęsa^Zoë", "PatientID": "17", "StudyID": "4"}
STUDY = {"StudyDate": "20240131", "StudyTime": "101500", "HeartRate": 67, "PatientSize": 1.8, "PatientWeight": 80}
ANONYMISED = {
    **dict.fromkeys(("StudyDate", "StudyTime", "StudyID", "SeriesNumber")),
    "PatientName": "",
    "PatientID": "",
    "PatientSex": "U",
    "PatientIdentityRemoved": "YES",
    "DeidentificationMethodCodeSequence": [CodedConcept("113100", "DCM", "Basic Application Confidentiality Profile")],
    "LossyImageCompression": "01",
}


def in_patient(folder, phantom):
    cine = replace(phantom.cine, geometry=exports.in_short_axis(phantom.cine.geometry))
    return exports.of_cine(folder, cine, **PATIENT, **STUDY)


@pytest.fixture(scope="module")
def slices(tmp_path_factory):
    return in_patient(tmp_path_factory.mktemp("drawn"), PHANTOM)


def uneven(slices):
    step = 2 * normal(slices[0][0]) + 7 * np.array(slices[0][0].ImageOrientationPatient[:3], float)
    return flat(slices[:2]) + changed(flat(slices[2:]), ImagePositionPatient=moved(step))


def result_of(cine, pixels=PHANTOM.labels.pixels, **reading):
    labels, reading = cine.with_pixels(pixels), Reading.of(cine, **{"model": "test 1"} | reading)
    return CardiacResult(cine, labels, reading, measure(labels, reading))


def reopened(result):
    """As a saved scene gives it back."""
    return replace(result, cine=Cine(pixels=result.cine.pixels.copy(), geometry=result.cine.geometry))


@pytest.fixture(
    scope="module", params=["classic", "a series a slice", "enhanced", "uneven", "anonymised", "SCD0000201"]
)
def exported(request, slices, tmp_path_factory):
    """The source files by UID, the result, and the folder of its objects."""
    folder = tmp_path_factory.mktemp("export")

    def real():
        slices = exports.load(request.getfixturevalue("sunnybrook") / request.param)
        small = {"Rows": 48, "Columns": 48, "PixelData": lambda data: data.pixel_array[:48, :48].tobytes()}
        return changed(flat(images[::7] for images in slices[:7]), **small, PixelSpacing=[5, 6])

    images = {
        "classic": lambda: flat(slices),
        "a series a slice": lambda: flat(series(images, 40 + index) for index, images in enumerate(slices)),
        "enhanced": lambda: [enhanced(flat(slices))],
        "uneven": lambda: uneven(slices),
        "anonymised": lambda: changed(flat(slices), **ANONYMISED),
        "SCD0000201": real,
    }[request.param]()
    result = result_of(read_cine(exports.zipped(save(folder / "study", images))))
    export(result, folder / "out", ["dicom"])
    return {data.SOPInstanceUID: data for data in images}, result, folder / "out"


def content(item):
    for child in item.get("ContentSequence", []):
        yield child
        yield from content(child)


def numbers(report):
    """By concept, in the order of the report."""
    found = {}
    for item in content(report):
        if item.ValueType == "NUM":
            value = item.MeasuredValueSequence[0]
            unit = value.MeasurementUnitsCodeSequence[0].CodeValue
            found.setdefault((item.ConceptNameCodeSequence[0].CodeValue, unit), []).append(float(value.NumericValue))
    return found


def labels_in(segmentation, sources, cine, frame):
    """Each mask is placed by the source image that it cites, and must lie where that image lies."""
    labels = np.zeros(cine.pixels.shape[1:], np.uint8)
    codes = {s.SegmentNumber: s.SegmentedPropertyTypeCodeSequence[0].CodeValue for s in segmentation.SegmentSequence}
    for mask, group in zip(segmentation.pixel_array, segmentation.PerFrameFunctionalGroupsSequence, strict=True):
        (cited,) = group.DerivationImageSequence[0].SourceImageSequence
        source = place = sources[cited.ReferencedSOPInstanceUID]
        pixels = source.pixel_array
        if number := cited.get("ReferencedFrameNumber"):
            pixels = pixels[number - 1]
            (place,) = source.PerFrameFunctionalGroupsSequence[number - 1].PlanePositionSequence
        assert cited.ReferencedSOPClassUID == source.SOPClassUID
        position = np.array(group.PlanePositionSequence[0].ImagePositionPatient, float)
        np.testing.assert_allclose(position, np.array(place.ImagePositionPatient, float), atol=1e-3)
        index = np.linalg.norm(cine.geometry.slice_origins_mm - position, axis=1).argmin()
        assert np.allclose(pixels * float(source.get("RescaleSlope", 1)), cine.pixels[frame, index])
        labels[index][mask > 0] = VALUES[codes[group.SegmentIdentificationSequence[0].ReferencedSegmentNumber]]
    return labels


def test_each_segmentation_has_its_frames_labels_on_the_images_that_it_cites(exported):
    sources, result, folder = exported
    objects = [pydicom.dcmread(path) for path in sorted(folder.glob("segmentation-*"))]
    first = next(iter(sources.values()))
    assert len(objects) == 3 and len({(item.SeriesInstanceUID, item.FrameOfReferenceUID) for item in objects}) == 1
    for frame, item in enumerate(objects):
        assert np.array_equal(labels_in(item, sources, result.cine, frame), result.labels.pixels[frame])
        for keyword in ("PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID"):
            assert item.get(keyword) == first.get(keyword)
        (shared,) = item.SharedFunctionalGroupsSequence
        assert shared.PixelMeasuresSequence[0].PixelSpacing == pytest.approx(result.cine.geometry.pixel_spacing_mm)
        for cited in item.ReferencedSeriesSequence:
            uids = [image.ReferencedSOPInstanceUID for image in cited.ReferencedInstanceSequence]
            assert {sources[uid].SeriesInstanceUID for uid in uids} == {cited.SeriesInstanceUID}


def test_the_report_has_the_metrics_and_cites_their_segments(exported):
    sources, result, folder = exported
    report, metrics = pydicom.dcmread(folder / "measurements.dcm"), result.metrics
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500" and report.VerificationFlag == "UNVERIFIED"
    expected = {
        ("8821-1", "ml"): ["lv_edv_ml"],
        ("8823-7", "ml"): ["lv_esv_ml"],
        ("8822-9", "ml"): ["rv_edv_ml"],
        ("8824-5", "ml"): ["rv_esv_ml"],
        ("18087-7", "g"): ["lv_mass_g"],
        ("8811-2", "%"): ["lv_ef_percent"],
        ("90096001", "ml"): ["lv_sv_ml", "rv_sv_ml"],
    }
    for concept, keys in expected.items():
        assert numbers(report)[concept] == pytest.approx([metrics[key] for key in keys])
    cited = [item.ReferencedSOPSequence[0] for item in content(report) if item.ValueType == "IMAGE"]
    segments = [item for item in cited if "ReferencedSegmentNumber" in item]
    for item, frame, code in zip(segments[:2], ("ed_frame", "es_frame"), ("87878005",) * 2, strict=True):
        segmentation = pydicom.dcmread(folder / f"segmentation-{metrics[frame]:03}.dcm")
        segment = segmentation.SegmentSequence[item.ReferencedSegmentNumber - 1]
        assert item.ReferencedSOPInstanceUID == segmentation.SOPInstanceUID
        assert segment.SegmentedPropertyTypeCodeSequence[0].CodeValue == code
    assert {item.ReferencedSOPInstanceUID for item in cited if item not in segments} <= set(sources)


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dciodvfy (dicom3tools) is not installed")
def test_dciodvfy_finds_no_error(exported):
    for name, kind in (("segmentation-000.dcm", "Segmentation"), ("measurements.dcm", "Comprehensive3DSR")):
        lines = subprocess.run(["dciodvfy", exported[2] / name], capture_output=True, errors="replace").stderr
        assert kind in lines.splitlines()
        errors = [line for line in lines.splitlines() if "Error" in line]
        if inherited := [line for line in errors if SUNNYBROOK_ROOT in line and "Leading zeroes" in line]:
            inherited.append("Error - Dicom dataset contains invalid data values for Value Representations")
        assert set(errors) == set(inherited)


@pytest.mark.skipif(not shutil.which("dsrdump"), reason="DCMTK is not installed")
def test_dcmtk_reads_the_report_without_complaint(exported):
    run = subprocess.run(["dsrdump", exported[2] / "measurements.dcm"], capture_output=True, errors="replace")
    complaints = [line for line in run.stderr.splitlines() if "VR checker does not support" not in line]  # UTF-8
    assert (run.returncode, complaints) == (0, [])
    assert "Imaging Measurement Report" in run.stdout


def test_a_null_value_is_left_out_and_its_warning_is_there(slices, tmp_path):
    cine = read_cine(save(tmp_path / "study", flat(slices[:2] + slices[3:])))
    export(result_of(cine, np.delete(PHANTOM.labels.pixels, 2, 1)), tmp_path, ["dicom"])
    report = pydicom.dcmread(tmp_path / "measurements.dcm")
    assert not [unit for _, unit in numbers(report) if unit in ("ml", "%", "g")]
    assert any(item.get("TextValue", "").startswith("missing_slice") for item in content(report))


def test_an_edit_in_a_reopened_scene_is_exported_on_its_own_patients_images(slices, tmp_path):
    images = changed(uneven(slices), RescaleSlope=1.1)
    cine, pixels = read_cine(save(tmp_path / "study", images)), PHANTOM.labels.pixels.copy()
    write_scene(result_of(cine), tmp_path / "scene.mrb")
    home = StandaloneScene()
    (study,) = home.open(tmp_path / "scene.mrb")
    pixels[pixels == 1] = pixels[2] = 0
    for frame, labels in enumerate(pixels):
        study.set_frame_labels(frame, labels)
    result = study.result()
    with pytest.raises(SemiSegError, match="not read from DICOM files"):
        export(result, tmp_path / "out", EXPORTS)
    assert not list((tmp_path / "out").iterdir())
    for name in ("1", "2", "3"):
        save(tmp_path / "study" / name, spoiled(images, PatientID=name))
    files = export(with_source(result, tmp_path / "study", result.cine.series), tmp_path / "out", ["dicom"])
    assert [path.name for path in files] == ["measurements.dcm", "segmentation-000.dcm", "segmentation-001.dcm"]
    item, sources = pydicom.dcmread(files[2]), {data.SOPInstanceUID: data for data in images}
    assert item.PatientID == "17" and np.array_equal(labels_in(item, sources, cine, 1), pixels[1])
    assert [segment.SegmentAlgorithmType for segment in item.SegmentSequence] == ["SEMIAUTOMATIC"] * 2


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        (lambda slices: spoiled(flat(slices)), "not those that were segmented"),
        (lambda slices: flat(slices[1:]), "labels have 3 x 7 x 48 x 48 .* images 3 x 6 x 48 x 48"),
        (uneven, "up to 7.28 mm off the grid"),
        (lambda slices: series(flat(slices), 6), "no MR series 5"),
        (lambda slices: [], "there is nothing at"),
    ],
)
def test_another_source_is_refused(slices, tmp_path, form, cause):
    result = reopened(result_of(read_cine(save(tmp_path / "study", flat(slices)))))
    with pytest.raises(SemiSegError, match=cause):
        with_source(result, save(tmp_path / "other", form(slices)), [5])


def test_labels_on_another_grid_and_sources_that_changed_are_refused(slices, tmp_path):
    result = result_of(read_cine(save(tmp_path / "study", flat(slices))))
    wider = Geometry.regular(result.cine.geometry.affine * [1.005, 1, 1, 1], 7)
    with pytest.raises(SemiSegError, match="off the grid"):
        export(replace(result, labels=replace(result.labels, geometry=wider)), tmp_path, ["dicom"])
    save(tmp_path / "study", changed(flat(slices), PatientID="18"))
    with pytest.raises(SemiSegError, match="changed since they were read"):
        export(result, tmp_path, ["dicom"])


def test_an_export_replaces_no_file(slices, tmp_path):
    result = result_of(read_cine(save(tmp_path / "study", flat(slices))))
    (tmp_path / "es.seg.nrrd").write_text("an hour's work")
    with pytest.raises(SemiSegError, match=r"es\.seg\.nrrd is already there"):
        export(result, tmp_path, EXPORTS)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["es.seg.nrrd", "study"]
    assert (tmp_path / "es.seg.nrrd").read_text() == "an hour's work"


def test_a_seg_nrrd_of_uneven_slices_measures_as_the_result_does(slices, tmp_path):
    result = result_of(read_cine(save(tmp_path / "study", uneven(slices))), phases=Phases(rv_es_frame=2))
    files = export(result, tmp_path, ["seg-nrrd"])
    assert [path.name for path in files] == ["ed.seg.nrrd", "es.seg.nrrd", "rv_es.seg.nrrd"]
    home = StandaloneScene()
    storage = home.scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(files[0]))
    assert storage.ReadData(home.scene.AddNewNodeByClass("vtkMRMLSegmentationNode"))
    assert measure_labels(files[0])["lv_edv_ml"] == pytest.approx(result.metrics["lv_edv_ml"], abs=0.01)


def test_exporting_loads_no_torch():
    code = "import sys, semiseg.export.dicom_objects, semiseg.export.seg_nrrd; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_command_exports_the_series_that_was_chosen(small, tmp_path, command):
    slices = in_patient(tmp_path / "drawn", small)
    study, output = save(tmp_path / "study", flat(slices) + series(spoiled(flat(slices)), 6)), tmp_path / "out"
    status, _, errors = command("cardiac", study, "--output", output)
    assert status and "choose with --series: series 5" in errors[0]
    options = "--series", 5, "--export", "dicom", "--export", "seg-nrrd"
    status, printed, _ = command("cardiac", study, "--output", output, *options)
    assert status == 0 and "(series 5)" in printed
    assert "DICOM series 5." in (output / "study" / "report.html").read_text(encoding="utf-8")
    metrics = json.loads((output / "study" / "metrics.json").read_text())
    assert measure_labels(output / "study") == metrics
    report = pydicom.dcmread(output / "study" / "measurements.dcm")
    assert numbers(report)["8821-1", "ml"] == pytest.approx([metrics["lv_edv_ml"]])
    assert measure_labels(output / "study" / "ed.seg.nrrd")["lv_edv_ml"] == pytest.approx(
        metrics["lv_edv_ml"], abs=0.01
    )
