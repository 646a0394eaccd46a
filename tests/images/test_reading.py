import struct
import zlib

import cv2
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from PIL import Image
from pydicom import uid

import lunglab
from lunglab.images.nifti import nifti_bytes
from lunglab.images.reading import read_picture, read_scan
from lunglab.metrics import iou
from lunglab.store.source import code_digests

PICTURES = {
    "grey.png": lambda film: Image.fromarray(film),
    "grey.JPG": lambda film: Image.fromarray(film),
    "12.png": lambda film: Image.fromarray(film.astype(np.uint16) * 16),
    "16.tif": lambda film: Image.fromarray(film.astype(np.uint16) * 257),
    "float.tiff": lambda film: Image.fromarray(film.astype(np.float32) / 255),
    "rgb.png": lambda film: Image.fromarray(film).convert("RGB"),
    "rgba.png": lambda film: Image.fromarray(film).convert("RGBA"),
    "rgba.tif": lambda film: Image.fromarray(film).convert("RGBA"),
    "la.png": lambda film: Image.fromarray(film).convert("LA"),
    "palette.png": lambda film: Image.fromarray(film).convert("P").remap_palette(range(256)[::-1]),
}
DICOMS = [
    "plain",
    "negative",
    "signed",
    "window",
    "table",
    "bare",
    "rle",
    "jpeg2000",
    "jpegls",
    "jpeg",
]


@pytest.fixture(params=[*PICTURES, "exif.jpg", "exif.png", "exif.tif", "film.nii.gz", *DICOMS])
def save_as(request, tmp_path, make_dicom):
    """A function that saves an 8-bit film in one of the many ways, and returns the path."""
    name, path = request.param, tmp_path / request.param

    def save(film):
        if name in PICTURES:
            PICTURES[name](film).save(path, **{"quality": 98} if name.endswith("JPG") else {})
        elif name.startswith("exif"):
            exif = Image.Exif()
            exif[0x0112] = 6
            Image.fromarray(np.rot90(film)).save(
                path, exif=exif, **{"quality": 98} if "jpg" in name else {}
            )
        elif name.endswith(".nii.gz"):
            SimpleITK.WriteImage(SimpleITK.GetImageFromArray(film), path)
        else:
            _dicom(name, film, make_dicom, path)
        return path

    return save


def _dicom(way, film, make, path):
    deep = film.astype(np.uint16) * 16
    dataset = make(deep, bits=12)
    if way == "negative":
        dataset = make(4095 - deep, "MONOCHROME1", 12, PresentationLUTShape="INVERSE")
    elif way == "signed":
        dataset = make(2000 - deep.astype(np.int16), RescaleSlope=-2, RescaleIntercept=100)
    elif way == "window":  # inverting before the window would leave nothing in it
        dataset = make(4095 - deep, "MONOCHROME1", WindowCenter=[2048, 9], WindowWidth=[4096, 9])
    elif way == "table":
        dataset, table = make(255 - film), pydicom.Dataset()
        table.add_new("LUTDescriptor", "US", [256, 0, 16])
        table.add_new("LUTData", "US", list(range(25500, -1, -100)))
        dataset.VOILUTSequence = [table]
    elif way == "jpeg":
        dataset, coded = make(film), cv2.imencode(".jpg", film, [cv2.IMWRITE_JPEG_QUALITY, 98])[1]
        dataset.PixelData = pydicom.encaps.encapsulate([coded.tobytes()])
        dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    elif syntax := {
        "rle": uid.RLELossless,
        "jpeg2000": uid.JPEG2000Lossless,
        "jpegls": uid.JPEGLSLossless,
    }.get(way):
        dataset.compress(syntax)
    if way == "bare":  # no preamble and no file header
        del dataset.file_meta
        dataset.save_as(path, implicit_vr=True)
    else:
        dataset.save_as(path, enforce_file_format=True)


def test_every_format_shows_the_same_picture(save_as):
    film = np.add.outer(np.arange(64) * 2, np.arange(80)).astype(np.uint8)
    pixels = read_picture(save_as(film)).pixels
    assert pixels.shape == film.shape
    assert np.corrcoef(pixels.ravel(), film.ravel())[0, 1] > 0.999


def test_every_format_gives_the_same_mask(save_as, film_path):
    film = read_picture(film_path).pixels
    assert iou(lunglab.segment(save_as(film)).mask, lunglab.segment(film).mask) >= 0.98


def test_the_same_pixels_relabelled_are_a_negative(data):
    plain = read_picture(next((data / "cxr/formats").glob("1.2.*.dcm"))).pixels
    negative = read_picture(data / "cxr/formats/Fake_MONOHR1.dcm").pixels
    assert np.corrcoef(plain.ravel(), negative.ravel())[0, 1] < -0.999


def test_spacing_from_the_imager(tmp_path, make_dicom):
    make_dicom(np.eye(4, dtype="u1"), ImagerPixelSpacing=[99, 98]).save_as(
        tmp_path / "f", enforce_file_format=True
    )
    assert read_picture(tmp_path / "f").spacing == (99, 98)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_a_file_cut_short_is_an_error(tmp_path, suffix):
    whole = cv2.imencode(suffix, np.random.default_rng(0).integers(256, size=(99, 99), dtype="u1"))[
        1
    ]
    (tmp_path / f"film{suffix}").write_bytes(whole[: len(whole) // 2].tobytes())
    with pytest.raises(ValueError, match=f"Cannot read film{suffix}"):
        read_picture(tmp_path / f"film{suffix}")


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, side):
    png = bytearray(cv2.imencode(".png", np.zeros((1, 1), np.uint8))[1])
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "huge.png").write_bytes(png)
    with pytest.raises(ValueError, match="past the limit"):
        read_picture(tmp_path / "huge.png")


@pytest.mark.parametrize("progressive", [0, 1])
def test_a_huge_jpeg_is_refused_from_its_header(tmp_path, progressive):
    options = [cv2.IMWRITE_JPEG_PROGRESSIVE, progressive]
    jpeg = cv2.imencode(".jpg", np.zeros((77, 99), np.uint8), options)[1].tobytes()
    huge = jpeg.replace(struct.pack(">HH", 77, 99), struct.pack(">HH", 11_000, 12_000), 1)
    (tmp_path / "huge.jpg").write_bytes(huge)
    with pytest.raises(ValueError, match="11000 x 12000, past the limit"):
        read_picture(tmp_path / "huge.jpg")


def test_a_huge_volume_is_refused_from_its_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    header["vox_offset"] = 352
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(ValueError, match="past the limit"):
        read_scan(tmp_path / "huge.nii")


def test_a_series_matches_itk(data):
    folder = str(data / "ct/formats/LIDC-IDRI-0001")
    theirs, ours = (
        SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(folder)),
        read_scan(folder),
    )
    np.testing.assert_array_equal(ours.pixels, SimpleITK.GetArrayFromImage(theirs))
    assert ours.spacing == pytest.approx(theirs.GetSpacing()[::-1])
    assert ours.position((0, 0, 0)) == pytest.approx(theirs.GetOrigin())


@pytest.mark.parametrize(
    ("slices", "message"),
    [
        ([(0, "1"), (2, "1"), (6, "1")], "missing between 2 and 6 mm"),
        ([(0, "1"), (2, "1"), (4, "2"), (6, "2")], "2 CT series"),
        ([(0, "1"), (2, "1"), (2, "1")], "two of its slices lie at 2 mm"),
    ],
)
def test_a_faulty_series_names_its_fault(tmp_path, make_dicom, slices, message):
    for number, (z, series) in enumerate(slices):
        place = {"ImagePositionPatient": [0, 0, z], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
        image = make_dicom(
            np.eye(4, k=number, dtype="i2"),
            SeriesInstanceUID=series,
            PixelSpacing=[1, 1],
            Modality="CT",
            StudyInstanceUID="1",
            **place,
        )
        image.save_as(tmp_path / str(number), enforce_file_format=True)
    with pytest.raises(ValueError, match=message):
        read_scan(tmp_path)


def test_a_volume_stored_head_first_keeps_its_order_and_written_back(tmp_path):
    voxels = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    nibabel.save(nibabel.Nifti1Image(voxels, np.diag([0.5, 0.6, -2, 1])), tmp_path / "scan.nii")
    scan = read_scan(tmp_path / "scan.nii")
    assert scan.pixels[3, 2, 1] == voxels[1, 2, 3]
    (tmp_path / "mask.nii.gz").write_bytes(nifti_bytes(scan.pixels > 9, scan))
    np.testing.assert_array_equal(nibabel.load(tmp_path / "mask.nii.gz").get_fdata(), voxels > 9)


@pytest.mark.parametrize(
    "array", [np.zeros(5), np.zeros((5, 6, 7)), np.full((9, 9), np.nan), np.array([["a"]]), None]
)
def test_an_array_that_is_no_picture(array):
    with pytest.raises(ValueError, match="image"):
        read_picture(array)


@pytest.mark.parametrize("mode", sorted({*Image.MODES} - {"I;16N"}))
def test_a_pillow_image_of_any_mode(film, mode):
    if mode.startswith("I;16"):
        deep = (film.pixels * np.uint16(200)).astype(">u2" if mode == "I;16B" else "<u2")
        image = Image.frombytes(mode, deep.shape[::-1], deep.tobytes())
    else:
        image = Image.fromarray(film.pixels)
        for step in {"La": ["LA"], "RGBa": ["RGBA"], "LAB": ["RGB"]}.get(mode, []):
            image = image.convert(step)
        image = image.convert(mode)
    expected = np.array(image) if mode == "1" else film.pixels
    assert np.corrcoef(read_picture(image).pixels.ravel(), expected.ravel())[0, 1] > 0.995


def test_a_pillow_image_is_turned_as_its_file_is(film, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(film.pixels)).save(tmp_path / "film.png", exif=exif)
    with Image.open(tmp_path / "film.png") as image:
        np.testing.assert_array_equal(read_picture(image).pixels, film.pixels)


@pytest.mark.parametrize("count", [3, 4])
def test_a_stack_of_films_is_not_blended_and_a_tinted_film_is(data, count):
    paths = sorted((data / "cxr/shenzhen/images").iterdir())[:40]
    films = np.array([cv2.resize(cv2.imread(path, 0), (256, 256)) for path in paths])
    for stack in films[: 10 * count].reshape(10, count, 256, 256):
        for form in stack, stack[:, None] / 255, stack[..., None], stack[None], stack.T:
            with pytest.raises(ValueError, match=f"stack of {count}"):
                read_picture(form)
        tinted = np.multiply.outer([0.7, 0.9, 1, 1][:count], stack[0])
        assert read_picture(tinted).pixels.shape == (256, 256)


def test_the_callers_array_is_not_kept(film):
    assert not np.shares_memory(read_picture(film.pixels).pixels, film.pixels)


def test_a_results_key_covers_the_readers_that_load_on_first_use():
    reached = code_digests(["lunglab.datasets.dataset.Dataset"])
    late = ["dicom_pixels", "dicom_folders", "dicom_masks", "itk", "nifti", "pillow"]
    assert {f"lunglab.images.{name}" for name in late} <= set(reached)
