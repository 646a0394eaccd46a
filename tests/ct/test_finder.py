"""Finding lesions with the packaged models, and the anatomy that it rests on."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import lunglab
from lunglab.ct import anatomy
from lunglab.ct.inference.finder import Candidate
from lunglab.ct.inference.models import LesionModels
from lunglab.ct.inference.tracer import Region, Tracer
from lunglab.ct.inference.upright import Upright
from lunglab.datasets.catalogue import Catalogue
from lunglab.images.scan import Scan
from lunglab.metrics import dice

SPACING = (2.5, 1.0, 1.0)
NODULE = (12, 90, 55)


def chest(slices=24):
    """A body with two lungs. One holds a 12 mm ball, the other a tube of that width."""
    z, y, x = np.indices((slices, 180, 220)) * np.reshape(SPACING, (3, 1, 1, 1))
    body = np.hypot((x - 110) / 104, (y - 90) / 80) < 1
    lungs = np.hypot((abs(x - 110) - 50) / 40, (y - 90) / 60) < 1
    ball = np.sqrt((z - 30) ** 2 + (y - 90) ** 2 + (x - 55) ** 2) < 6
    tube = np.hypot(y - 90, x - 165) < 6
    volume = np.select([ball | tube, lungs, body], [30, -830, 30], -1000)
    return (volume + np.random.default_rng(0).normal(0, 15, z.shape)).astype(np.int16), ball


@pytest.fixture(scope="module")
def found():
    return lunglab.find_lesions(chest()[0], spacing=SPACING)


def test_the_ball_is_listed_and_the_tube_is_not(found):
    [lesion] = found
    assert dice(lesion.mask, chest()[1]) > 0.75
    assert lesion.diameter == pytest.approx(12, abs=2.5)
    assert (lesion.status, lesion.texture) == ("accepted", "solid")
    assert 0 < lesion.malignancy < 1


def test_a_tube_is_told_from_a_ball_by_the_other_cuts():
    volume, _ = chest()
    in_3d = lunglab.outline_lesion(volume, (12, 90, 165), spacing=SPACING)
    assert in_3d.status == "review"
    assert "vessel" in in_3d.reason
    on_a_slice = lunglab.outline_lesion(volume[12], (90, 165), spacing=SPACING[1:])
    assert in_3d.score < on_a_slice.score


def test_the_order_of_the_axes_changes_nothing(found):
    turned = lunglab.find_lesions(chest()[0].transpose(1, 2, 0), spacing=(1, 1, 2.5))
    assert [one.score for one in turned] == [one.score for one in found]
    assert np.array_equal(turned[0].mask.transpose(2, 0, 1), found[0].mask)


def test_a_lower_min_score_only_adds_to_the_list():
    plane = chest()[0][12]
    plane[60:63, 50:53] = -200
    usual = lunglab.find_lesions(plane, spacing=(1, 1))
    more = lunglab.find_lesions(plane, spacing=(1, 1), min_score=0)
    scores = [one.score for one in more]
    assert scores == sorted(scores, reverse=True)
    assert scores[: len(usual)] == [one.score for one in usual]
    assert {one.status for one in more[len(usual) :]} == {"review"}


def test_nothing_is_found_outside_the_lungs():
    plane = chest()[0][0]
    plane[np.hypot(*(np.indices(plane.shape) - 12)) < 5] = 30  # a marker beside the patient
    points = [one.point for one in lunglab.find_lesions(plane, spacing=(1, 1), min_score=0)]
    assert min(np.hypot(*np.subtract(points, 12).T)) > 20
    assert lunglab.find_lesions(np.full((3, 200, 200), -1000), spacing=SPACING) == []


def test_without_hu_and_a_spacing_there_is_no_rating():
    picture = ((chest()[0][12] + 1100) / 6).astype(np.uint8)
    lesion = min(lunglab.find_lesions(picture), key=lambda one: one.point[1])
    assert lesion.mask[NODULE[1:]]
    assert (lesion.malignancy, lesion.mean_hu, lesion.texture) == (None, None, None)


def test_colour_is_not_taken_for_slices_nor_one_slice_for_a_fault():
    plane = chest()[0][12]
    colour = np.dstack([((plane + 1100) / 6).astype(np.uint8)] * 3)
    for picture in colour, Image.fromarray(colour):
        assert lunglab.outline_lesion(picture, NODULE[1:]).mask.shape == plane.shape
    assert "accepted" in lunglab.outline_lesion(plane[None], (0, 90, 55))._repr_html_()


def test_a_spacing_in_metres_gives_no_rating_and_no_empty_list():
    plane = chest()[0][12]
    assert lunglab.outline_lesion(plane, NODULE[1:], spacing=(1e-3, 1e-3)).malignancy is None
    with pytest.raises(ValueError, match="check the spacing"):
        lunglab.find_lesions(plane, spacing=(1e-3, 1e-3))


@pytest.mark.parametrize("cut", [np.s_[:], np.s_[12]])
def test_the_caller_may_reuse_the_array(cut):
    array = chest()[0][cut]
    point, spacing = NODULE[-array.ndim :], SPACING[-array.ndim :]
    expected = lunglab.outline_lesion(array.copy(), point, spacing=spacing)
    lesion = lunglab.outline_lesion(array, point, spacing=spacing)
    array[...] = 0
    for name in "score", "malignancy", "mean_hu", "texture":
        assert getattr(lesion, name) == getattr(expected, name)


@pytest.mark.parametrize(
    ("options", "message"), [({"min_score": 2}, "from 0 to 1"), ({"spacing": (9, 9)}, "spacing")]
)
def test_bad_options_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        lunglab.find_lesions(chest(1)[0][0], **options)


def test_a_lung_that_the_picture_cuts_open_is_still_lung():
    plane = chest(1)[0][0, :, 40:]
    lungs = anatomy.lung_mask(plane, 1)
    assert lungs[90, 20] and lungs[90, 140]
    assert not lungs[90, 70] and not lungs[3, 3]


def test_gas_that_joins_no_lung_is_left_out():
    air = np.zeros((3, 60, 60), bool)
    air[0, :40, :40] = air[1, :9, :9] = air[2, :4, :4] = air[1:, 50:, 50:] = True
    lungs = anatomy.joined_lungs(air, 2)
    assert np.array_equal(lungs[:, :45], air[:, :45])
    assert not lungs[:, 45:].any()


def test_the_large_tumour_of_a_whole_scan(data):
    scans = Catalogue(data / "ct").find("scans")
    scan = scans.where(scans.cases.id == "LUNG1-001")
    best, *others = lunglab.find_lesions(scan.cases.image[0])
    assert dice(best.mask, scan.mask(0)) > 0.7
    assert (best.side, len(others) <= 2) == ("left", True)


def test_a_tumour_found_by_its_spur_is_outlined_whole_without_hu(data):
    scans = Catalogue(data / "ct").find("scans")
    case = scans.where(scans.cases.id == "113_HM10395")
    scan = case.scan(0)
    lesions = lunglab.find_lesions(replace(scan, pixels=scan.pixels + 1024))
    assert max(dice(lesion.mask, case.mask(0)) for lesion in lesions) > 0.6


def test_a_scan_clipped_to_a_soft_tissue_window_is_refused():
    volume = chest(3)[0]
    with pytest.raises(ValueError, match="soft-tissue window"):
        lunglab.find_lesions(volume.clip(-160, 240), spacing=SPACING)
    assert not anatomy.is_tissue_window(volume.clip(-1000, 400))


def test_a_body_without_lungs_shows_none():
    volume = chest(3)[0]
    assert anatomy.shows_lung(volume, 1)
    assert not anatomy.shows_lung(np.where(volume > -920, 30, -1000), 1)


def test_a_peak_on_a_spur_gets_the_outline_of_the_whole_tumour(monkeypatch):
    def trace(self, index, across):
        corner, shape = ((8, 70, 35), (9, 40, 40)) if across > 20 else (index, (1, 3, 3))
        return Region(np.array(corner), np.ones(shape, bool), 0, True, True)

    monkeypatch.setattr(Tracer, "trace", trace)
    models, scan = LesionModels.load(), Upright(Scan(chest()[0], SPACING))
    logit = np.log(models.threshold / (1 - models.threshold))
    places = [((12, 105, 70), 4, 2), ((12, 115, 55), 4, 1), ((12, 90, 55), 20, -0.2)]
    peaks = [Candidate(index, radius, logit + up, (logit + up,)) for index, radius, up in places]
    spur, neighbour = models.listed(scan, peaks)
    assert (spur.mask.sum(), neighbour.mask.sum()) == (9 * 40 * 40, 9)


def test_a_second_peak_within_a_tumour_is_not_traced(monkeypatch):
    traced = []

    def trace(self, index, across):
        traced.append(index)
        return Region(np.array((8, 70, 35)), np.ones((9, 40, 40), bool), 0, True, True)

    monkeypatch.setattr(Tracer, "trace", trace)
    peaks = [Candidate((12, 90, 55), 15, 3, (3,)), Candidate((12, 80, 45), 20, 2, (2,))]
    [tumour] = LesionModels.load().listed(Upright(Scan(chest()[0], SPACING)), peaks)
    assert (tumour.mask.sum(), traced) == (9 * 40 * 40, [(12, 90, 55)])
