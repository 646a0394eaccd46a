"""The papers' notebooks say in words what a run did and what it found."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from lunglab.report.names import plain
from lunglab.schedule import Schedule
from lunglab.study.results.estimates import estimate
from lunglab.xray.paper.options import Segmenters

Curves = Mapping[str, pd.DataFrame]  # learning curves, by network
_METRICS = {"iou": "IoU", "dice": "Dice", "auc": "AUC"}


def versus(cases: pd.DataFrame, metric: str, /, **methods: str) -> str:
    """A clause that compares two methods on the same cases, by the interval over patients.

    Args:
        cases: A per-case table of one set and one trial.
        metric: A column of it, or `auc` or `accuracy`; higher is better. The ending
            `_accepted` counts the accepted films only.
        methods: The two identifiers, each with the words to use for it.

    Example:
        `versus(cases, "iou", selector="selecting", aoae="averaging")` may give "selecting beats
        averaging (IoU +0.130; 95% interval +0.100 to +0.160)".
    """
    (method, first), (against, second) = methods.items()
    lead, _ = estimate(cases.assign(trial=1), metric, method, against)
    if np.isnan(lead.low):
        return f"{first} cannot be compared with {second} on so few cases"
    verb = "beats" if lead.low > 0 else "trails" if lead.high < 0 else "cannot be told apart from"
    interval = f"95% interval {lead.low:+.3f} to {lead.high:+.3f}"
    name = _METRICS.get(metric.removesuffix("_accepted"), metric)
    return f"{first} {verb} {second} ({name} {lead.value:+.3f}; {interval})"


def recipe(segmenters: Segmenters, films: int, side: int) -> str:
    """How the segmenters were trained, with any that departed from the common recipe."""
    schedule, candidates = segmenters.schedule, segmenters.chosen
    text = (
        f"The networks learned from {films} films of {side} pixels, "
        f"{'with' if segmenters.augment else 'without'} augmentation, for "
        f"{'at most ' if schedule.patience else ''}{schedule.epochs} epochs."
    )
    if schedule.patience:
        text += (
            f" Each was to stop after {schedule.patience} validations in a row without a gain of "
            f"{schedule.min_gain} in IoU."
        )
    if widths := sorted({c.width for c in candidates.values() if c.depth}):
        text += f" The U-Nets' first level has {' or '.join(map(str, widths))} channels."
    if encoders := dict.fromkeys(c.encoder_name for c in candidates.values() if c.is_deeplab):
        text += f" DeepLabv3+ is built on {' and on '.join(encoders)}."
    if own := [name for name, c in candidates.items() if c.epochs or c.batch or c.learning_rate]:
        text += f" These have a schedule of their own: {'; '.join(map(plain, own))}."
    return text


def stops(curves: Curves, schedule: Schedule) -> pd.DataFrame:
    """A row for each segmenter: how long it trained, what it kept, and what stopped it."""
    rows = []
    for name, curve in curves.items():
        best, epochs = curve.iloc[schedule.best_row(curve)], round(curve.epoch.iloc[-1])
        cause = "the rule" if schedule.has_levelled_off(curve) else "the cap on epochs"
        rows.append((name, epochs, round(best.epoch), best.validation_iou, cause))
    columns = ["network", "epochs", "best epoch", "validation_iou", "stopped by"]
    return pd.DataFrame(rows, columns=columns)


def stopped(curves: Curves, schedule: Schedule) -> str:
    """A sentence on whether these networks stopped by the rule, or ran out of epochs."""
    capped = sum(not schedule.has_levelled_off(curve) for curve in curves.values())
    if capped:
        which = "Each" if capped == len(curves) else f"{capped} of the {len(curves)}"
        return f"{which} ran to the cap of {schedule.epochs} epochs."
    return f"Each stopped after {schedule.patience} validations without a lower loss."
