import numpy as np

from lunglab.datasets.splits import folds
from lunglab.images.pooling import contributions, pooled
from lunglab.metrics import auc
from lunglab.probe import cross_validate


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


def test_a_region_is_pooled_in_four_ways():
    features = np.random.default_rng(0).normal(size=(6, 5, 3))
    inside = np.zeros((6, 5), bool)
    inside[1:5, 1:4] = True
    region = features[1:5, 1:4]
    summaries = region.mean((0, 1)), region[:2].mean((0, 1)), region.std((0, 1)), region.max((0, 1))
    np.testing.assert_allclose(pooled(features, inside), summaries, atol=1e-6)


def test_the_patches_contributions_add_up_to_the_gain_over_a_picture_of_typical_patches():
    rng = np.random.default_rng(0)
    features, weights, inside = (
        rng.normal(size=(6, 5, 3)),
        rng.normal(size=(4, 3)),
        np.eye(6, 5) < 1,
    )
    typical = np.broadcast_to(np.median(features[inside], 0), features.shape)
    gain = ((pooled(features, inside) - pooled(typical, inside)) * weights).sum()
    shares = contributions(features, inside, weights)
    np.testing.assert_allclose(shares.sum(), gain, atol=1e-5)
    assert not shares[~inside].any()


def test_an_empty_region_pools_the_whole_picture():
    features, nothing = np.random.default_rng(0).normal(size=(4, 4, 2)), np.zeros((8, 8), bool)
    np.testing.assert_array_equal(pooled(features, nothing), pooled(features, ~nothing))
