import io
import struct
import zlib

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image, ImageFilter
from pydicom import uid

from photos import as_dicom_photo, as_photo, skin
from semiseg import SemiSegError, read_photo
from semiseg.imaging.photo import read_mask
from semiseg.imaging.photo_cases import PhotoCase, find_photos

PIXELS, MASK = skin()
PICTURE = Image.fromarray(PIXELS)
GREY = np.asarray(PICTURE.convert("L"))
STORED_AS = {  # what a file with each EXIF orientation holds of an upright picture
    1: lambda x: x,
    2: np.fliplr,
    3: lambda x: np.rot90(x, 2),
    4: np.flipud,
    5: lambda x: x.swapaxes(0, 1),
    6: np.rot90,
    7: lambda x: np.rot90(x, 2).swapaxes(0, 1),
    8: lambda x: np.rot90(x, -1),
}


def assert_shows(path, expected, within=0):
    pixels = read_photo(path).pixels
    assert pixels.shape == PIXELS.shape
    assert np.abs(pixels.astype(int) - np.atleast_3d(expected)).mean() <= within


def as_deep(path, values):
    sitk.WriteImage(sitk.GetImageFromArray(values, isVector=values.ndim == 3), path)
    return path


@pytest.mark.parametrize(
    ("name", "mode", "options", "within"),
    [
        ("a.jpg", "RGB", {"quality": 95, "dpi": (300, 300)}, 2),
        ("a.JPEG", "RGB", {"quality": 95, "progressive": True}, 2),
        ("a.jpg", "CMYK", {"quality": 95}, 2),
        ("a.jpg", "RGB", {"format": "PNG"}, 0),
        ("a.jpg", "RGB", {"format": "MPO", "quality": 95, "save_all": True, "append_images": [PICTURE]}, 2),
        ("a.png", "RGBA", {"dpi": (300, 300)}, 0),
        ("a.png", "P", {}, 0.1),
        ("a.tif", "RGB", {"compression": "tiff_lzw", "dpi": (300, 300)}, 0),
        ("a.tiff", "CMYK", {}, 0),
        ("a.tif", "RGB", {"save_all": True, "append_images": [PICTURE.reduce(2)]}, 0),
        ("a.bmp", "RGB", {}, 0),
        ("a.bmp", "P", {}, 0.1),
        ("a.webp", "RGB", {"lossless": True}, 0),
        ("a.webp", "RGBA", {"quality": 95}, 2),
    ],
)
def test_a_colour_picture_is_the_same_in_any_form_and_dpi_is_no_calibration(tmp_path, name, mode, options, within):
    PICTURE.convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name, **options)
    assert_shows(tmp_path / name, PIXELS, within)
    assert read_photo(tmp_path / name).mm_per_pixel is None


@pytest.mark.parametrize("orientation", STORED_AS)
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("upright", [PIXELS, GREY], ids=["colour", "grey"])
def test_a_picture_is_turned_upright(tmp_path, suffix, orientation, upright):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {"exif": exif} if suffix == "tif" else {"exif": exif, "quality": 95}
    assert_shows(as_photo(tmp_path / f"a.{suffix}", STORED_AS[orientation](upright), **options), upright, 2)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_deep_samples_keep_their_brightness_or_say_why_not(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    assert_shows(as_deep(path, PIXELS * np.uint16(257)), PIXELS)
    for factor in (257, 16, 4):  # 16, 12 and 10 bits
        assert_shows(as_deep(path, GREY * np.uint16(factor)), GREY, 1)
    with pytest.raises(SemiSegError, match="fill only the lowest bits"):
        read_photo(as_deep(path, PIXELS * np.uint16(16)))


def test_floats_and_transparency(tmp_path):
    assert_shows(as_photo(tmp_path / "a.tif", GREY / np.float32(255)), GREY)
    assert_shows(as_photo(tmp_path / "a.png", np.dstack([PIXELS, MASK * np.uint8(255)])), PIXELS * MASK[..., None])
    assert_shows(as_photo(tmp_path / "a.png", np.dstack([GREY, MASK * np.uint8(255)])), GREY * MASK)


def test_colour_dicom_is_the_same_in_any_form(tmp_path):
    path = tmp_path / "no suffix"
    assert_shows(as_dicom_photo(path, PIXELS), PIXELS)
    assert_shows(as_dicom_photo(path, PIXELS, syntax=uid.RLELossless), PIXELS)
    assert_shows(as_dicom_photo(path, PIXELS * np.uint16(257)), PIXELS)
    assert_shows(as_dicom_photo(path, np.asarray(PICTURE.convert("YCbCr")), "YBR_FULL"), PIXELS, 2)
    planes = PIXELS.transpose(2, 0, 1).tobytes()
    assert_shows(as_dicom_photo(path, PIXELS, PlanarConfiguration=1, PixelData=planes), PIXELS)

    indexed, tables = PICTURE.quantize(), {}
    for name, values in zip(("Red", "Green", "Blue"), np.reshape(indexed.getpalette(), (-1, 3)).T, strict=True):
        tables[f"{name}PaletteColorLookupTableDescriptor"] = [len(values), 0, 16]
        tables[f"{name}PaletteColorLookupTableData"] = (values * 257).astype("<u2").tobytes()
    assert_shows(as_dicom_photo(path, np.asarray(indexed), "PALETTE COLOR", **tables), indexed.convert("RGB"))

    dataset, jpeg = pydicom.dcmread(as_dicom_photo(path, PIXELS)), io.BytesIO()
    PICTURE.save(jpeg, "JPEG", quality=95, subsampling=1)
    dataset.PixelData = pydicom.encaps.encapsulate([jpeg.getvalue()])
    dataset.PhotometricInterpretation, dataset.file_meta.TransferSyntaxUID = "YBR_FULL_422", uid.JPEGBaseline8Bit
    dataset.save_as(path)
    assert_shows(path, PIXELS, 2)


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"PixelSpacing": [0.02, 0.02]}, 0.02),
        ({}, None),
        ({"PixelSpacing": [1, 1]}, None),
        ({"PixelSpacing": [0.0847, 0.0847], "SOPClassUID": uid.SecondaryCaptureImageStorage}, None),
        ({"ImagerPixelSpacing": [0.004, 0.004]}, None),
    ],
)
def test_dicom_calibrates_only_where_its_spacing_is_on_the_patient(tmp_path, tags, expected):
    assert read_photo(as_dicom_photo(tmp_path / "a.dcm", PIXELS, **tags)).mm_per_pixel == expected


def png_header(width, height):
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.touch(), "it is empty"),
        (lambda path: path.write_text("Dear colleague"), "not a JPEG, PNG"),
        (lambda path: path.write_bytes(png_header(10_001, 10_000)), "over the limit of 100 megapixels"),
        (lambda path: path.write_bytes(png_header(90_000, 90_000)), "over the limit of 100 megapixels"),
        (lambda path: as_photo(path, PIXELS[:8]), "each side needs at least 32"),
        (lambda path: PICTURE.save(path, "TIFF", save_all=True, append_images=[PICTURE]), "several pictures"),
        (lambda path: as_dicom_photo(path, np.stack([PIXELS] * 2)), "a video of 2 frames"),
        (lambda path: as_dicom_photo(path, GREY, "MONOCHROME2", Modality="MR"), "a greyscale MR image"),
        (lambda path: as_dicom_photo(path, PIXELS, PixelSpacing=[0.02, 0.03]), "not square"),
        (lambda path: as_dicom_photo(path, PIXELS, Rows=60_000, Columns=60_000), "over the limit"),
    ],
)
def test_what_is_no_single_photograph_is_refused_with_its_cause(tmp_path, write, cause):
    write(tmp_path / "a.png")
    with pytest.raises(SemiSegError, match=rf"a\.png: .*{cause}"):
        read_photo(tmp_path / "a.png")


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "webp", "dcm"])
@pytest.mark.parametrize("share", [0.005, 0.02, 0.3, 0.9])
def test_a_truncated_file_is_never_half_a_picture(tmp_path, suffix, share):
    path = (as_dicom_photo if suffix == "dcm" else as_photo)(tmp_path / f"a.{suffix}", PIXELS)
    path.write_bytes(path.read_bytes()[: round(share * path.stat().st_size)])
    with pytest.raises(SemiSegError, match=rf"a\.{suffix}: "):
        read_photo(path)


@pytest.mark.parametrize(("suffix", "header"), [("dcm", range(132, 560)), ("tif", range(8, 140))])
def test_a_damaged_header_gives_a_picture_or_one_plain_refusal(tmp_path, recwarn, suffix, header):
    path, refused = tmp_path / f"a.{suffix}", 0
    whole = (as_dicom_photo if suffix == "dcm" else as_photo)(path, PIXELS[:32, :32]).read_bytes()
    for place in header:
        path.write_bytes(whole[:place] + b"\x0b" + whole[place + 1 :])
        for use in (PhotoCase.read, PhotoCase.patient_id.fget):
            try:
                use(PhotoCase("a", path))
            except SemiSegError as error:
                refused += 1
                assert str(error).startswith(f"{path}: ")
    assert refused and not recwarn.list  # pydicom's warnings quote the patient's values


def test_a_mask_is_the_same_however_it_was_saved(tmp_path):
    white, labels = MASK * np.uint8(255), MASK * np.uint8(2)
    labels[35:40, 50:55] = 1
    forms = [MASK, white, labels, MASK * np.uint16(65535), np.dstack([white, 0 * white, 0 * white])]
    forms += [np.dstack([0 * white] * 3 + [white]), np.dstack([0 * white + 255] * 3 + [white // 2])]
    for form in forms:
        np.testing.assert_array_equal(read_mask(as_photo(tmp_path / "a.png", form), MASK.shape), MASK)
    np.testing.assert_array_equal(read_mask(as_photo(tmp_path / "a.jpg", white)), MASK)
    soft = np.asarray(Image.fromarray(white).filter(ImageFilter.GaussianBlur(0.7)))
    assert (read_mask(as_photo(tmp_path / "a.png", soft)) != MASK).sum() < 10
    assert not read_mask(as_photo(tmp_path / "a.png", 0 * white)).any()


def test_a_photograph_a_second_shade_or_another_size_is_no_mask(tmp_path):
    shaded = MASK * np.uint8(255)
    shaded[-9:, -9:] = 90
    for form in (PIXELS, shaded):
        with pytest.raises(SemiSegError, match="it is no mask"):
            read_mask(as_photo(tmp_path / "a.png", form))
    with pytest.raises(SemiSegError, match="128 x 96 pixels, but its picture 96 x 128"):
        read_mask(as_photo(tmp_path / "a.png", MASK), MASK.T.shape)


def test_a_folders_photographs_are_found_in_order_without_masks_and_results(tmp_path):
    names = ["IMG_10.JPG", "IMG_2.png", "IMG_2_mask.png", ".hidden.png", "set/images/a.jpg", "set/masks/a.png"]
    for name in [*names, "out/a/mask.png"]:
        as_photo(tmp_path / name, PIXELS)
    for name in ("notes.txt", "out/a/semiseg-case.json", "phone.heic"):
        (tmp_path / name).touch()
    as_dicom_photo(tmp_path / "1.2.3", PIXELS, PatientID="p7")
    cases = find_photos(tmp_path)
    assert [case.name for case in cases] == ["1.2.3", "IMG_2", "IMG_10", "phone.heic", "set_images_a"]
    assert [case.patient_id for case in cases[:2]] == ["p7", None]
    assert find_photos(tmp_path / "IMG_2.png") == [cases[1]]
    with pytest.raises(SemiSegError, match="it holds no JPEG"):
        find_photos(tmp_path / "out")[0].read()
