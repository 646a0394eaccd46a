"""Fusing probability maps (0..255), as the paper and its two benchmarks do."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from lunglab.images.masks import fill_holes, largest
from lunglab.metrics import iou, mean
from lunglab.xray.paper.options import Candidate

Maps = dict[str, np.ndarray]  # by method: (film, row, column)


def masked(images: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """8-bit films times the masks of their maps: what the selector and the TB detector see."""
    return images * (maps > 127)


def fuse(maps: Maps, weights: pd.DataFrame) -> np.ndarray:
    """The weighted mean (film, row, column) of each film's maps, as 0..255.

    `weights` has a row for each film and a column for each method that takes part. They are
    numbers, or true and false as `selection` gives them, and need not sum to 1.
    """
    shares = weights.to_numpy(np.float32)
    shares = shares / shares.sum(1, keepdims=True)
    fused = np.empty_like(next(iter(maps.values())))
    for index, share in enumerate(shares):
        fused[index] = np.rint(np.tensordot(share, [maps[name][index] for name in weights], 1))
    return fused


def average(maps: Maps, names: Iterable[str]) -> np.ndarray:
    """The plain mean (film, row, column) of the maps with these names, as 0..255."""
    films = len(next(iter(maps.values())))
    return fuse(maps, pd.DataFrame(1, range(films), list(names)))


def selection(scores: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """The masks scored at or above the threshold; for a film with none, its best-scored one.

    `scores` has a row for each film and a column for each network, and so has the answer.

    >>> selection(pd.DataFrame({"a": [0.9, 0.1], "b": [0.6, 0.2]}), 0.5).to_numpy().tolist()
    [[True, True], [False, True]]
    """
    return (scores >= threshold) | best(scores)


def best(scores: pd.DataFrame) -> pd.DataFrame:
    """True for each film's best-scored network alone."""
    first = np.arange(scores.shape[1]) == scores.to_numpy().argmax(1)[:, None]
    return pd.DataFrame(first, scores.index, scores.columns)


def accepted(scores: pd.DataFrame, threshold: float) -> np.ndarray:
    """For each film, whether any mask reaches the threshold, so that the paper gives an answer."""
    return (scores >= threshold).any(axis=1).to_numpy()


def by_grade(grades: pd.DataFrame) -> pd.DataFrame:
    """Weights that fall by a factor of e for each 0.02 of predicted IoU below the film's best."""
    return np.exp(grades.sub(grades.max(axis=1), axis=0) / 0.02)


def cleaned(maps: np.ndarray) -> np.ndarray:
    """Maps (film, row, column) with holes filled and the two largest objects kept.

    Wherever that leaves the mask as it was, the probabilities stay.
    """
    masks = maps > 127
    tidy = np.stack([largest(fill_holes(mask), 2) for mask in masks])
    return np.where(tidy == masks, maps, tidy * np.uint8(255))


def best_of_each_family(validation: pd.Series, candidates: dict[str, Candidate]) -> list[str]:
    """The best plain U-Net and the best DeepLabv3+; if either family is absent, the best two."""
    ranked = list(validation.sort_values(ascending=False, kind="stable").index)
    unets = [name for name in ranked if candidates[name].depth]
    deeplabs = [name for name in ranked if candidates[name].is_deeplab]
    return [unets[0], deeplabs[0]] if unets and deeplabs else ranked[:2]


def threshold_curve(maps: Maps, scores: pd.DataFrame, masks: np.ndarray) -> pd.DataFrame:
    """Coverage and IoU of the selector ensemble at each threshold, at the networks' size.

    `masks` are the references (film, row, column), as 0..255. The columns are `threshold`, from 0
    to 0.95, `coverage`, `iou_accepted` and `iou`.
    """
    rows = []
    for threshold in np.arange(20) / 20:
        fused = cleaned(fuse(maps, selection(scores, threshold))) > 127
        overlap, kept = np.array(list(map(iou, fused, masks > 127))), accepted(scores, threshold)
        rows.append([threshold, kept.mean(), mean(overlap[kept]), overlap.mean()])
    return pd.DataFrame(rows, columns=["threshold", "coverage", "iou_accepted", "iou"])
