"""A name planted wherever an input can hold one may come out only as a case's name, and in summary.csv."""

import gzip
import io
import zipfile

import nibabel
import nrrd
import pytest
from PIL import Image, PngImagePlugin

from forms import as_dicom, as_itk, as_nifti, as_nrrd

NAME = "Zebedee"


def holds_name(content):
    """In any case, in UTF-8 or UTF-16, and inside whatever is compressed."""
    parts = []
    if content.startswith(b"\x1f\x8b"):
        parts = [gzip.decompress(content)]
    elif content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            parts = [archive.read(name) for name in archive.namelist()]
    elif content.startswith(b"\x89PNG"):
        parts = [repr(Image.open(io.BytesIO(content)).text).encode()]
    return NAME.lower().encode() in content.lower().replace(b"\0", b"") or any(map(holds_name, parts))


def leaks(output):
    """DICOM objects must name their patient."""
    return [
        path
        for path in output.rglob("*")
        if holds_name("/".join(path.relative_to(output).parts[1:]).encode())
        or (
            path.is_file()
            and path != output / "summary.csv"
            and path.suffix != ".dcm"
            and holds_name(path.read_bytes())
        )
    ]


def cardiac_inputs(folder, cine):
    form = cine.pixels, cine.geometry.affine
    tags = ("PatientName", "PatientID", "StudyDescription", "SeriesDescription", "ProtocolName", "ImageComments")
    as_dicom(folder / f"{NAME} dicom", cine, **dict.fromkeys(tags, NAME))

    image = nibabel.load(as_nifti(folder.with_name("plain.nii"), *form))
    for field in ("descrip", "aux_file", "db_name", "intent_name", "data_type"):
        image.header[field] = NAME
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", NAME.encode()))
    image.to_filename(folder / f"{NAME} nifti.nii.gz")

    voxels, header = nrrd.read(str(as_nrrd(folder.with_name("plain.nrrd"), *form)))
    nrrd.write(str(folder / f"{NAME} nrrd.nrrd"), voxels, header | {"content": NAME, "patient": NAME})

    meta = as_itk(folder / f"{NAME} meta.mha", *form)
    meta.write_bytes(meta.read_bytes().replace(b"NDims", f"Comment = {NAME}\nNDims".encode(), 1))
    (folder.parent / f"{NAME}.csv").write_text(f"case,height_cm\n{NAME} nifti,172\n")
    return 4, ["cardiac", "--export", "seg-nrrd", "--subjects", folder.parent / f"{NAME}.csv"]


@pytest.mark.parametrize("plant", [cardiac_inputs])
def test_a_planted_name_is_in_no_result_file(tmp_path, small, command, plant):
    inputs, output = tmp_path / NAME / "in", tmp_path / NAME / "out"
    inputs.mkdir(parents=True)
    count, (task, *options) = plant(inputs, small.cine)
    assert command(task, inputs, "--output", output, "--scene", *options)[0] == 0
    assert len(list(output.glob(f"{NAME}*/scene.mrb"))) == count
    assert leaks(output) == []


def test_the_search_sees_into_compressed_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.mrb", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.gz", gzip.compress(NAME.upper().encode("utf-16") * 9))
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", NAME * 9, zip=True)
    Image.new("L", (1, 1)).save(tmp_path / "b.png", pnginfo=text)
    assert len(leaks(tmp_path)) == 2
