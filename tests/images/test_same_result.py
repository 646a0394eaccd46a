"""Through the packaged models, a real scan or film gives one result however it is stored."""

import csv

import cv2
import numpy as np
import pytest
import SimpleITK

import lunglab


def first_row(out):
    with (out / "results.csv").open(encoding="utf-8-sig") as file:
        return next(csv.DictReader(file))


def on(grid, path):
    """A mask's pixels where ITK puts them on another image."""
    mask = SimpleITK.ReadImage(path)
    nearest = SimpleITK.sitkNearestNeighbor
    return SimpleITK.GetArrayFromImage(SimpleITK.Resample(mask, grid, interpolator=nearest)) > 0


@pytest.mark.parametrize("name", ["RAS.nii.gz", "IPL.mha", "ALS.nrrd", "SRP.mhd"])
def test_a_nodule(data, lunglab_cli, tmp_path, name):
    path = sorted((data / "ct/nodules/images").iterdir())[5]
    scan = SimpleITK.ReadImage(path)
    centre = [length // 2 for length in scan.GetSize()]
    expected = lunglab.outline_lesion(path, centre[::-1])

    SimpleITK.WriteImage(stored := SimpleITK.DICOMOrient(scan, name[:3]), tmp_path / name)
    at = stored.TransformPhysicalPointToIndex(scan.TransformIndexToPhysicalPoint(centre))
    lunglab_cli("lesion", tmp_path / name, "--at", ",".join(map(str, at)), "--out", tmp_path / "o")
    row = first_row(tmp_path / "o")
    sizes = float(row["diameter_mm"]), float(row["volume_mm3"])
    assert sizes == pytest.approx((expected.diameter, expected.size), rel=0.01)
    np.testing.assert_array_equal(on(scan, tmp_path / "o/mask.nii.gz"), expected.mask)


@pytest.mark.parametrize(
    "name", ["LIP.nii.gz", "RIP.mha", "LSP.nrrd", "RSA.nii", "ILP.mha", "SRP.nii", "PSL.nrrd"]
)
def test_a_film(data, lunglab_cli, tmp_path, name):
    pixels = cv2.imread(data / "cxr/shenzhen/images/CHNCXR_0030_0.jpg", cv2.IMREAD_GRAYSCALE)
    expected, film = lunglab.segment(pixels), SimpleITK.GetImageFromArray(pixels[None])
    film.SetSpacing((0.7, 0.8, 1))
    film.SetDirection((1, 0, 0, 0, 0, 1, 0, -1, 0))

    SimpleITK.WriteImage(SimpleITK.DICOMOrient(film, name[:3]), tmp_path / name)
    lunglab_cli("segment", tmp_path / name, "--format", "nifti", "--out", tmp_path / "o")
    row = first_row(tmp_path / "o")
    assert row["status"] == "accepted"
    areas = [lung.sum() * 0.07 * 0.08 for lung in (expected.left, expected.right)]
    assert [float(row["left_cm2"]), float(row["right_cm2"])] == pytest.approx(areas, rel=0.01)
    assert (on(film, tmp_path / "o" / row["mask"])[0] != expected.mask).mean() < 0.003


def test_an_axial_header_counts_where_the_anatomy_bears_it_out(data, tmp_path):
    pixels = cv2.imread(data / "cxr/shenzhen/images/CHNCXR_0030_0.jpg", cv2.IMREAD_GRAYSCALE)
    for step in 1, -1:  # dcm2niix reverses the rows, and others write the same header and do not
        film = SimpleITK.GetImageFromArray(pixels[None, ::step])
        film.SetSpacing((0.7, 0.7, 1))
        film.SetDirection((1, 0, 0, 0, -1, 0, 0, 0, 1))
        SimpleITK.WriteImage(film, tmp_path / "film.nii")
        lungs = lunglab.segment(tmp_path / "film.nii")
        assert lungs.status == "accepted"
        assert (lungs.left[::step] != lunglab.segment(pixels).left).mean() < 0.003


def test_a_film_whose_header_and_anatomy_disagree_goes_to_review(data, make_dicom, save_dicom):
    pixels = cv2.imread(data / "cxr/shenzhen/images/CHNCXR_0030_0.jpg", cv2.IMREAD_GRAYSCALE)
    wrong = save_dicom(make_dicom(pixels, PatientOrientation=["R", "F"]))
    for source in wrong, pixels[::-1], pixels.T:  # the last two have no header to tell
        lungs = lunglab.segment(source)
        assert (lungs.status, "left and right" in lungs.reason) == ("review", True)
