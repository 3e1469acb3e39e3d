"""A name planted wherever an input can hold one may come out only as a case's name, and in summary.csv."""

import base64
import gzip
import io
import re
import zipfile

import nibabel
import nrrd
import pytest
from PIL import Image, PngImagePlugin

from forms import as_dicom, as_itk, as_nifti, as_nrrd
from photos import as_dicom_photo, as_photo, skin

NAME = "Zebedee"


def holds_name(content):
    """In any case, in UTF-8 or UTF-16, and inside whatever is compressed."""
    parts = [base64.b64decode(data) for data in re.findall(rb";base64,([\w+/=]+)", content)]
    if content.startswith(b"\x1f\x8b"):
        parts = [gzip.decompress(content)]
    elif content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            parts = [archive.read(name) for name in archive.namelist()]
    elif content.startswith(b"\x89PNG"):
        parts = [repr(((image := Image.open(io.BytesIO(content))).text, image.info)).encode()]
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


def cardiac_inputs(folder, fixture):
    cine = fixture("small").cine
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


def lesion_inputs(folder, fixture):
    pixels, exif, text = skin()[0], Image.Exif(), PngImagePlugin.PngInfo()
    exif.update({0x010E: NAME, 0x013B: NAME})  # its description and its artist
    exif.get_ifd(0x8769)[0x9286] = NAME.encode()  # the user's comment
    text.add_text("Author", NAME, zip=True)
    tags = {"exif": exif.tobytes(), "xmp": f"<x>{NAME}</x>".encode(), "icc_profile": NAME.encode()}
    as_photo(folder / f"{NAME} jpeg.jpg", pixels, comment=NAME, **tags)
    as_photo(folder / f"{NAME} png.png", pixels, pnginfo=text, **tags)
    as_photo(folder / f"{NAME} webp.webp", pixels, **tags)
    as_photo(folder / f"{NAME} tiff.tif", pixels, description=NAME)
    as_dicom_photo(folder / f"{NAME} dicom.dcm", pixels, PatientName=NAME, PatientID=NAME, ImageComments=NAME)
    assert all(holds_name(path.read_bytes()) for path in folder.iterdir())
    return 5, ["lesion", "--export", "seg-nrrd", "--model", fixture("tiny_lesion_model")]


@pytest.mark.parametrize("plant", [cardiac_inputs, lesion_inputs])
def test_a_planted_name_is_in_no_result_file(tmp_path, request, command, plant):
    inputs, output = tmp_path / NAME / "in", tmp_path / NAME / "out"
    inputs.mkdir(parents=True)
    count, (task, *options) = plant(inputs, request.getfixturevalue)
    assert command(task, inputs, "--output", output, "--scene", *options)[0] == 0
    assert len(list(output.glob(f"{NAME}*/scene.mrb"))) == count
    assert leaks(output) == []


def test_the_search_sees_into_compressed_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.mrb", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.gz", gzip.compress(NAME.upper().encode("utf-16") * 9))
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", NAME * 9, zip=True)
    Image.new("L", (1, 1)).save(tmp_path / "b.png", pnginfo=text)
    (tmp_path / "c.html").write_bytes(b"data:image/png;base64," + base64.b64encode((tmp_path / "b.png").read_bytes()))
    assert len(leaks(tmp_path)) == 3
