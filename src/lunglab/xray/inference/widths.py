"""The two widths of the cardiothoracic ratio."""

from dataclasses import replace

import numpy as np

from lunglab.xray.inference.prediction import Prediction

# A level line in an upright prediction: its start, end and height, in fractions of the frame.
Width = tuple[float, float, float]


def cardiothoracic_widths(prediction: Prediction) -> dict[str, Width] | None:
    """The widths of the `heart` and of the `chest`; None without a heart and both lungs.

    The chest's runs between the outermost points of the visible lungs.
    """
    visible = (
        prediction if prediction.extent == "visible" else replace(prediction, extent="visible")
    )
    if not visible.has_ratio:
        return None
    return {name: _width(visible.pose.upright(logits)) for name, logits in visible.tidied.items()}


def _width(logits: np.ndarray) -> Width:
    """From the first to the last positive column, with each end placed between two pixels."""
    rows, columns = logits.shape
    profile = np.concatenate([[0], logits.max(0), [0]])
    ends, outward = np.flatnonzero(profile > 0)[[0, -1]], np.array([-1, 1])
    beyond = profile[ends] / (profile[ends] - profile[ends + outward])
    start, end = np.clip(ends - 0.5 + outward * beyond, 0, columns) / columns
    return float(start), float(end), float(logits[:, ends - 1].argmax(0).mean() + 0.5) / rows
