import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

from lunglab.metrics import bootstrap
from lunglab.study.results.estimates import estimate, over_trials, per_case


def test_a_paired_difference_is_narrow_where_patients_differ_widely():
    films = pd.DataFrame({"id": range(50), "patient": range(50), "iou": np.linspace(0.2, 0.9, 50)})
    cases = pd.concat(
        films.assign(trial=trial, method=method, iou=films.iou + lead * trial).sample(
            frac=1, random_state=len(method)
        )
        for trial in (1, 2, 3)
        for method, lead in (("a", 0.01), ("bb", 0))
    )
    by_patient, by_trial = estimate(cases, "iou", "a", "bb")
    assert by_patient == pytest.approx((0.02, 0.02, 0.02))
    assert by_trial == pytest.approx((0.02, 0.02 - 0.02484, 0.02 + 0.02484), abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_weighting_patients_equals_drawing_their_rows(seed):
    rng = np.random.default_rng(seed)
    cases = pd.DataFrame({"id": range(120), "patient": rng.integers(0, 40, 120), "trial": 1})
    labels, scores = rng.random(120) < 0.4, rng.integers(0, 8, 120) / 8  # with ties
    cases = cases.assign(method="a", label=labels, score=scores)

    def auc(rows):
        positives, negatives = scores[rows][labels[rows]], scores[rows][~labels[rows]]
        return (np.sign(positives[:, None] - negatives).mean() + 1) / 2

    found, _ = estimate(cases, "auc", "a")
    assert found.value == pytest.approx(roc_auc_score(labels, scores))
    assert found == pytest.approx(bootstrap(auc, cases.patient))
    right = labels == (scores >= 0.5)
    assert estimate(cases, "accuracy", "a")[0] == pytest.approx(
        bootstrap(lambda rows: right[rows].mean(), cases.patient)
    )


def test_only_accepted_films_and_shared_cases_count():
    films = pd.DataFrame({"id": list("abc"), "patient": list("abc"), "trial": 1})
    first = films.assign(method="x", iou=[0.9, 0.7, 0.1], accepted=[True, True, False])
    second = first.assign(method="y", iou=[0.5, 0.6, 0.9])
    cases = pd.concat([first, second, first.assign(trial=2, iou=0.0)])
    assert estimate(cases, "iou_accepted", "x", "y")[0].value == pytest.approx(0.25)
    assert estimate(cases, "coverage", "y")[0].value == pytest.approx(2 / 3)
    assert np.isnan(estimate(cases.assign(accepted=False), "iou_accepted", "x")[0]).all()
    assert np.isnan(estimate(cases[cases.id == "a"], "iou", "y")[0].low)


def test_a_method_with_no_randomness_has_no_interval_over_trials():
    assert format(over_trials([0.7] * 5)) == "0.700"
    assert format(over_trials([0.6, 0.7, 0.8])) == "0.700 (0.452 to 0.948)"


def test_the_brier_score_is_scikit_learns():
    cases = pd.DataFrame({"label": [True, False, True], "score": [0.9, 0.4, 0.2]})
    assert per_case("brier", cases).mean() == pytest.approx(
        brier_score_loss(*cases.T.to_numpy(float))
    )
