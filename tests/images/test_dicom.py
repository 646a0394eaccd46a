"""DICOM films with sloppy, stripped or misleading headers."""

import highdicom
import imagecodecs
import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from lunglab.images.reading import read_mask, read_picture
from lunglab.images.writing import mask_bytes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # pydicom's, on what we garble


def table(descriptor, values):
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "US", descriptor)
    item.add_new("LUTData", "OW", np.asarray(values, "<u2").tobytes())
    return [item]


def garble(image, keyword, content):
    tag = Tag(keyword)
    kind = pydicom.datadict.dictionary_VR(tag)[:2]
    image[tag] = RawDataElement(tag, kind, len(content), content, 0, False, True)
    image.set_original_encoding(False, True, "iso8859")  # so that it is saved unparsed


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


@pytest.mark.parametrize(
    "tags",
    [
        {"WindowCenter": 30000, "WindowWidth": 2000},
        {"WindowCenter": 128, "WindowWidth": 256},
        {"WindowCenter": 2000, "WindowWidth": 0},
        {"WindowCenter": None, "WindowWidth": 4096},
        {"WindowCenter": 2048, "WindowWidth": 9000, "VOILUTFunction": "SIGMOID"},
        {"VOILUTSequence": table([4096, 0, 8], np.arange(4096) // 16)},
        {"VOILUTSequence": table([4096, 0, 16], np.zeros(4096))},
        {"VOILUTSequence": table([4096, 0, 16], range(9))},
        {"VOILUTSequence": table([256, 9000, 16], range(256))},
        {"VOILUTSequence": table([256, 0, 16], range(256))},
        {"ModalityLUTSequence": table([256, 0, 16], range(256))},
        {"VOILUTSequence": [], "ModalityLUTSequence": [pydicom.Dataset()]},
        {"ModalityLUTSequence": table([256, 9000, 16], range(256))},
        {"RescaleSlope": 0, "RescaleIntercept": None},
        {"NumberOfFrames": 0, "PhotometricInterpretation": "", "SamplesPerPixel": None},
        {"BitsStored": 8, "HighBit": 7},
        {"BitsStored": None, "PixelRepresentation": None},
    ],
)
def test_a_display_tag_never_spoils_a_film(film, make_dicom, save_dicom, tags):
    path = save_dicom(make_dicom(film.pixels.astype(np.uint16) * 16, **tags))
    assert likeness(read_picture(path).pixels, film.pixels) > 0.995


@pytest.mark.parametrize(
    "keyword",
    [
        *("WindowCenter", "WindowWidth", "RescaleSlope", "NumberOfFrames", "PixelSpacing"),
        *("PatientAge", "PatientOrientation", "ImageOrientationPatient", "PatientBirthDate"),
    ],
)
def test_a_garbled_tag_counts_as_absent(film, make_dicom, save_dicom, keyword):
    garble(image := make_dicom(film.pixels), keyword, b"n/a ")
    scan = read_picture(save_dicom(image))
    np.testing.assert_array_equal(scan.pixels, film.pixels)
    assert mask_bytes(film.lungs, scan, "dicom-seg", ["Left lung"])[1] == ".dcm"


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("stated", [-1, None])
def test_padding_becomes_black(film, make_dicom, save_dicom, photometric, stated):
    deep, corner = film.pixels.astype(np.uint16) * 16, np.add(*np.indices(film.pixels.shape)) < 40
    deep = 4095 - deep if photometric == "MONOCHROME1" else deep
    image = make_dicom(np.where(corner, 65535, deep), photometric)
    image.add_new("PixelPaddingValue", "SS", stated)
    pixels = read_picture(save_dicom(image)).pixels
    assert likeness(pixels[~corner], film.pixels[~corner]) > 0.9999
    assert (pixels[corner] == pixels[~corner].min()).all()


@pytest.mark.parametrize(
    ("syntax", "options"),
    [
        (uid.JPEGLosslessSV1, {"lossless": True, "predictor": 1, "bitspersample": 12}),
        (uid.JPEGLossless, {"lossless": True, "predictor": 6, "bitspersample": 16}),
        (uid.JPEGExtended12Bit, {"level": 100, "bitspersample": 12}),
    ],
)
def test_deep_jpeg(film, make_dicom, save_dicom, syntax, options):
    image = make_dicom(deep := film.pixels.astype(np.uint16) * 16, bits=12)
    image.PixelData = pydicom.encaps.encapsulate([imagecodecs.jpeg8_encode(deep, **options)])
    image.file_meta.TransferSyntaxUID = syntax
    np.testing.assert_allclose(read_picture(save_dicom(image)).pixels, deep, atol=3)


@pytest.mark.parametrize(
    "name", ["JPEG-LL.dcm", "JPGExtended.dcm", "MR_small_bigendian.dcm", "SC_rgb_jpeg_gdcm.dcm"]
)
def test_other_makers_files_decode_as_in_itk(name):
    path = pydicom.data.get_testdata_file(name, download=False)
    theirs = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))[0]
    theirs = theirs @ [0.299, 0.587, 0.114] if theirs.ndim == 3 else theirs
    assert likeness(read_picture(path).pixels, theirs) > 0.98


@pytest.mark.parametrize(
    ("tags", "spacing", "note"),
    [
        ({"ImagerPixelSpacing": [0.8, 0.9], "PixelSpacing": [0.7, 0.7]}, (0.8, 0.9), "detector"),
        ({"ImagerPixelSpacing": [0, 0], "PixelSpacing": [0.7, 0.7]}, (0.7, 0.7), "header"),
        ({"NominalScannedPixelSpacing": [0.7, 0.7]}, (0.7, 0.7), "scanned film"),
        ({"PixelSpacing": [0.3, 0.3], "PatientAge": "006M"}, (0.3, 0.3), "header"),
        ({"PixelSpacing": [0.3, 0.3], "PatientAge": "040Y"}, None, "too small"),
        ({"PixelSpacing": [0.3, 0.3]}, None, "too small"),
        ({"PixelSpacing": [0.1, 0.1], "PatientAge": "006M"}, None, "too small"),
        ({"PixelSpacing": [0.6, 0.6], "FieldOfViewDimensions": [400, 400]}, None, "field of view"),
        ({"PixelSpacing": [1, 1]}, None, "default"),
        ({}, None, "no spacing"),
    ],
)
def test_which_spacing_a_film_gets(make_dicom, save_dicom, tags, spacing, note):
    scan = read_picture(save_dicom(make_dicom(np.eye(500, dtype="u1"), **tags)))
    assert (scan.spacing, note in scan.spacing_note) == (spacing, True)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("down", "FH")
@pytest.mark.parametrize("across", "LR")
@pytest.mark.parametrize("keyword", ["PatientOrientation", "ImageOrientationPatient"])
def test_the_header_turns_a_film_upright(
    film, make_dicom, save_dicom, keyword, across, down, transposed
):
    pixels = film.pixels[:: 1 if down == "F" else -1, :: 1 if across == "L" else -1]
    pixels, sides = (pixels.T, [down, across]) if transposed else (pixels, [across, down])
    vectors = {"L": [1, 0, 0], "R": [-1, 0, 0], "H": [0, 0, 1], "F": [0, 0, -1]}
    value = sides if keyword == "PatientOrientation" else vectors[sides[0]] + vectors[sides[1]]
    scan = read_picture(save_dicom(make_dicom(pixels, **{keyword: value})))
    np.testing.assert_array_equal(scan.film_orientation.apply(scan.pixels), film.pixels)


PLACE = {"ImagePositionPatient": [5, 6, 7], "FrameOfReferenceUID": "1.2.9"}
CORONAL, AXIAL = [1, 0, 0, 0, 0, -1], [1, 0, 0, 0, 1, 0]
FILMS = [
    {},
    {"ImagerPixelSpacing": [1.4, 1.5], "PixelSpacing": [1.2, 1.2]},
    {"PixelSpacing": [1.4, 1.5], "PatientOrientation": ["R", "F"]},
    {"ImagerPixelSpacing": [1.4, 1.5], "SOPClassUID": uid.ComputedRadiographyImageStorage},
    {"PixelSpacing": [1.4, 1.5], "SOPClassUID": uid.ComputedRadiographyImageStorage},
    {"PixelSpacing": [1.4, 1.5], "SOPClassUID": uid.SecondaryCaptureImageStorage},
    {"SOPClassUID": uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage},
    {"PixelSpacing": [1.4, 1.5], "ImageOrientationPatient": CORONAL, **PLACE},
    {"PixelSpacing": [1.4, 1.5], "ImageOrientationPatient": AXIAL, **PLACE},
]


@pytest.mark.parametrize("tags", FILMS)
@pytest.mark.parametrize("form", ["png", "nifti", "dicom-seg"])
def test_a_films_mask_reads_back_and_lies_on_it_in_itk(
    film, make_dicom, save_dicom, tmp_path, form, tags
):
    scan = read_picture(path := save_dicom(make_dicom(film.pixels, **tags)))
    content, suffix = mask_bytes(film.lungs, scan, form, ["Left lung"])
    (written := tmp_path / f"mask{suffix}").write_bytes(content)
    np.testing.assert_array_equal(read_mask(written, on=scan), film.lungs)
    if form == "nifti" or (form == "png" and "ImagePositionPatient" not in tags):
        images = SimpleITK.ReadImage(path), SimpleITK.ReadImage(written)
        ours, theirs = (
            (*image.TransformIndexToPhysicalPoint((90, 70, 0)[: image.GetDimension()]), 0)[:3]
            for image in images
        )
        assert ours == pytest.approx(theirs, abs=1e-3)


def test_a_seg_of_a_stripped_film_opens_in_highdicom(film, make_dicom, tmp_path):
    image = make_dicom(film.pixels, PatientBirthDate="00000000", PatientSex="female")
    del image.SOPClassUID, image.SOPInstanceUID, image.StudyInstanceUID, image.SeriesInstanceUID
    image.save_as(tmp_path / "film")
    labels, names = film.lungs + np.uint8(1) * film.right, ["Left lung", "Right lung"]
    content, _ = mask_bytes(labels, read_picture(tmp_path / "film"), "dicom-seg", names)
    (tmp_path / "seg.dcm").write_bytes(content)
    segmentation = highdicom.seg.segread(tmp_path / "seg.dcm")
    [(*_, source)] = segmentation.get_source_image_uids()
    read = segmentation.get_pixels_by_source_instance([source], combine_segments=True)
    np.testing.assert_array_equal(read[0], labels)
    assert segmentation.PatientID == "MRN775533"
