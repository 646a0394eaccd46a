"""Scoring our outliner on test patients."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lunglab.ct.inference import outliner
from lunglab.ct.inference.tracer import NothingThereError
from lunglab.ct.lesions import Lesions
from lunglab.ct.scoring import Outliner, score_outlines
from lunglab.metrics import dice
from lunglab.runtime import Session


def outliners(prior: bytes) -> dict[str, Outliner]:
    """The prior alone, and with the level set."""
    session = Session(prior)
    return {"prior": partial(_learned, session, steps=0), "improved": partial(_learned, session)}


def score_learned(lesions: Lesions, prior: bytes) -> pd.DataFrame:
    return score_outlines(lesions, outliners(prior))


def score_stability(lesions: Lesions, prior: bytes, seed: int) -> pd.DataFrame:
    """Ours again: in 3-D where the case is a volume, and from a click up to three pixels off."""
    session, rng, rows = Session(prior), np.random.default_rng(seed), []
    for index, case in enumerate(lesions.table[["dataset", "id", "patient"]].to_dict("records")):
        plane, reference, click = lesions.case(index)
        inside = np.argwhere(reference)
        moved = rng.choice(inside[np.linalg.norm(inside - click, axis=1) <= 3])
        case["dice_moved_click"] = dice(*(_learned(session, plane, at) for at in (click, moved)))
        if len(volume := lesions.volumes[index]) > 1:
            mask = _learned(session, volume, (lesions.largest_slice(index), *click), axis=0)
            case["dice_3d"] = dice(mask, lesions.masks[index])
        rows.append(case)
    return pd.DataFrame(rows)


def _learned(
    prior: Session, array: np.ndarray, click: tuple[int, ...], **options: Any
) -> np.ndarray:
    try:
        return outliner.outline(prior, array, click, **options).mask
    except NothingThereError:
        return np.zeros(array.shape, bool)
