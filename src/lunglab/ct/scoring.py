"""Scoring outlines: every method gets the same click, and none sees the mask."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from lunglab.ct.lesions import Lesions
from lunglab.metrics import dice, iou, surface_distance
from lunglab.progress import progress

Outliner = Callable[[np.ndarray, tuple[int, ...]], np.ndarray]  # (slice, click) to a mask


def score_outlines(lesions: Lesions, methods: dict[str, Outliner]) -> pd.DataFrame:
    """Outline each lesion's largest slice by each method, from a click at its deepest pixel.

    Returns a row for each lesion and method, with the lesions' own columns, `lesion` (its index),
    `dice`, `iou`, `surface_pixels` and `milliseconds`. An empty outline has a Dice of 0.
    """
    cases, rows = lesions.table.to_dict("records"), []
    for index in progress(range(len(lesions)), "outlining"):
        plane, reference, click = lesions.case(index)
        for name, method in methods.items():
            start = time.perf_counter()
            mask = method(plane, click)
            scores = {
                "milliseconds": 1000 * (time.perf_counter() - start),
                "dice": dice(mask, reference),
                "iou": iou(mask, reference),
                "surface_pixels": surface_distance(mask, reference),
            }
            rows.append(cases[index] | {"lesion": index, "method": name} | scores)
    return pd.DataFrame(rows).drop(columns="held_out")
