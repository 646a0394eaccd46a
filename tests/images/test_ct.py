"""Folders as archives and scanners export them."""

import shutil

import cv2
import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom import uid

from lunglab.images.ct import RefusedError, find_scans, read_ct

SCOUT = {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}
CORONAL = {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}


def test_an_export_gives_its_one_ct_series_and_counts_the_rest(
    ct, make_slices, make_dicom, save_dicom, tmp_path
):
    def other(number, count=1, **tags):
        return make_slices(ct.voxels[:count], ct.affine, SeriesInstanceUID=f"1.9.{number}", **tags)

    series = make_slices(ct.voxels, ct.affine)
    save_dicom(series + make_slices(ct.voxels[:1], ct.affine, **SCOUT, **CORONAL), "export/a")
    save_dicom(series[:3], "export/a copy")
    [contours] = other(1, Modality="RTSTRUCT")
    del contours.PixelData, contours.Rows, contours.Columns
    report = [
        make_dicom(np.eye(8, dtype="u1"), Modality="CT", SeriesInstanceUID="1.8") for _ in range(2)
    ]
    extras = other(2, Modality="RTDOSE") + other(3, Modality="SEG") + other(4, 3, Modality="PT")
    save_dicom([contours, *report, *extras, *other(5, **SCOUT)], "export/b")
    cv2.imwrite(tmp_path / "export/preview.jpg", np.eye(8, dtype="u1"))
    (tmp_path / "export/LICENSE.txt").write_text("CC BY")

    [source], skipped = find_scans(tmp_path / "export")
    assert skipped == {
        ".jpg file": 1,
        ".txt file": 1,
        "RTDOSE": 1,
        "RTSTRUCT": 1,
        "SEG": 1,
        "localizer": 2,
        "file of another CT series": 2,
        "file of another PT series": 3,
    }
    scan = source.read()
    np.testing.assert_array_equal(scan.pixels, ct.voxels)
    assert scan.notes == ("Left out: 3 x copy of a slice.",)


def test_a_series_stays_whole_whatever_else_its_slices_say(ct, make_slices, make_dicom, save_dicom):
    series = make_slices(ct.voxels, ct.affine)
    series[0].PatientID, series[-1].StudyInstanceUID = "", "1.7"
    capture = {"Modality": "CT", "SOPClassUID": uid.SecondaryCaptureImageStorage}
    dose_screen = make_dicom(np.eye(8, dtype="u1"), **capture)
    np.testing.assert_array_equal(read_ct(save_dicom([*series, dose_screen])).pixels, ct.voxels)


def test_metres_that_are_called_millimetres_give_no_spacing(ct, tmp_path):
    image = SimpleITK.GetImageFromArray(ct.voxels)
    image.SetSpacing((0.0007, 0.0008, 0.0025))
    SimpleITK.WriteImage(image, tmp_path / "scan.mha")
    scan = read_ct(tmp_path / "scan.mha")
    assert (scan.spacing, "another unit" in scan.spacing_note) == (None, True)


def test_several_series_are_listed_and_one_can_be_named(ct, make_slices, save_dicom):
    second = make_slices(ct.voxels[:4], ct.affine, SeriesInstanceUID="1.9", SeriesNumber=7)
    folder = save_dicom(make_slices(ct.voxels, ct.affine) + second)
    for wanted in None, 8:
        with pytest.raises(ValueError, match="--series") as raised:
            read_ct(folder, wanted)
        assert "number 2, 9 axial slices of 2.5 mm" in str(raised.value)
        assert "number 7, 4 axial slices" in str(raised.value)
    assert [len(read_ct(folder, name).pixels) for name in (2, "7", "1.9")] == [9, 4, 4]


def test_each_study_and_each_volume_is_a_scan(ct, make_slices, save_dicom, tmp_path):
    for study in "1.5", "1.6":
        tags = {"StudyInstanceUID": study, "SeriesInstanceUID": f"{study}.1"}
        save_dicom(make_slices(ct.voxels, ct.affine, **tags), study)
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(ct.voxels), tmp_path / "1.7.1.mhd")
    sources, skipped = find_scans(tmp_path)
    assert ([source.uid for source in sources], skipped) == (["1.5.1", "1.6.1", "1.7.1"], {})
    with pytest.raises(ValueError, match="holds 2 scans"):
        read_ct(tmp_path)
    (tmp_path / "1.7.1.raw").unlink()
    with pytest.raises(ValueError, match="data file is missing"):
        sources[2].read()


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({"PixelSpacing": [0.9, 0.9]}, "1 of its 9 slices differ from the rest in pixel spacing"),
        ({"ImageOrientationPatient": [-1, 0, 0, 0, -1, 0]}, "from the rest in orientation"),
        ({"ImagePositionPatient": [-31, 12, -129]}, "uneven, from 1.5 to 3.5 mm"),
        ({"ImagePositionPatient": [-31, 12, -100]}, "slices are missing"),
        ({"ImagePositionPatient": [-21, 12, -130]}, "shifted 10.0 mm sideways"),
        ({"ImagePositionPatient": None}, "1 of its 9 slices state no position"),
        ({"RescaleIntercept": None}, "wrong rescale slope or intercept"),
        ({"RescaleIntercept": 0}, "HU after slice"),
        ({"RescaleSlope": 5}, "HU after slice"),
    ],
)
def test_a_slice_that_disagrees_with_its_series_is_named(
    ct, make_slices, save_dicom, tags, message
):
    series = make_slices(ct.voxels, ct.affine)
    series[4].update(tags)
    with pytest.raises(ValueError, match=message):
        read_ct(save_dicom(series))


def test_positions_and_each_slices_own_rescaling_are_believed(ct, make_slices, save_dicom):
    affine = ct.affine * [1, 1, 0.25, 1]
    series = make_slices(ct.voxels, affine, SliceThickness=5, SpacingBetweenSlices=-9)
    series[4].set_pixel_data(2 * ct.voxels[4], "MONOCHROME2", 16)
    series[4].update({"RescaleIntercept": 0, "RescaleSlope": 0.5})
    series[0].SeriesNumber = None
    for image in series:  # as scanners that write one decimal do
        image.ImagePositionPatient = np.round(image.ImagePositionPatient, 1).tolist()
    scan = read_ct(save_dicom(series))
    np.testing.assert_array_equal(scan.pixels, ct.voxels)
    assert scan.spacing == pytest.approx((0.625, 0.8, 0.7))


@pytest.mark.parametrize("lost", [0, 4])
def test_a_slice_cut_short_is_an_error(ct, make_slices, save_dicom, lost):
    folder = save_dicom(make_slices(ct.voxels, ct.affine))
    (folder / f"IM{lost}").write_bytes((folder / f"IM{lost}").read_bytes()[:-100])
    with pytest.raises(ValueError, match="Cannot read scan"):
        read_ct(folder)


def test_a_radiograph_is_refused_as_such(ct, make_dicom, make_slices, save_dicom, tmp_path):
    film = save_dicom(make_dicom(np.eye(64, dtype="u1")), "film")
    (tmp_path / "films").mkdir()
    shutil.copy(film, tmp_path / "films")
    [scout] = make_slices(ct.voxels[:1], ct.affine, **SCOUT, **CORONAL)
    for path in film, tmp_path / "films", save_dicom(scout, "scout"):
        with pytest.raises(RefusedError, match="radiograph"):
            read_ct(path)


@pytest.mark.parametrize(
    "syntax",
    [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.JPEG2000Lossless],
)
def test_a_large_slice_in_any_syntax(ct, make_slices, save_dicom, syntax):
    voxels = np.tile(ct.voxels[:2], (1, 10, 10))
    series = make_slices(voxels, ct.affine)
    for image in series:
        if syntax.is_compressed:
            image.compress(syntax)
        image.file_meta.TransferSyntaxUID = syntax
    np.testing.assert_array_equal(read_ct(save_dicom(series)).pixels, voxels)


def test_an_enhanced_file_of_another_maker_matches_itk():
    path = pydicom.data.get_testdata_file("eCT_Supplemental.dcm", download=False)
    scan, theirs = read_ct(path), SimpleITK.ReadImage(path)
    index = scan.index_at_mm(theirs.TransformIndexToPhysicalPoint((250, 300, 0)))
    assert scan.pixels[index] == theirs[250, 300, 0]
    assert scan.spacing == pytest.approx(theirs.GetSpacing()[::-1])
