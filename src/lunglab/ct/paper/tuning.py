"""Choosing the settings that the paper leaves out, and scoring its outlines with them."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import pandas as pd

from lunglab.ct.lesions import Lesions, Outliner, score_outlines
from lunglab.ct.paper import classical
from lunglab.metrics import dice
from lunglab.progress import progress

Setting = dict[str, Any]


def choose_settings(development: Lesions, count: int) -> dict[str, Setting]:
    """For each classical method, the values in `classical.GRIDS` that outline best.

    Args:
        development: Lesions of patients who are not test patients.
        count: How many lesions of each set are used. Each set weighs the same in the mean Dice.
    """
    drawn = development.table.sample(frac=1, random_state=0).groupby("dataset").head(count)
    cases = [development.case(index) for index in drawn.index]

    def mean_dice(method: str, **setting: Any) -> float:
        scores = [
            dice(classical.outline(method, plane, click, **setting), mask)
            for plane, mask, click in cases
        ]
        return pd.Series(scores, drawn.index).groupby(drawn.dataset).mean().mean()

    return {
        method: coordinate_search(partial(mean_dice, method), classical.GRIDS[method])
        for method in progress(classical.GRIDS, "choosing settings")
    }


def coordinate_search(score: Callable[..., float], grid: dict[str, list]) -> Setting:
    """From the grid's middle, take the best value of one setting at a time until none gains.

    It costs about the sum of the grid's sides, where trying everything would cost their product.

    >>> coordinate_search(lambda x, y: -abs(x - 1) - abs(y - x), {"x": [1, 2, 3], "y": [0, 1]})
    {'x': 1, 'y': 1}
    """
    score = cache(score)
    best, before = {name: values[len(values) // 2] for name, values in grid.items()}, None
    while best != before:
        before = best
        for name, values in grid.items():
            best = max(best, *(best | {name: value} for value in values), key=lambda s: score(**s))
    return best


def describe(settings: dict[str, Setting]) -> pd.DataFrame:
    """A row for each method and setting: the value chosen, and the values on offer."""
    rows = [
        (method, name, str(value), ", ".join(map(str, classical.GRIDS[method][name])))
        for method, setting in settings.items()
        for name, value in setting.items()
    ]
    return pd.DataFrame(rows, columns=["method", "setting", "chosen", "tried"])


def outliners(settings: dict[str, Setting]) -> dict[str, Outliner]:
    """The classical methods with these settings, each a function from (slice, click) to a mask."""
    return {name: partial(classical.outline, name, **chosen) for name, chosen in settings.items()}


def score_classical(lesions: Lesions, settings: dict[str, Setting]) -> pd.DataFrame:
    """`score_outlines` for the classical methods with these settings."""
    return score_outlines(lesions, outliners(settings))
