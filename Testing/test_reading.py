import tempfile
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st

from forms import as_acdc, as_itk, as_nifti, as_nrrd, oblique, restored
from semiseg import SemiSegError, read_cine
from semiseg.imaging.nifti import write_nifti

VOXELS = np.arange(2 * 4 * 9 * 7, dtype=np.int16).reshape(2, 4, 9, 7)
AFFINE = oblique(np.diag([1.25, 1.5, 8.0, 1.0]))
WRITERS = {
    "a.nii": as_nifti,
    "a.nii.gz": as_nifti,
    "a.seq.nrrd": lambda *form: as_nrrd(*form, time_axis=0),
    "a.nhdr": as_nrrd,
    "a.nrrd": as_itk,
    "a.mha": as_itk,
    "a.mhd": as_itk,
}


@pytest.mark.parametrize("name", WRITERS)
@given(order=st.permutations([0, 1, 2]), flips=st.sets(st.integers(0, 2)), frames=st.integers(1, 2))
def test_every_voxel_keeps_its_place_through_reading_and_writing(name, order, flips, frames):
    voxels, affine = restored(VOXELS[:frames], AFFINE, order, flips)
    with tempfile.TemporaryDirectory() as folder:
        cine = read_cine(WRITERS[name](Path(folder, name), voxels, affine))
        write_nifti(cine, Path(folder, "out.nii"))
        written = nibabel.load(Path(folder, "out.nii"), mmap=False)
        np.testing.assert_array_equal(np.asarray(written.dataobj).T.reshape(voxels.shape), voxels)
    assert cine.pixels.shape[:2] == (frames, 4)
    np.testing.assert_allclose(cine.geometry.slice_gaps_mm, 8, atol=1e-4)
    np.testing.assert_allclose(np.diag([-1, -1, 1, 1]) @ written.affine, affine, atol=1e-3)


def test_a_sheared_stack_is_measured_along_its_normal(tmp_path):
    affine = np.diag([1.5, 1.5, 8.0, 1.0])
    affine[0, 2] = 6
    assert read_cine(as_nifti(tmp_path / "a.nii", VOXELS, affine)).geometry.slice_gaps_mm == pytest.approx([8] * 3)


def test_acdcs_unit_sform_gives_way_to_pixdim_and_labels_match_in_every_reader(tmp_path):
    image = nibabel.Nifti1Image(VOXELS[0].T, np.diag([-1, -1, 1, 1]))
    image.header["pixdim"][1:4], image.header["descrip"] = (1.5, 1.5, 10), b"Jane Doe"
    image.to_filename(tmp_path / "a.nii")
    cine = read_cine(tmp_path / "a.nii")
    assert (cine.geometry.pixel_spacing_mm, cine.geometry.slice_distance_mm) == ((1.5, 1.5), pytest.approx(10))
    write_nifti(cine, tmp_path / "b.nii")
    np.testing.assert_array_equal(nibabel.load(tmp_path / "b.nii").affine, image.affine)
    assert SimpleITK.ReadImage(tmp_path / "b.nii").GetSpacing() == (1.5, 1.5, 10)
    assert b"Jane" not in (tmp_path / "b.nii").read_bytes()


def test_two_different_voxel_sizes_are_refused(tmp_path):
    image = nibabel.Nifti1Image(VOXELS[0].T, np.diag([2, 2, 8, 1]))
    image.header["pixdim"][1:4] = 1.5, 1.5, 10
    image.to_filename(tmp_path / "a.nii")
    with pytest.raises(SemiSegError, match="two voxel sizes"):
        read_cine(tmp_path / "a.nii")


def test_lengths_in_metres_become_millimetres(tmp_path):
    metres = np.diag([0.0015, 0.0015, 0.008, 1])
    image = nibabel.Nifti1Image(VOXELS.T, metres)
    image.header.set_xyzt_units("meter")
    image.to_filename(tmp_path / "a.nii")
    for path in (tmp_path / "a.nii", as_nrrd(tmp_path / "a.nrrd", VOXELS, metres, **{"space units": ["m"] * 3})):
        assert read_cine(path).geometry.slice_distance_mm == pytest.approx(8)


def test_frame_times_come_only_from_a_real_time_axis(tmp_path):
    index = {"axis 0 index type": "numeric", "axis 0 index values": "0 40"}
    multi = {"MultiVolume.FrameLabels": "0,40", "MultiVolume.FrameIdentifyingDICOMTagUnits": "ms"}
    for path, times in [
        (as_nifti(tmp_path / "a.nii", VOXELS, AFFINE, step_s=0.04), pytest.approx((0, 40))),
        (as_nifti(tmp_path / "b.nii", VOXELS, AFFINE, step_s=1), None),
        (as_nifti(tmp_path / "c.nii", VOXELS, AFFINE), None),
        (as_nrrd(tmp_path / "d.nrrd", VOXELS, AFFINE, 0, units=["ms", "", "", ""], **index), (0, 40)),
        (as_nrrd(tmp_path / "e.nrrd", VOXELS, AFFINE, 0, **index), None),
        (as_nrrd(tmp_path / "f.nrrd", VOXELS, AFFINE, 0, **multi), (0, 40)),
    ]:
        assert read_cine(path).frame_times_ms == times, path


def test_an_nrrd_needs_a_voxel_size(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), VOXELS[0].T, {"spacings": [1.5, 1.5, 9]})
    assert read_cine(tmp_path / "a.nrrd").geometry.slice_distance_mm == pytest.approx(9)
    nrrd.write(str(tmp_path / "b.nrrd"), VOXELS[0].T)
    with pytest.raises(SemiSegError, match="no voxel size"):
        read_cine(tmp_path / "b.nrrd")


def test_a_huge_header_is_refused_before_its_voxels_are_read(tmp_path):
    (tmp_path / "a.nrrd").write_text("NRRD0004\ntype: short\ndimension: 3\nsizes: 9000 9000 9000\nencoding: raw\n\n")
    with pytest.raises(SemiSegError, match="more than the limit"):
        read_cine(tmp_path / "a.nrrd")


@pytest.mark.parametrize(("whole", "frames"), [(False, 2), (True, 3)])
def test_an_acdc_folder_is_its_4d_file_or_else_ed_then_es(tmp_path, small, whole, frames):
    folder = as_acdc(tmp_path / "patient", small, whole=whole)
    (folder / "Info.cfg").write_bytes(b"\xef\xbb\xbfED: 1\r\nES : 2 \r\n\r\nHeight: 180.0\r\nWeight: 0\r\n")
    cine = read_cine(folder)
    np.testing.assert_array_equal(cine.pixels, small.cine.pixels[:frames])
    assert (cine.subject.height_cm, cine.subject.weight_kg) == (180, None)


def test_an_acdc_folder_names_its_missing_frame(tmp_path, small):
    (as_acdc(tmp_path / "patient", small) / "patient_frame02.nii.gz").unlink()
    with pytest.raises(SemiSegError, match=r"names frame 2, but there is no \*_frame02.nii.gz"):
        read_cine(tmp_path / "patient")


def test_a_spacing_of_zero_is_refused_unless_the_sform_has_one(tmp_path, capfd):
    for code in (0, 2):
        image = nibabel.Nifti1Image(VOXELS[0].T, np.diag([1.5, 1.5, 8, 1]))
        image.set_sform(image.affine, code)
        image.to_filename(tmp_path / f"{code}.nii")
        with (tmp_path / f"{code}.nii").open("r+b") as file:
            file.seek(88)  # pixdim[3]
            file.write(bytes(4))
    assert read_cine(tmp_path / "2.nii").geometry.slice_distance_mm == pytest.approx(8)
    with pytest.raises(SemiSegError, match="a voxel size of 0"):
        read_cine(tmp_path / "0.nii")
    assert not capfd.readouterr().err


def test_labels_beside_their_image_are_no_case(tmp_path):
    for name in ("A1_sa.nii", "A1_sa_gt.nii"):
        as_nifti(tmp_path / name, VOXELS, AFFINE)
    assert len(read_cine(tmp_path).pixels) == 2
