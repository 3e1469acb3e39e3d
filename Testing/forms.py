"""Writes a cine as other programs do, with none of SemiSeg's own writers."""

import numpy as np
import pydicom
import SimpleITK
from pydicom.uid import generate_uid

RAS = np.diag([-1.0, -1, 1, 1])


def as_nifti(path, voxels, affine, step_s=None):
    """`voxels` is (frame, k, j, i) or (k, j, i), and `affine` leads to LPS."""
    import nibabel  # the desktop tests use this file too, in a Python that may lack it

    image = nibabel.Nifti1Image(voxels.T, RAS @ affine)
    if step_s:
        image.header.set_xyzt_units("mm", "sec")
        image.header["pixdim"][4] = step_s
    image.to_filename(path)
    return path


def as_nrrd(path, voxels, affine, time_axis=3, **header):
    import nrrd

    directions, kinds = list((RAS @ affine)[:3, :3].T), ["domain"] * 3
    directions.insert(time_axis, np.full(3, np.nan))
    kinds.insert(time_axis, "list")
    header |= {"space": "right-anterior-superior", "space directions": np.array(directions), "kinds": kinds}
    nrrd.write(str(path), np.moveaxis(voxels.T, 3, time_axis), header | {"space origin": (RAS @ affine)[:3, 3]})
    return path


def as_itk(path, voxels, affine):
    spacing, volumes = np.linalg.norm(affine[:3, :3], axis=0), []
    for frame in voxels:
        volume = SimpleITK.GetImageFromArray(frame)
        volume.SetSpacing(spacing.tolist())
        volume.SetDirection((affine[:3, :3] / spacing).ravel().tolist())
        volume.SetOrigin(affine[:3, 3].tolist())
        volumes.append(volume)
    SimpleITK.WriteImage(SimpleITK.JoinSeries(volumes) if len(volumes) > 1 else volumes[0], str(path))
    return path


def as_dicom(folder, cine, change=lambda data, frame, index: None, **tags):
    """A file for each image, named <slice>-<frame>.dcm. `change` may alter each before it is saved."""
    folder.mkdir(parents=True, exist_ok=True)
    steps = cine.geometry.affine[:3, :2].T
    common = {keyword: generate_uid() for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")}
    for frame, index in np.ndindex(cine.pixels.shape[:2]):
        data = pydicom.Dataset()
        data.update({"SOPClassUID": pydicom.uid.MRImageStorage, "Modality": "MR", "SeriesNumber": 5} | common | tags)
        data.InstanceNumber = index * len(cine.pixels) + frame + 1
        data.TriggerTime = round(cine.frame_times_ms[frame], 3)
        data.ImagePositionPatient = cine.geometry.slice_origins_mm[index].round(5).tolist()
        data.ImageOrientationPatient = (steps / np.linalg.norm(steps, axis=1)[:, None]).ravel().round(7).tolist()
        data.PixelSpacing = np.round(cine.geometry.pixel_spacing_mm, 7).tolist()
        data.SliceThickness = 3  # unlike the distance between the slices
        data.set_pixel_data(np.ascontiguousarray(cine.pixels[frame, index], np.int16), "MONOCHROME2", 16)
        change(data, frame, index)
        data.save_as(folder / f"{index}-{frame}.dcm", enforce_file_format=True)
    return folder


def as_acdc(folder, phantom, *, labels=True, whole=False):
    """The phantom's frames 0 and 1 as ED and ES."""
    folder.mkdir(parents=True)
    (folder / "Info.cfg").write_text("ED: 1\nES: 2\nGroup: NOR\nHeight: 180.0\nNbFrame: 3\nWeight: 80.0\n")
    affine = phantom.cine.geometry.affine
    for frame in (0, 1):
        as_nifti(folder / f"{folder.name}_frame0{frame + 1}.nii.gz", phantom.cine.pixels[frame], affine)
        if labels:
            as_nifti(folder / f"{folder.name}_frame0{frame + 1}_gt.nii.gz", phantom.labels.pixels[frame], affine)
    if whole:
        as_nifti(folder / f"{folder.name}_4d.nii.gz", phantom.cine.pixels, affine)
    return folder


def restored(voxels, affine, order=(0, 1, 2), flips=()):
    """The same anatomy with the file's axes (i, j, k) flipped, then put in another order."""
    affine = affine.copy()
    for axis in flips:
        affine[:3, 3] += affine[:3, axis] * (voxels.shape[3 - axis] - 1)
        affine[:3, axis] *= -1
        voxels = np.flip(voxels, 3 - axis)
    return voxels.T.transpose(*order, 3).T, affine[:, [*order, 3]]


def oblique(affine):
    from scipy.spatial.transform import Rotation

    move = np.eye(4)
    move[:3, :3], move[:3, 3] = Rotation.from_euler("xyz", (0.5, -0.7, 1.1)).as_matrix(), (-80, 30, 55)
    return move @ affine
