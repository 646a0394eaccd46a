"""The two widths of the cardiothoracic ratio."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lunglab.xray.inference.prediction import Prediction, agreeing


class Width(NamedTuple):
    """A horizontal line in an upright prediction, in fractions of its frame."""

    start: float
    end: float
    level: float  # from the top

    @property
    def length(self) -> float:
        return self.end - self.start


def cardiothoracic_widths(prediction: Prediction) -> dict[str, Width] | None:
    """The widths of the `heart` and of the `chest`; None without a heart and both lungs.

    The chest's runs between the outermost points of the visible lungs.
    """
    if prediction.extent != "visible":
        prediction = replace(prediction, extent="visible")
    if not prediction.has_ratio:
        return None
    parts = {
        "heart": agreeing(prediction.heart_logits, prediction.heart),
        "chest": agreeing(prediction.logits, prediction.mask),
    }
    return {name: width(prediction.pose.upright(logits)) for name, logits in parts.items()}


def width(logits: np.ndarray) -> Width:
    """From the first to the last positive column, with each end placed between two pixels."""
    profile = np.concatenate([[0], logits.max(0), [0]])
    inside = np.flatnonzero(profile > 0)
    first, last = inside[0], inside[-1]
    before, after = (
        profile[end] / (profile[end] - profile[end + step])
        for end, step in ((first, -1), (last, 1))
    )
    rows, columns = logits.shape
    start, end = np.clip([first - 0.5 - before, last - 0.5 + after], 0, columns) / columns
    level = (logits[:, [first - 1, last - 1]].argmax(0).mean() + 0.5) / rows
    return Width(float(start), float(end), float(level))
