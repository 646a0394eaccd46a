import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from lunglab import metrics

# The X-ray paper's Tables A1 and A2 in hundredths, each row with its line of Table 6 or 7.
PAPER_TABLES = """
70 60 73 78 56 81 80 70 80 75  72 66 79
75 44 63 36 43 52 43 43 80 71  55 44 66
41 55 41 40 67 41 65 71 73 65  56 46 66
41 49 73 66 53 76 69 42 37 75  58 47 69
73 42 80 45 72 60 54 63 47 85  62 51 73
92 93 93 92 92 93 79 91 92 90  91 88 94
94 92 93 93 94 94 94 93 93 94  93 93 94
54 50 88 85 79 83 91 92 91 88  80 69 91
78 64 87 70 69 78 86 83 92 91  80 73 87
94 88 93 94 94 93 93 93 94 93  93 92 94
73 73 73 81 60 69 80 82 88 79  76 70 81
84 53 70 51 71 57 66 69 90 87  70 60 80
71 84 69 55 72 70 91 82 75 75  74 67 81
78 85 89 81 76 87 84 76 58 80  79 73 86
85 81 91 79 92 87 62 84 79 86  83 77 89
88 75 84 86 83 81 79 86 81 83  83 80 85
87 75 79 83 85 88 80 87 86 80  83 80 86
86 78 84 83 90 88 86 87 85 80  85 82 87
85 79 83 81 81 81 82 85 84 85  83 81 84
89 84 91 86 92 88 89 88 89 84  88 86 90
"""


@pytest.mark.parametrize("row", np.array(PAPER_TABLES.split(), int).reshape(-1, 13) / 100)
def test_the_papers_trials_give_its_intervals(row):
    assert metrics.t_interval(row[:10]) == pytest.approx(row[10:], abs=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_overlap_matches_scikit_learn(seed):
    first, second = np.random.default_rng(seed).random((2, 9, 11)) < 0.4
    flat, scores = (first.ravel(), second.ravel()), metrics.overlap_scores(first, second)
    assert scores["iou"] == pytest.approx(reference.jaccard_score(*flat))
    assert scores["dice"] == metrics.dice(first, second) == pytest.approx(reference.f1_score(*flat))
    assert scores["iou_two_class"] == pytest.approx(reference.jaccard_score(*flat, average="macro"))


@pytest.mark.parametrize("seed", range(10))
def test_classification_matches_scikit_learn_with_ties(seed):
    rng = np.random.default_rng(seed)
    labels = rng.random(60) < 0.4
    scores = ((rng.random(60) + 0.3 * labels) / 1.3).round(1)
    false, true, _ = reference.roc_curve(labels, scores, drop_intermediate=False)
    assert metrics.auc(labels, scores) == pytest.approx(reference.roc_auc_score(labels, scores))
    assert metrics.sensitivity_at(labels, scores, 0.9) == pytest.approx(true[false <= 0.1].max())


def test_undefined_figures_are_nan():
    assert np.isnan(metrics.auc([1, 1], [0.2, 0.4]))
    assert np.isnan(metrics.t_interval([0.5]).low)
    assert f"{metrics.t_interval([0.5])}" == "0.500"


def test_surface_distance_of_a_shifted_line():
    line = np.zeros((9, 9), bool)
    line[2] = True
    assert metrics.surface_distance(line, np.roll(line, 3, 0)) == 3


def test_bootstrap_resamples_patients_and_not_their_slices():
    values = np.random.default_rng(0).normal(size=40)
    copies = np.repeat(values, 25)
    interval = metrics.bootstrap(lambda rows: copies[rows].mean(), np.repeat(range(40), 25))
    assert interval.high - interval.low == pytest.approx(2 * 1.96 * stats.sem(values), rel=0.15)


def test_boundary_distances_follow_the_spacing_of_each_axis():
    line, moved = np.zeros((2, 40, 40), bool)
    line[10, 5:30] = moved[13, 5:30] = True
    assert metrics.boundary_distances(line, moved, (0.5, 2)) == (1.5, 1.5)
    assert metrics.boundary_distances(line.T, moved.T, (0.5, 2)) == (6, 6)
