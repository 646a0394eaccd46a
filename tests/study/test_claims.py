import numpy as np
import pandas as pd
import pytest

from lunglab.metrics import Interval
from lunglab.study.results.claims import estimate, verdict
from lunglab.study.results.summary import mask_effects, trials_done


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


@pytest.mark.parametrize(
    ("interval", "word"),
    [
        ((2, 1, 3), "held"),
        ((1, -1, 3), "inconclusive"),
        ((-1, -2, 0), "failed"),
        ((np.nan,) * 3, "inconclusive"),
    ],
)
def test_the_rule(interval, word):
    assert verdict(Interval(*interval), 0) == word


def test_the_summary_says_when_some_experiments_have_fewer_trials():
    rows = pd.DataFrame({"experiment": ["outline", "selector", "outline"], "trial": [1, 1, 2]})
    said = [trials_done(rows[:count]) for count in (0, 2, 3)]
    assert said == ["0 trials", "1 trial", "1 to 2 trials"]


def test_the_summary_says_what_each_mask_does_for_tb():
    films = pd.DataFrame({"dataset": "site", "trial": 1, "id": range(40), "patient": range(40)})
    films["label"] = films.id % 2
    scores = {"selector": 0.5, "aoae": films.label, "improved": films.label, "improved_no_mask": 0}
    cases = pd.concat(films.assign(method=name, score=score) for name, score in scores.items())
    [sentence] = mask_effects(cases)
    assert "paper's detector's AUC by -0.500 (over patients -0.500 to -0.500)" in sentence
    [sentence] = mask_effects(pd.concat([cases, cases.assign(trial=2)]))
    assert "by +0.500 (over patients 0.500 to 0.500; over trials 0.500 to 0.500)" in sentence
