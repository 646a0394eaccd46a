"""XGBoost in place of the dense head, and the baseline that knows only a nodule's size."""

import sys

import numpy as np
import xgboost

from lunglab.ct.paper.options import Boosting
from lunglab.runtime import cores

_BINS = 32


def boost(
    features: np.ndarray, labels: np.ndarray, test: np.ndarray, options: Boosting, seed: int
) -> dict[str, np.ndarray]:
    """Grow boosted trees for each task on the cases outside `test`.

    Args:
        features: (case, feature), such as a layer of VGG16.
        labels: (case, task), true or false.
        test: (case,), true for the cases that are scored and not learned from.
        options: The number of trees, their depth, and how much of each is added.
        seed: For the share of the features that each tree is offered.

    Returns:
        `stages`, the probabilities (tree, test case, task) after each tree, of which the last
        is the answer; and `gain`, how much the splits on each feature lowered the loss.
    """
    # On macOS, torch and XGBoost bring an OpenMP each, and two thread pools can crash.
    threads = 1 if sys.platform == "darwin" else cores()
    parameters = {
        "objective": "binary:logistic",
        "max_depth": options.depth,
        "learning_rate": options.learning_rate,
        "colsample_bytree": options.feature_share,
        "base_score": 0.5,
        "max_bin": _BINS,
        "seed": seed,
        "nthread": threads,
    }
    varies = np.ptp(features[~test], axis=0) > 0  # many of VGG16's features are always zero
    used = np.flatnonzero(varies) if varies.any() else np.array([0])
    train = xgboost.QuantileDMatrix(features[~test][:, used], max_bin=_BINS, nthread=threads)
    held = xgboost.DMatrix(features[test][:, used], nthread=threads)
    stages, gain = [], np.zeros(features.shape[1])
    for task in labels.T:
        train.set_label(task[~test])
        trees = xgboost.train(parameters, train, options.trees)
        stages.append(
            [trees.predict(held, iteration_range=(0, n + 1)) for n in range(options.trees)]
        )
        for name, total in trees.get_score(importance_type="total_gain").items():
            gain[used[int(name.removeprefix("f"))]] += total
    return {"stages": np.stack(stages, -1), "gain": gain}


def by_size(diameters: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Probabilities (test case, task) from a logistic regression on the log of the diameter."""
    from sklearn.linear_model import LogisticRegression

    size = np.log(diameters)[:, None]

    def probabilities(task: np.ndarray) -> np.ndarray:
        if len(set(task)) == 1:  # a fold of a very small set
            return np.full(test.sum(), float(task[0]))
        return LogisticRegression(C=100).fit(size[~test], task).predict_proba(size[test])[:, 1]

    return np.column_stack([probabilities(task) for task in labels[~test].T])
