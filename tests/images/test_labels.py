"""Masks as other tools hand them over."""

import io

import cv2
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from matplotlib import pyplot
from PIL import Image
from scipy import ndimage, special

from lunglab.datasets import drawing
from lunglab.images.masks import largest
from lunglab.images.reading import read_mask, read_picture, read_scan
from lunglab.images.writing import mask_bytes
from lunglab.metrics import iou


def logits(mask):
    return (ndimage.distance_transform_edt(mask) - ndimage.distance_transform_edt(~mask)) / 3


def soft(mask):
    return (255 * special.expit(logits(mask))).astype(np.uint8)


def sides(film):
    return film.lungs + np.uint8(1) * film.right


def rgba(colour, alpha):
    colour = np.broadcast_to(colour, (*alpha.shape, 3))
    return np.dstack([colour, alpha * 255 if alpha.dtype == bool else alpha]).astype(np.uint8)


def palette(labels):
    image = Image.fromarray(labels).convert("P")
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    return image


ARRAYS = {
    "labels": sides,
    "labels far apart": lambda f: np.array([0, 60, 255])[sides(f)],
    "labels from 1": lambda f: sides(f) + 1,
    "labels from -1": lambda f: sides(f).astype(int) - 1,
    "labels that a loader scaled": lambda f: sides(f) / 255,
    "signs": lambda f: 2 * f.lungs - 1,
    "painted over the film": lambda f: (
        f.pixels[..., None] // np.uint8(1 + f.lungs[..., None] * [0, 9, 9])
    ),
    "the film times its mask": lambda f: f.pixels * f.lungs,
    "the same in colour": lambda f: np.dstack([f.pixels * f.lungs] * 3),
    "the same from 0 to 1": lambda f: f.pixels / 255 * f.lungs,
    "the same, standardised": lambda f: (f.pixels - f.pixels.mean()) / f.pixels.std() * f.lungs,
    "no alpha at all": lambda f: rgba(255 * f.lungs[..., None], f.lungs & False),
    "black on white": lambda f: np.uint8(255) * ~f.lungs,
    "probabilities": lambda f: special.expit(logits(f.lungs)),
    "timid probabilities": lambda f: 0.2 + 0.4 * f.lungs,
    "bytes of probability": lambda f: soft(f.lungs),
    "logits in a batch": lambda f: logits(f.lungs)[None, None].astype(np.float16),
    "signed distance": lambda f: -logits(f.lungs),
    "softmax": lambda f: special.softmax([-logits(f.lungs), logits(f.lungs)], 0),
    "logits with a background": lambda f: np.stack([-logits(f.lungs), logits(f.lungs)]),
    "logits of each lung": lambda f: np.stack([logits(f.right), logits(f.lungs ^ f.right)]),
    "one-hot": lambda f: np.eye(3, dtype=np.uint8)[sides(f)],
    "a layer for each lung": lambda f: np.stack([f.right, f.lungs ^ f.right, f.lungs & False]),
    "dark colours": lambda f: np.uint8([[0, 0, 0], [0, 0, 128], [0, 255, 0]])[sides(f)],
    "colours on white": lambda f: np.uint8([[255] * 3, [255, 0, 0], [0, 0, 255]])[sides(f)],
    "alpha on black": lambda f: rgba(0, f.lungs),
    "alpha on the film": lambda f: rgba(f.pixels[..., None], f.lungs),
    "soft alpha": lambda f: rgba(255, soft(f.lungs)),
    "translucent red": lambda f: rgba([255, 0, 0], np.uint8(90) * f.lungs),
}
FILES = {
    "viridis.png": lambda path, f: pyplot.imsave(path, sides(f)),
    "viridis.jpg": lambda path, f: pyplot.imsave(path, f.lungs),
    "lossy.jpg": lambda path, f: cv2.imwrite(path, np.uint8(255) * f.lungs),
    "masked film.jpg": lambda path, f: cv2.imwrite(path, f.pixels * f.lungs),
    "two greys.jpg": lambda path, f: cv2.imwrite(path, np.uint8([0, 100, 255])[sides(f)]),
    "palette.png": lambda path, f: palette(sides(f)).save(path),
    "transparent.gif": lambda path, f: palette(sides(f)).save(path, transparency=0),
    "one bit.tif": lambda path, f: Image.fromarray(f.lungs).save(path),
    "deep.png": lambda path, f: cv2.imwrite(path, sides(f).astype(np.uint16)),
    "deep colours.png": lambda path, f: cv2.imwrite(path, np.dstack([f.lungs] * 3).astype("u2")),
    "logits.npy": lambda path, f: np.save(path, logits(f.lungs)[None]),
    "logits.tif": lambda path, f: cv2.imwrite(path, logits(f.lungs).astype(np.float32)),
    "64 bits.tif": lambda path, f: cv2.imwrite(path, special.expit(logits(f.lungs)).astype(float)),
    "itk.mha": lambda path, f: SimpleITK.WriteImage(SimpleITK.GetImageFromArray(sides(f)), path),
    "layers.nrrd": lambda path, f: SimpleITK.WriteImage(
        SimpleITK.GetImageFromArray(np.uint8([f.right, f.lungs ^ f.right])), path
    ),
    "nibabel.nii": lambda path, f: nibabel.save(nibabel.Nifti1Image(sides(f).T, np.eye(4)), path),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_of_any_coding_and_its_png(film, tmp_path, name):
    array = ARRAYS[name](film)
    np.testing.assert_array_equal(read_mask(array), film.lungs)
    if array.dtype == np.uint8:
        Image.fromarray(array).save(tmp_path / "mask.png")
        np.testing.assert_array_equal(read_mask(tmp_path / "mask.png"), film.lungs)


@pytest.mark.parametrize("name", FILES)
def test_a_file_of_any_coding(film, tmp_path, name):
    FILES[name](tmp_path / name, film)
    mask = read_mask(tmp_path / name, on=read_picture(film.pixels))
    assert iou(mask, film.lungs) > (0.98 if name.endswith("jpg") else 0.9999)


@pytest.mark.parametrize("empty", [0, 0.0, 0.1, -5.0])
def test_an_empty_mask_stays_empty(empty):
    assert not read_mask(np.full((20, 30), empty)).any()


def test_the_heart_is_told_from_the_lungs(make_dicom, save_dicom, tmp_path):
    labels = np.zeros((100, 120), np.uint8)
    labels[10:80, 10:45], labels[10:80, 80:110], labels[50:85, 48:78] = 1, 2, 3
    scan = read_picture(save_dicom(make_dicom(labels)))
    content, _ = mask_bytes(labels, scan, "dicom-seg", ["Right lung", "Left lung", "Heart"])
    (tmp_path / "seg.dcm").write_bytes(content)
    for source in labels, np.uint8([0, 255, 170, 85])[labels], tmp_path / "seg.dcm":
        np.testing.assert_array_equal(read_mask(source, on=scan), np.isin(labels, [1, 2]))
        np.testing.assert_array_equal(read_mask(source, on=scan, heart=True), labels == 3)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("slant", [(1, 0), (0, 1), (1, 1), (1, -1)])
def test_no_part_of_a_split_lung_is_taken_for_the_heart(slant, turns):
    _, lungs, _, heart = drawing.film(np.random.default_rng(1), tb=False, other_scanner=False)
    along = np.tensordot(slant, np.indices(lungs.shape), 1)
    right = largest(lungs)
    labels = np.uint8(1) * lungs + right + (right & (along > np.median(along[right])))
    for drawn in labels, np.where(heart, 4, labels):
        np.testing.assert_array_equal(read_mask(np.rot90(drawn, turns)), np.rot90(lungs, turns))
    np.testing.assert_array_equal(read_mask(drawn, heart=True), heart)


def test_segments_of_another_kind_are_left_out(ct, make_slices, save_dicom, tmp_path):
    scan = read_scan(save_dicom(make_slices(ct.voxels, ct.affine)))
    content, _ = mask_bytes(np.uint8(1) + ct.lesion, scan, "dicom-seg", ["Lung", "Segment_2"])
    segmentation = pydicom.dcmread(io.BytesIO(content))
    del segmentation.SegmentSequence[1].SegmentedPropertyTypeCodeSequence
    segmentation.save_as(tmp_path / "seg.dcm")
    np.testing.assert_array_equal(read_mask(tmp_path / "seg.dcm", on=scan), ct.lesion)


@pytest.mark.parametrize("layout", [[[0, -1], [1, -1]], [[0, 1], [1, -1]], [[1, 1], [0, -1]]])
@pytest.mark.parametrize("origin", [0, 40])
@pytest.mark.parametrize("suffix", [".png", ".nii.gz", ".mha"])
def test_a_films_mask_saved_in_another_order_is_placed(film, tmp_path, suffix, origin, layout):
    for name, array in (f"film{suffix}", film.pixels), ("mask.nii", sides(film)):
        image = SimpleITK.GetImageFromArray(array if "png" in name else array[None])
        image.SetSpacing([1.5] * 3)
        image.SetOrigin([origin] * 3)
        SimpleITK.WriteImage(image, tmp_path / name)
    turned = nibabel.load(tmp_path / "mask.nii").as_reoriented([*layout, [2, 1]])
    nibabel.save(turned, tmp_path / "turned.nii")
    mask = read_mask(tmp_path / "turned.nii", on=read_picture(tmp_path / f"film{suffix}"))
    np.testing.assert_array_equal(mask, film.lungs)


def test_a_mask_of_another_size_is_refused(film):
    with pytest.raises(ValueError, match="may be transposed"):
        read_mask(film.lungs.T, on=read_picture(film.pixels))
