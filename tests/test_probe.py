import numpy as np

from lunglab.datasets.splits import folds
from lunglab.metrics import auc
from lunglab.probe import _shares, cross_validate


def scores_with_signal(strength):
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(60), 5)
    labels = patients % 2 == 0
    features = rng.normal(size=(60, 2, 40))[patients] + 0.1 * rng.normal(size=(300, 2, 40))
    features[:, 1, :8] += strength * labels[:, None]
    names = patients.astype(str)
    return labels, cross_validate(features, labels, names, folds(names, labels, 5, 0), 0)[0]


def test_a_real_signal_is_found_and_calibrated():
    labels, scores = scores_with_signal(1.5)
    assert auc(labels, scores) > 0.95
    assert abs(scores.mean() - labels.mean()) < 0.06


def test_recognising_a_patient_earns_nothing():
    assert auc(*scores_with_signal(0)) < 0.68


def test_the_patches_shares_add_up_to_the_four_summaries():
    features = np.random.default_rng(0).normal(size=(6, 5, 3))
    inside = np.zeros((6, 5), bool)
    inside[1:5, 1:4] = True
    region = features[1:5, 1:4]
    summaries = region.mean((0, 1)), region[:2].mean((0, 1)), region.std((0, 1)), region.max((0, 1))
    np.testing.assert_allclose(_shares(features, inside).sum(0), summaries, atol=1e-5)
