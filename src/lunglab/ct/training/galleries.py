"""Pictures of what our CT models learn from, and of each stage of their work."""

from functools import partial

import cv2
import numpy as np
import pandas as pd
from scipy.special import expit

from lunglab.ct.anatomy import as_hounsfield
from lunglab.ct.inference.finder import Finder
from lunglab.ct.inference.models import LesionModels
from lunglab.ct.inference.pictures import lung_window
from lunglab.ct.inference.upright import Upright
from lunglab.ct.training.cases import Marked
from lunglab.ct.training.finder_examples import FinderExamples
from lunglab.ct.window import Window, levels, prior_input, rater_input
from lunglab.datasets.dataset import Dataset
from lunglab.images.grey import to_bytes
from lunglab.report.pictures import Tile, outlined


def outliner_stages(models: LesionModels, plane: np.ndarray, click: tuple[int, int]) -> list[Tile]:
    """The channels that the outliner gets for a click (row, column), and its probabilities."""
    patch = Window(click).for_prior(plane)
    channels = prior_input(patch, levels(patch))
    logits = models.outliner(channels[None])[0][0, 0]
    pictures = {
        "scaled to the lesion": channels[0] + 0.5,
        "scaled to the densest tissue": channels[1] + 0.5,
        "the click": channels[2],
        "the probability of lesion": expit(logits),
    }
    return [(outlined(to_bytes(picture.clip(0, 1))), text) for text, picture in pictures.items()]


def finder_examples(cases: Marked, count: int, seed: int) -> list[Tile]:
    """Training patches as the finder gets them, with the cores that it is to light up."""
    examples = FinderExamples(cases)(np.random.default_rng(seed), 3 * count)[:count]
    return [(outlined(patch[0], targets[0] > 0, side=128), "") for patch, targets in examples]


def finder_stages(models: LesionModels, scan: Upright) -> list[Tile]:
    """On a scan's first slice: the lungs, the heat map, and the best peaks with their scores."""
    finder = Finder(models.finder, scan)
    plane, best = finder.volume[0].astype(np.float32), finder.candidates(most=3)
    shown, ring = lung_window(plane), partial(_disc, plane.shape)
    rings = {f"score {c.score:.2f}": ring(c.index[1:], c.radius / finder.sizes[2] + 3) for c in best}
    return [
        (outlined(shown, finder.lungs([0])[0], side=320), "where it looks"),
        (outlined(to_bytes(expit(finder.heat(plane)[0])), side=320), "the heat map"),
        (outlined(shown, outlines=rings, side=320), f"best peaks: {', '.join(rings) or 'none'}"),
    ]


def findings(dataset: Dataset, cases: pd.DataFrame) -> list[Tile]:
    """A window around each row of `froc.score_slices`, with its score."""
    tiles: list[Tile] = []
    for case in cases.itertuples():
        plane = as_hounsfield(dataset.picture(int((dataset.cases.id == case.id).argmax())))
        patch = lung_window(Window((round(case.y), round(case.x)), (96, 96)).cut(plane))
        ring = _disc(patch.shape, (48, 48), 16)
        tiles.append((outlined(patch, ring), f"{case.id}: {case.score:.2f}"))
    return tiles


def rater_windows(crop: np.ndarray) -> list[Tile]:
    """A nodule's crop in HU, in the three windows that the rater gets."""
    windows = zip(rater_input(crop[None])[0], ("lung", "soft tissue", "bone"), strict=True)
    return [(outlined(to_bytes(picture / 2 + 0.5)), text) for picture, text in windows]


def _disc(shape: tuple[int, ...], centre: tuple[int, ...], radius: float) -> np.ndarray:
    return cv2.circle(np.zeros(shape, np.uint8), centre[::-1], round(radius), (1,), cv2.FILLED) > 0
