"""Choosing the settings that the paper leaves out, and scoring its outlines with them."""

from functools import partial

import numpy as np
import pandas as pd

from lunglab.ct.lesions import Lesions
from lunglab.ct.paper import classical
from lunglab.ct.scoring import Outliner, score_outlines
from lunglab.ct.window import Window
from lunglab.metrics import dice
from lunglab.progress import progress


def choose_settings(development: Lesions, count: int) -> dict[str, dict]:
    """For each classical method, the setting with the best Dice on `count` lesions of each set."""
    table = development.table
    drawn = table.sample(frac=1, random_state=0).groupby("dataset").head(count)
    cases = [development.case(index) for index in drawn.index]

    def mean_dice(method: str, setting: dict) -> float:
        scores = [
            dice(_classical(method, plane, click, **setting), mask) for plane, mask, click in cases
        ]
        return pd.Series(scores, drawn.index).groupby(drawn.dataset).mean().mean()

    return {
        method: max(classical.choices(method), key=partial(mean_dice, method))
        for method in progress(classical.METHODS, "choosing settings")
    }


def outliners(settings: dict[str, dict]) -> dict[str, Outliner]:
    """The classical methods, each with its chosen settings."""
    return {name: partial(_classical, name, **chosen) for name, chosen in settings.items()}


def score_classical(lesions: Lesions, settings: dict[str, dict]) -> pd.DataFrame:
    return score_outlines(lesions, outliners(settings))


def _classical(
    method: str, plane: np.ndarray, click: tuple[int, int], side: int, **setting: object
) -> np.ndarray:
    mask = classical.METHODS[method](classical.patch_at(plane, click, side), **setting)
    return Window(click, (side, side)).paste(mask, np.zeros(plane.shape, bool))
