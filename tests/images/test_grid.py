"""One scan, stored in every axis order, direction, tilt and format, is one scan."""

from itertools import permutations, product

import nibabel
import numpy as np
import pytest
import SimpleITK
from scipy.spatial.transform import Rotation

from lunglab.images.ct import read_ct
from lunglab.images.reading import read_mask
from lunglab.images.writing import mask_bytes

RAS = np.diag([-1.0, -1, 1, 1])
LAYOUTS = list(product(permutations(range(3)), product([1, -1], repeat=3)))
FORMATS = [".nii.gz", ".mha", ".mhd", ".nrrd", "series", "enhanced"]


def restored(voxels, affine, order, signs):
    """The same voxels in the patient, with i, j and k exchanged and reversed by nibabel."""
    image = nibabel.Nifti1Image(voxels.T.astype(np.int16), RAS @ affine)
    image = image.as_reoriented(np.column_stack([order, signs]))
    return np.asarray(image.dataobj).T, RAS @ image.affine


def turned(affine, *degrees):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    return turn @ affine


def tilted(affine, degrees):
    """The gantry leans, and the table moves as before."""
    return np.column_stack([turned(affine, degrees, 0, 0)[:, :2], affine[:, 2:]])


def points(mask, affine):
    return np.argwhere(mask.T) @ affine[:3, :3].T + affine[:3, 3]


def assert_same_points(ours, theirs):
    assert len(ours) == len(theirs)
    assert np.linalg.norm(np.array(ours)[:, None] - theirs, axis=2).min(0).max() < 0.01


def itk_read(path):
    names = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames
    return SimpleITK.ReadImage(names(str(path)) if path.is_dir() else path)


def itk_points(image, low):
    indices = np.argwhere(np.greater(SimpleITK.GetArrayFromImage(image).T, low)).tolist()
    return np.array([image.TransformIndexToPhysicalPoint(index) for index in indices])


def written(tmp_path, mask, scan, form=None):
    content, suffix = mask_bytes(mask, scan, form)
    (path := tmp_path / f"written{suffix}").write_bytes(content)
    return path


@pytest.fixture
def store(tmp_path, make_slices, make_enhanced, save_dicom):
    def save(voxels, affine, form, name="scan"):
        if form in ("series", "enhanced"):
            make = make_slices if form == "series" else make_enhanced
            return save_dicom(make(voxels, affine), name)
        path, voxels = tmp_path / f"{name}{form}", voxels.astype(np.int16)
        if form == ".nii.gz":
            nibabel.save(nibabel.Nifti1Image(voxels.T, RAS @ affine), path)
            return path
        image = SimpleITK.GetImageFromArray(voxels, isVector=False)
        image.SetSpacing(lengths := np.linalg.norm(affine[:3, :3], axis=0))
        image.SetDirection((affine[:3, :3] / lengths).ravel())
        image.SetOrigin(affine[:3, 3])
        SimpleITK.WriteImage(image, path)
        return path

    return save


@pytest.mark.parametrize("number", range(len(LAYOUTS)))
def test_every_axis_order_and_direction_is_the_same_scan(ct, store, tmp_path, number):
    affine = turned(ct.affine, *np.random.default_rng(number).uniform(-15, 15, 3) * (number % 2))
    voxels, stored = restored(ct.voxels, affine, *LAYOUTS[number])
    for form in ".nii.gz", FORMATS[1 + number % 5]:
        scan = read_ct(path := store(voxels, stored, form))
        mask = scan.pixels > -400
        np.testing.assert_array_equal(scan.orientation.apply(scan.pixels), ct.voxels)
        assert scan.orientation.permute(scan.spacing) == pytest.approx((2.5, 0.8, 0.7), rel=1e-4)
        truth = points(ct.lesion, affine)
        assert_same_points([scan.position(index) for index in np.argwhere(mask)], truth)
        assert_same_points(itk_points(itk_read(written(tmp_path, mask, scan)), 0), truth)

        index = scan.index_at_mm((affine @ [22, 12, 3, 1])[:3])
        assert scan.orientation.apply_index(index, mask.shape) == (3, 12, 22)
        assert scan.index_at(scan.file_index(index)) == index
        if form.startswith("."):
            assert itk_read(path)[scan.file_index(index)] == ct.voxels[3, 12, 22]

        other = restored(ct.lesion, affine, *LAYOUTS[(7 * number + 5) % len(LAYOUTS)])
        placed = read_mask(store(*other, FORMATS[number % 4], "mask"), on=scan)
        np.testing.assert_array_equal(placed, mask)


@pytest.mark.parametrize("degrees", [-20, 4, 30])
@pytest.mark.parametrize("form", [".nii.gz", ".nrrd", "series", "enhanced"])
def test_a_gantry_tilt_keeps_volumes_and_places(ct, store, tmp_path, form, degrees):
    affine = tilted(ct.affine, degrees)
    scan = read_ct(store(ct.voxels, affine, form))
    true = ct.volume * np.cos(np.radians(degrees))
    assert ct.lesion.sum() * np.prod(scan.spacing) == pytest.approx(true, rel=1e-4)
    assert f"tilted by {abs(degrees)} degrees" in scan.notes[0]
    mask = written(tmp_path, ct.lesion, scan)
    truth = points(ct.lesion, affine)
    assert_same_points(points(ct.lesion, RAS @ nibabel.load(mask).affine), truth)
    np.testing.assert_array_equal(read_mask(mask, on=scan), ct.lesion)


def test_a_tilted_series_and_its_mask_coincide_in_itk(ct, store, tmp_path):
    scan = read_ct(path := store(ct.voxels, tilted(ct.affine, 15), "series"))
    mask = itk_read(written(tmp_path, ct.lesion, scan))
    assert_same_points(itk_points(mask, 0), itk_points(itk_read(path), -400))
    SimpleITK.WriteImage(mask, tmp_path / "untilted.nrrd")
    np.testing.assert_array_equal(read_mask(tmp_path / "untilted.nrrd", on=scan), ct.lesion)


@pytest.mark.parametrize("form", ["series", "enhanced"])
@pytest.mark.parametrize("degrees", [0, 15])
@pytest.mark.parametrize("slices", [[3], [1, 2, 3], [0, 4, 8]])
def test_a_dicom_seg_reads_back_on_its_scan(ct, store, tmp_path, form, degrees, slices):
    scan = read_ct(store(ct.voxels[::-1], tilted(ct.affine, degrees) * [1, 1, -1, 1], form))
    labels = np.zeros(ct.lesion.shape, np.uint8)
    labels[slices] = ct.lesion[3]
    labels[slices[0], :2, :3] = 2
    path = written(tmp_path, labels, scan, "dicom-seg")
    np.testing.assert_array_equal(read_mask(path, on=scan), labels > 0)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("form", FORMATS[:4])
def test_a_single_slice_in_any_plane_keeps_its_shape(ct, store, tmp_path, form, axis):
    voxels = np.take(ct.voxels, [(3, 12, 17)[axis]], axis)
    scan = read_ct(path := store(voxels, ct.affine, form))
    np.testing.assert_array_equal(scan.pixels, voxels.squeeze())
    assert scan.spacing == pytest.approx(np.delete([2.5, 0.8, 0.7], axis))
    assert scan.index_at(np.insert([4, 5], 2 - axis, 0)) == scan.index_at([4, 5]) == (5, 4)
    source, mask = itk_read(path), itk_read(written(tmp_path, scan.pixels > -400, scan))
    assert mask.GetSize() == source.GetSize()
    assert_same_points(itk_points(mask, 0), itk_points(source, -400))


def test_a_cropped_or_finer_mask_is_placed_by_its_header(ct, store, tmp_path):
    scan = read_ct(store(ct.voxels, ct.affine, "series"))
    whole = itk_read(store(ct.lesion, ct.affine, ".mha", "mask"))
    finer = SimpleITK.Expand(whole, [3, 3, 1], SimpleITK.sitkNearestNeighbor)
    for mask in whole[13:24, 7:18, 1:7], finer:
        SimpleITK.WriteImage(SimpleITK.DICOMOrient(mask, "RAS"), tmp_path / "part.seg.nrrd")
        np.testing.assert_array_equal(read_mask(tmp_path / "part.seg.nrrd", on=scan), ct.lesion)


def test_a_mask_with_no_place_follows_the_array_and_one_from_elsewhere_is_refused(ct, store):
    scan = read_ct(store(ct.voxels, ct.affine, ".mha"))
    for affine in np.eye(4), RAS:
        mask = store(ct.lesion, affine, ".nii.gz", "mask")
        np.testing.assert_array_equal(read_mask(mask, on=scan), ct.lesion)
    elsewhere = ct.affine + np.eye(4, k=3) * 200
    with pytest.raises(ValueError, match="lies outside the image"):
        read_mask(store(ct.lesion, elsewhere, ".nii.gz", "mask"), on=scan)


@pytest.mark.parametrize("form", [".nii", "series", "enhanced"])
def test_a_millimetre_at_position_0_counts_if_the_header_means_it(ct, store, tmp_path, form):
    def read(voxels, name):
        if form != ".nii":
            return read_ct(store(voxels, np.eye(4), form, name))
        image = nibabel.Nifti1Image(voxels.T, RAS)
        image.header.set_xyzt_units("mm")
        nibabel.save(image, tmp_path / f"{name}.nii")
        return read_ct(tmp_path / f"{name}.nii")

    scan = read(ct.voxels, "resampled")
    assert (scan.spacing, scan.index_at_mm((17, 12, 3))) == ((1, 1, 1), (3, 12, 17))
    part = store(ct.lesion[:7], np.eye(4), ".mha", "mask")
    np.testing.assert_array_equal(read_mask(part, on=scan), ct.lesion)
    assert read(np.zeros((2, 512, 512), np.int16), "as scanned").spacing is None


@pytest.mark.parametrize("form", [".nii", ".nii.gz", ".mha", ".mhd", ".nrrd"])
def test_a_default_spacing_is_no_spacing(ct, store, form):
    scan = read_ct(store(ct.voxels, np.eye(4), form))
    assert scan.spacing is None
    with pytest.raises(ValueError, match="default"):
        scan.index_at_mm((1, 2, 3))
    assert read_ct(store(ct.voxels, np.eye(4) + np.eye(4, k=3), form)).spacing == (1, 1, 1)


@pytest.mark.parametrize("form", [".nii.gz", ".mha", "series"])
def test_a_shrunk_scan_loses_its_spacing_and_a_crop_keeps_it(ct, store, form):
    rows, columns = np.indices((128, 128)) - 64
    body = np.where(np.hypot(rows * 1.3, columns) < 55, 30, -1000).astype(np.int16)[None]
    affine = ct.affine.copy()
    affine[0, 0] = affine[1, 1] = 360 / 512
    shrunk = read_ct(store(body.repeat(2, 0), affine, form, "shrunk"))
    assert (shrunk.spacing, "shrunk" in shrunk.spacing_note) == (None, True)
    assert read_ct(store(body[:, :64, :64].repeat(2, 0), affine, form)).spacing[1] == 360 / 512


@pytest.mark.parametrize(
    ("qform", "message"),
    [([2, 2, 1, 1], "two spacings"), ([-1, 1, 1, 1], "disagree about its orientation")],
)
def test_a_nifti_header_that_contradicts_itself_is_refused(ct, tmp_path, qform, message):
    image = nibabel.Nifti1Image(ct.voxels.T, None)
    image.set_sform(ct.affine, 1)
    image.set_qform(ct.affine * qform, 1)
    nibabel.save(nibabel.Nifti1Image(ct.voxels.T, None, image.header), tmp_path / "scan.nii")
    with pytest.raises(ValueError, match=message):
        read_ct(tmp_path / "scan.nii")


def test_a_nifti_in_metres_is_measured_in_millimetres(ct, tmp_path):
    image = nibabel.Nifti1Image(ct.voxels.T, np.diag([1e-3, 1e-3, 1e-3, 1]) @ ct.affine)
    image.header.set_xyzt_units("meter")
    nibabel.save(image, tmp_path / "scan.nii")
    assert read_ct(tmp_path / "scan.nii").spacing == pytest.approx((2.5, 0.8, 0.7), rel=1e-5)


@pytest.mark.parametrize(("unit", "spacing"), [("mm", (2.5, 0.8, 0.7)), ("cm", None)])
def test_an_nrrds_unit_is_heeded(ct, store, unit, spacing):
    path = store(ct.voxels, ct.affine, ".nrrd")
    units = f'space units: "{unit}" "{unit}" "{unit}"\nspace origin'.encode()
    path.write_bytes(path.read_bytes().replace(b"space origin", units))
    assert read_ct(path).spacing == spacing


@pytest.mark.parametrize("join", [SimpleITK.Compose, SimpleITK.JoinSeries])
@pytest.mark.parametrize("form", [".nii", ".nrrd"])
def test_three_phases_in_one_file_are_refused(ct, tmp_path, form, join):
    SimpleITK.WriteImage(join([SimpleITK.GetImageFromArray(ct.voxels)] * 3), tmp_path / f"a{form}")
    with pytest.raises(ValueError, match=r"stack of 3|not a picture or a 3-D volume"):
        read_ct(tmp_path / f"a{form}")


@pytest.mark.parametrize(
    ("method", "point", "hint"),
    [
        ("index_at", (-19, 21.6, -132.5), "as millimetres"),
        ("index_at", (19, -21.6, -132.5), "as RAS"),
        ("index_at", (25, 20, 9), "counted from 1"),
        ("index_at", (3, 12, 17), "reverse order"),
        ("index_at", (3, 12), "X,Y,SLICE"),
        ("index_at_mm", (19, -21.6, -132.5), "as RAS"),
        ("index_at_mm", (17, 12, 3), "as indices"),
        ("index_at_mm", (0, 0, 500), "another scan"),
    ],
)
def test_a_point_outside_names_the_likely_mix_up(ct, store, method, point, hint):
    with pytest.raises(ValueError, match=hint):
        getattr(read_ct(store(ct.voxels, ct.affine, ".mha")), method)(point)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("form", [".nii", ".nii.gz", ".mha", ".nrrd"])
def test_a_volume_cut_short_is_an_error(ct, tmp_path, capfd, form, compressed):
    SimpleITK.WriteImage(
        SimpleITK.GetImageFromArray(ct.voxels), path := tmp_path / f"a{form}", compressed
    )
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(ValueError, match=f"Cannot read a{form}"):
        read_ct(path)
