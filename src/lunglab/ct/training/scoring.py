"""Scoring our outliner and rater, through the code that the tools run."""

from functools import partial

import cv2
import numpy as np
import pandas as pd

from lunglab.ct.anatomy import LUNG_LIMIT
from lunglab.ct.inference.models import LesionModels
from lunglab.ct.inference.outline import Outline
from lunglab.ct.inference.tracer import NothingThereError
from lunglab.ct.inference.upright import Upright
from lunglab.ct.lesions import CASE, SMALLEST, Lesions, Outliner, score_outlines
from lunglab.ct.training import augment
from lunglab.ct.training.cases import IGNORE, LESION, LUNG, Marked
from lunglab.ct.training.prior_examples import other_point
from lunglab.ct.window import Window
from lunglab.images.masks import deepest, grow
from lunglab.images.scan import Scan
from lunglab.metrics import dice
from lunglab.progress import progress

Files = dict[str, bytes]  # ONNX models by file name, as `LesionModels` takes them
_CLICKS = 5  # in each lesion, for its steadiness


def outliners(files: Files) -> dict[str, Outliner]:
    """The network's first answer (`prior`), and its answer once centred on that (`improved`)."""
    models = LesionModels(files)
    return {"prior": partial(_mask, models, restarts=0), "improved": partial(_mask, models)}


def score_learned(lesions: Lesions, files: Files) -> pd.DataFrame:
    """A row for each lesion and each of `outliners`, on the lesion's largest slice."""
    return score_outlines(lesions, outliners(files))


def score_stability(lesions: Lesions, files: Files, seed: int) -> pd.DataFrame:
    """A row for each lesion that is a volume with a spacing, and for each of `outliners`.

    `dice_3d` is from the usual click. `diameter_spread_mm` is the largest diameter less the
    smallest, over that click and four more on voxels drawn from anywhere in the reference mask.
    """
    models, rng, rows = LesionModels(files), np.random.default_rng(seed), []
    for index, case in enumerate(progress(lesions.table.to_dict("records"), "clicking again")):
        volume, reference = lesions.volumes[index], lesions.masks[index]
        if not case["slice_mm"] > 0:
            continue
        scan = Scan(volume, (case["slice_mm"], case["pixel_mm"], case["pixel_mm"]), axes="HPL")
        usual = lesions.largest_slice(index), *lesions.case(index)[2]
        clicks = [usual, *rng.choice(np.argwhere(reference), _CLICKS - 1)]
        for method, restarts in {"prior": 0, "improved": 3}.items():
            found = [outline_or_none(models, scan, click, restarts) for click in clicks]
            overlap = dice(found[0].mask, reference) if found[0] else 0
            spread = np.ptp([one.diameter for one in found if one] or [np.nan])
            rows.append(case | {"method": method, "dice_3d": overlap, "diameter_spread_mm": spread})
    return pd.DataFrame(rows, columns=[*CASE, "method", "dice_3d", "diameter_spread_mm"])


def score_clicks(cases: Marked, files: Files, seed: int) -> pd.DataFrame:
    """A row for each click: what it was `on`, and 1 or 0 for whether it was accepted.

    That stands in `clicks_accepted` for a click on a lesion, and in `others_accepted` otherwise.
    Each case's slice with the most lesion gets a click on that, and a whole slice gets one each
    on air, on the body outside the lungs (wall, heart or abdomen) and on a vessel in the lung.
    """
    models, rng, rows = LesionModels(files), np.random.default_rng(seed), []
    for index, case in enumerate(progress(cases.table.to_dict("records"), "clicking")):
        number = (cases.labels[index] == LESION).sum((1, 2)).argmax()
        plane, labels = cases.volumes[index][number], cases.labels[index][number]
        clicks: dict = {}
        if (labels == LESION).sum() >= (SMALLEST if case["outlined"] else 1):
            clicks["lesion"] = deepest(labels == LESION)
        if case["whole"]:
            clear = np.where(grow(labels >= IGNORE, 3), IGNORE, labels)
            clicks["air"] = augment.random_pixel((clear <= LUNG) & (plane < LUNG_LIMIT - 300), rng)
            clicks |= {kind: other_point(plane, clear, kind, rng) for kind in ("body", "vessel")}
            clicks["vessel"] = _vessels_middle(plane, clear, clicks["vessel"])
        for on, click in clicks.items():
            found = outline_or_none(models, Scan(plane, (case["pixel_mm"],) * 2), click)
            share = "clicks_accepted" if on == "lesion" else "others_accepted"
            accepted = float(bool(found and not found.reason))
            rows.append(case | {"on": on, "score": found.score if found else 0.0, share: accepted})
    columns = [*CASE, "on", "score", "clicks_accepted", "others_accepted"]
    return pd.DataFrame(rows, columns=columns).assign(method="improved")


def score_ratings(nodules: Marked, files: Files) -> pd.DataFrame:
    """The rating of each nodule that has a label, outlined from a click in its crop's middle.

    `label` is true for malignant. A nodule that gets no outline scores 0.
    """
    models, table, scores = LesionModels(files), nodules.table.query("label != ''"), []
    for index, pixel_mm in progress(list(table.pixel_mm.items()), "rating"):
        [crop] = nodules.volumes[index]
        found = outline_or_none(models, Scan(crop, (pixel_mm,) * 2), np.floor_divide(crop.shape, 2))
        scores.append((found and found.malignancy) or 0.0)
    label = table.label == "malignant"
    return table[[*CASE, "diameter_mm"]].assign(label=label, score=scores, method="improved")


def outline_or_none(
    models: LesionModels, scan: Scan, click: tuple | np.ndarray, restarts: int = 3
) -> Outline | None:
    """The lesion at a click, or None where nothing stands out."""
    try:
        return models.outline(Upright(scan), tuple(click), restarts)
    except NothingThereError:
        return None


def _vessels_middle(plane: np.ndarray, labels: np.ndarray, point: np.ndarray) -> np.ndarray:
    """People click on the middle of a vessel, where it looks most like a nodule."""
    window = Window(tuple(point), (9, 9))
    stout = cv2.GaussianBlur(np.minimum(window.cut(plane), 0), (0, 0), 1.2)
    stout[window.cut(labels) != LUNG] = -np.inf
    return np.clip(window.corner + divmod(stout.argmax(), 9), 0, np.subtract(plane.shape, 1))


def _mask(models: LesionModels, plane: np.ndarray, click: tuple, restarts: int = 3) -> np.ndarray:
    found = outline_or_none(models, Scan(plane), click, restarts)
    return found.mask if found else np.zeros(plane.shape, bool)
