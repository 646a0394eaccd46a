import cv2
import numpy as np
import pytest
from pydicom.data import get_testdata_file

import lunglab
from lunglab.images.reading import read_mask, read_picture
from lunglab.metrics import iou
from lunglab.runtime import PACKAGED
from lunglab.xray.training import damage


@pytest.fixture(scope="module")
def film(film_path):
    return read_picture(film_path).pixels


@pytest.fixture(scope="module")
def reference(film_path):
    return read_mask(film_path.parents[1] / "masks" / film_path.name)


def test_a_path_may_start_at_the_home_folder(film_path, monkeypatch):
    for home in "HOME", "USERPROFILE":
        monkeypatch.setenv(home, str(film_path.parent))
    assert lunglab.segment(f"~/{film_path.name}").status == "accepted"


def test_a_plain_film(film, reference):
    lungs = lunglab.segment(film)
    assert (lungs.status, lungs.reason, lungs.mask.dtype) == ("accepted", "", bool)
    assert iou(lungs.mask, reference) > 0.92
    assert lungs.predicted_iou == pytest.approx(iou(lungs.mask, reference), abs=0.05)
    np.testing.assert_array_equal(lungs.left ^ lungs.right, lungs.mask)
    assert lungs.left.nonzero()[1].min() > lungs.right.nonzero()[1].mean()
    assert "<img" in lungs._repr_html_()


def test_the_whole_lung_adds_the_part_behind_the_heart(film):
    visible, whole = lunglab.segment(film), lunglab.segment(film, extent="whole")
    assert (whole.mask & visible.mask).sum() > 0.98 * visible.mask.sum()
    assert whole.left.sum() > 1.05 * visible.left.sum()


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("inverted", [False, True])
def test_a_turned_or_inverted_film_keeps_its_left_lung(film, turns, inverted):
    lungs = lunglab.segment(np.rot90(255 - film if inverted else film, turns))
    assert iou(np.rot90(lungs.left, -turns), lunglab.segment(film).left) > 0.97
    assert ("negative" in lungs.reason, "turned" in lungs.reason) == (inverted, turns > 0)


def test_a_mirrored_film_is_flagged(film):
    lungs = lunglab.segment(film[:, ::-1])
    assert lungs.status == "review"
    assert "swapped" in lungs.reason


@pytest.mark.parametrize("way", damage.SPOILS)
def test_a_spoiled_film_is_never_accepted_with_a_wrong_mask(film, reference, way):
    for seed in range(4):
        picture, mask = damage.spoiled(film, reference, way, np.random.default_rng(seed))
        lungs = lunglab.segment(picture)
        assert lungs.status != "accepted" or iou(lungs.mask, mask) > 0.85


def test_a_large_film_comes_back_at_its_size(film, reference):
    lungs = lunglab.segment(cv2.resize(film, (2500, 3000)).astype(np.float64) * 16 - 500)
    assert iou(lungs.mask, cv2.resize(reference.astype("u1"), (2500, 3000)) > 0) > 0.92


def test_a_real_15_bit_negative_is_read_and_a_leg_is_refused():
    chest, leg = (
        get_testdata_file(name, download=False) for name in ("RG1_J2KI.dcm", "RG3_J2KI.dcm")
    )
    lungs = lunglab.segment(chest)
    assert 0.15 < lungs.mask.mean() < 0.6
    assert "negative" not in lungs.reason
    assert lunglab.segment(leg).status == "refused"


@pytest.mark.parametrize(
    ("picture", "reason"),
    [
        (np.full((300, 300), 7), "blank"),
        (np.eye(10), "too small"),
        (np.random.default_rng(0).random((300, 300)), "no radiograph"),
    ],
)
def test_what_is_no_film_is_refused(picture, reason):
    lungs = lunglab.segment(picture)
    assert (lungs.status, lungs.mask, lungs.left, lungs.right) == ("refused", None, None, None)
    assert reason in lungs.reason


def test_a_ct_slice_is_refused(data):
    assert "CT" in lunglab.segment(data / "ct/formats/LIDC-IDRI-0001/000061.dcm").reason


def test_grades_follow_the_damage(film, reference):
    masks = [damage.damaged(reference, np.random.default_rng(seed)) for seed in range(25)]
    errors = [lunglab.grade(film, mask) - iou(mask, reference) for mask in masks]
    assert np.abs(errors).mean() < 0.04
    assert lunglab.grade(film, np.zeros_like(reference)) == 0
    assert lunglab.grade(film, reference * 255) == lunglab.grade(film, reference) > 0.9


def test_bad_arguments_name_the_cause():
    with pytest.raises(ValueError, match="32 x 32"):
        lunglab.grade(np.eye(64), np.eye(32))
    with pytest.raises(ValueError, match="visible or whole"):
        lunglab.segment(np.eye(64), extent="both")
    with pytest.raises(ValueError, match="No such file"):
        lunglab.segment("missing.png")


def test_the_packaged_models_stay_small():
    assert sum(file.stat().st_size for file in PACKAGED.iterdir()) < 45e6
