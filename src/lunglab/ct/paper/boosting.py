"""XGBoost in place of the dense head."""

import sys

import numpy as np
import pandas as pd
import xgboost

from lunglab.ct.paper.options import Boosting
from lunglab.runtime import cores


def boost(
    features: np.ndarray, labels: np.ndarray, test: np.ndarray, design: Boosting, seed: int
) -> tuple[np.ndarray, pd.DataFrame]:
    """Probabilities (test slice, task), and the test accuracy after each tree."""
    options = {
        "objective": "binary:logistic",
        "eval_metric": "error",
        "max_depth": design.depth,
        "learning_rate": design.learning_rate,
        "colsample_bytree": design.feature_share,
        "base_score": 0.5,
        "max_bin": 32,
        "seed": seed,
        # On macOS, torch and XGBoost bring an OpenMP each, and two thread pools can crash.
        "nthread": 1 if sys.platform == "darwin" else cores(),
    }
    live = features[:, np.ptp(features[~test], axis=0) > 0] if np.ptp(features) else features
    train = xgboost.QuantileDMatrix(live[~test], max_bin=32, nthread=options["nthread"])
    held = xgboost.DMatrix(live[test], nthread=options["nthread"])
    scores, curves = [], []
    for task in labels.T:
        train.set_label(task[~test])
        held.set_label(task[test])
        log: dict = {}
        booster = xgboost.train(
            options,
            train,
            design.trees,
            evals=[(held, "test")],
            evals_result=log,
            verbose_eval=False,
        )
        scores.append(booster.predict(held))
        curves.append([1 - error for error in log["test"]["error"]])
    curve = {"epoch": 1 + np.arange(design.trees), "test_accuracy": np.mean(curves, axis=0)}
    return np.column_stack(scores), pd.DataFrame(curve)
