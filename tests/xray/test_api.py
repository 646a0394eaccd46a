import cv2
import numpy as np
import pytest
from pydicom.data import get_testdata_file

import lunglab
from lunglab.datasets.catalogue import Catalogue
from lunglab.datasets.splits import hold_out, lot
from lunglab.images.reading import read_mask, read_picture
from lunglab.metrics import auc, iou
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


@pytest.fixture(scope="module")
def wingspan(data):
    """Patients who were kept from training."""
    films = Catalogue(data / "cxr").find("wingspan")
    return films.where(lot(films.cases.patient) < 0.2)


def test_the_heart_and_the_ratio_agree_with_drawn_ones(wingspan):
    results = [lunglab.segment(wingspan.picture(index)) for index in range(10)]
    assert np.mean([iou(r.heart, wingspan.mask(i, "heart")) for i, r in enumerate(results)]) > 0.87
    errors = [r.ctr for r in results] - wingspan.cases.ctr[:10].astype(float)
    assert errors.abs().mean() < 0.025


@pytest.mark.parametrize("way", damage.UNFIT)
def test_cut_off_lungs_and_pairs_of_films_are_not_accepted(wingspan, way):
    for index in range(4):
        film, other = (wingspan.picture(index), wingspan.mask(index)), wingspan.picture(index + 1)
        unfit = damage.unfit(*film, other, way, np.random.default_rng(index))
        assert lunglab.segment(unfit).status != "accepted"


def test_left_follows_the_header_and_the_anatomy_checks_it(film, make_dicom, tmp_path):
    def read(pixels, orientation):
        dicom = make_dicom(pixels, PatientOrientation=orientation, ViewPosition="AP")
        dicom.save_as(tmp_path / "film.dcm", implicit_vr=False, enforce_file_format=True)
        return lunglab.segment(tmp_path / "film.dcm")

    left = lunglab.segment(film).left
    for stored, orientation in (np.fliplr, "RF"), (np.flipud, "LH"), (np.transpose, "FL"):
        lungs = read(stored(film), list(orientation))
        assert lungs.status == "accepted" and iou(lungs.left, stored(left)) > 0.97
        assert lungs.ctr and "AP film" in lungs.reason
    wrong = read(np.fliplr(film), ["L", "F"])
    assert wrong.status == "review" and "header" in wrong.reason


@pytest.mark.parametrize("stored", [np.flipud, np.transpose])
def test_a_flipped_film_without_a_header_goes_to_review(film, stored):
    lungs = lunglab.segment(stored(film))
    assert lungs.status == "review" and "flipped" in lungs.reason


def test_the_result_does_not_keep_the_callers_array(film):
    mine = film.copy()
    lungs = lunglab.segment(mine)
    mine[:] = 0
    np.testing.assert_array_equal(lungs.picture, film)


def test_tb_scores_rank_films_and_do_not_depend_on_how_they_lie(data):
    films = Catalogue(data / "cxr").find("shenzhen").with_masks()
    held_out = films.where(hold_out(films.cases.patient, 0.2933))
    few = held_out.where(held_out.cases.index % 16 == 0)
    found = [lunglab.detect_tb(image) for image in few.cases.image]
    assert auc(few.cases.tb == "1", [each.score for each in found]) > 0.85

    worst = max(found, key=lambda each: each.score)
    assert worst.heat.shape == worst.lungs.mask.shape and "<img" in worst._repr_html_()
    assert worst.heat[worst.lungs.mask].sum() > 0.6 * worst.heat.sum()
    turned = lunglab.detect_tb(np.rot90(255 - worst.lungs.picture))
    assert turned.score == pytest.approx(worst.score, abs=0.05)
    assert np.corrcoef(np.rot90(worst.heat).ravel(), turned.heat.ravel())[0, 1] > 0.8


def test_a_refused_picture_gets_no_tb_score():
    found = lunglab.detect_tb(get_testdata_file("RG3_J2KI.dcm", download=False))
    assert (found.status, found.score, found.heat) == ("refused", None, None)


def test_a_model_trained_on_phantoms_refuses_a_real_film(tiny):
    real = lunglab.segment(get_testdata_file("RG1_J2KI.dcm", download=False), model=tiny.work)
    assert real.status == "refused" and "synthetic phantoms" in real.reason
    for phantom in sorted(tiny.work.glob("phantoms/*/phantom_test/images/*.png")):
        assert "synthetic" not in lunglab.segment(phantom, model=tiny.work).reason
