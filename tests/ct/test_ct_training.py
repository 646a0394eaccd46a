"""What our CT models are trained on, and how they are scored."""

import numpy as np
import pandas as pd
import pytest

from lunglab.ct.training import augment, froc
from lunglab.ct.training.cases import LESION, LUNG, Marked, split_patients
from lunglab.ct.training.finder_examples import FinderExamples, targets
from lunglab.ct.window import disc, resampled
from lunglab.datasets.dataset import Dataset
from lunglab.datasets.splits import hold_out


def patients(*names):
    return Dataset("set", pd.DataFrame({"patient": names}))


def test_a_patient_who_is_tested_in_one_set_trains_in_none():
    names = [f"patient {number}" for number in range(60)]
    sets = [patients(*names[:40]), patients(*names[20:]), patients("LIDC-IDRI-0001", "LUNG1-001")]
    unseen, tested = split_patients(sets, 0.3)
    for one in sets[:2]:
        assert set(one.cases.patient[hold_out(one.cases.patient, 0.3)]) <= set(tested)
    assert {"LIDC-IDRI-0001", "LUNG1-001", *tested} == set(unseen)

    more_unseen, validation = split_patients(sets, 0.3, 0.2)
    assert validation and not set(validation) & set(tested)
    assert set(more_unseen) == {*unseen, *validation}


def test_hits_ignored_marks_and_false_alarms():
    marks = pd.DataFrame(
        [(10, 10, 4, "nodule"), (50, 50, 20, "nodule"), (90, 90, 3, "ignore")],
        columns=["x", "y", "diameter_mm", "kind"],
    )
    # At 0.5 mm a pixel, the nodules reach 4 mm and 11 mm.
    places = np.array([(10, 18.5), (50, 72), (50, 51), (91, 90)])
    rows = froc.judge(places, np.array([0.9, 0.8, 0.3, 0.7]), marks, 0.5)
    assert [(row["label"], row["score"]) for row in rows] == [(True, 0), (True, 0.8), (False, 0.9)]
    assert [row["score"] for row in froc.judge(np.empty((0, 2)), np.empty(0), marks, 1)] == [0, 0]


def test_the_froc_curve():
    cases = pd.DataFrame(
        {"label": [True, False, True, False, True, True], "score": [0.9, 0.8, 0.7, 0.6, 0.5, 0]}
    ).assign(dataset="set", method="improved")
    curve = froc.froc(cases, slices=4)
    assert curve.false_alarms.tolist() == [0, 0, 0.25, 0.25, 0.5, 0.5]
    assert curve.sensitivity.tolist() == [0, 0.25, 0.25, 0.5, 0.5, 0.75]
    assert froc.sensitivities(cases, 4).value.tolist() == [0.25, 0.5, 0.75]


def test_the_finders_targets():
    y, x = np.indices((64, 64))
    lesion, ignored = np.hypot(y - 20, x - 40) < 8, np.hypot(y - 50, x - 10) < 4
    core, background, radius = targets(lesion, ignored)
    assert np.argwhere(core).mean(0) == pytest.approx((10, 20), abs=0.5)
    assert np.exp(radius[10, 20]) == pytest.approx(8, abs=0.3)
    assert (background[10, 20], background[25, 5], background[25, 25]) == (0, 0, 1)


def test_a_patch_follows_its_axes():
    plane = np.arange(900.0).reshape(30, 30)
    assert np.array_equal(resampled(plane, np.array([12, 15]), np.eye(2), 8), plane[8:16, 11:19])
    swapped = resampled(plane, np.array([12, 15]), np.eye(2)[::-1], 8)
    assert np.array_equal(swapped, plane[8:16, 11:19].T)


@pytest.mark.parametrize("seed", range(4))
def test_added_lesions_are_labelled_where_they_show(seed):
    rng, disc = np.random.default_rng(seed), np.hypot(*(np.indices((40, 40)) - 20)) < 6
    planes, labels = np.full((2, 90, 90), -850, np.float32), np.full((2, 90, 90), LUNG, np.uint8)
    augment.paste_lesion(planes[0], labels[0], (np.where(disc, 30, -850), disc), rng)
    augment.draw_mass(planes[1:], labels[1:], 12, np.zeros(1), rng)
    for plane, marks in zip(planes, labels, strict=True):
        assert plane[marks == LESION].mean() > -300
        assert plane[marks == LUNG].mean() < -800


def test_the_finder_learns_from_a_crop_but_not_from_its_mirror_images():
    nodule = disc((40, 40), (20, 20), 4)
    crop = np.where(nodule, 30, -850), np.where(nodule, LESION, LUNG).astype(np.uint8)
    empty = np.full((200, 200), -850), np.zeros((200, 200), np.uint8)
    table = pd.DataFrame({"patient": ["a", "b"], "whole": [False, True]})
    table = table.assign(dataset="set", pixel_mm=1.0, slice_mm=np.nan, outlined=False)
    cases = Marked(table, *([a[None], b[None]] for a, b in zip(crop, empty, strict=True)))
    draw, rng = FinderExamples(cases), np.random.default_rng(0)
    shown = [example for _ in range(8) for example in draw(rng, 8) if example[1][0].any()]
    assert len(shown) > 4
    for [patch], (core, background, _) in shown:
        assert patch[::2, ::2][core > 0].mean() > 0
        assert (patch[::2, ::2][background > 0] < 0).all()
        assert background.mean() < 0.8
