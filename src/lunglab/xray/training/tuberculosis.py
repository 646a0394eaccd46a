"""What our tuberculosis detector is shown: the lungs, with the scanner's look taken out."""

import cv2
import numpy as np
from numpy.random import Generator

from lunglab.datasets.dataset import Dataset
from lunglab.images.geometry import Box, content_box
from lunglab.images.grey import stretch, to_bytes
from lunglab.images.masks import grow
from lunglab.probe import pooled_features
from lunglab.runtime import cores
from lunglab.schedule import Backbone
from lunglab.xray.inference.model import LungModel
from lunglab.xray.training.evaluation import Model


def view(
    picture: np.ndarray, lungs: np.ndarray | None, side: int, rng: Generator | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A crop of the lungs, equalised on them, and the region to pool; without lungs, the film.

    With `rng`, the film is mirrored and made to look like another scanner's first.
    """
    box = content_box(picture) if lungs is None else Box.around(lungs, margin=0.06)
    grey, region = stretch(box.cut(picture, side)), np.ones((side, side), bool)
    if lungs is not None:
        region = grow(box.cut(lungs, side) > 127, side // 40)  # the pleura belongs to the story
    if rng:
        grey, region = grey[:, ::-1].copy(), region[:, ::-1]
        for scale in side / 300, side / 30:  # edge enhancement, and evening out of large areas
            grey += rng.uniform(-0.6, 0.8) * (grey - cv2.GaussianBlur(grey, (0, 0), scale))
        grey += rng.normal(0, rng.uniform(0, 0.015), grey.shape)
    # Half equalised: a full equalisation would hide how much of the lung is white.
    ranks = np.linspace(0, 1, 33)
    levels = np.quantile(grey[region][::7], ranks)
    even = np.interp(grey, levels, ranks)
    return to_bytes((even + np.interp(grey, levels[[0, -1]], [0, 1])) / 2), region


def film_features(
    datasets: list[Dataset], model: Model | None, backbone: Backbone, disguise: int | None = None
) -> np.ndarray:
    """Pooled features of each film's lungs, or of the whole film if there is no `model`.

    `disguise` seeds a change of scanner, which gives a second copy of the training films.
    """
    lung_model = LungModel(*model, cores()) if model else None
    rng = None if disguise is None else np.random.default_rng(disguise)
    pictures = (dataset.picture(index) for dataset in datasets for index in range(len(dataset)))
    views = [
        view(picture, lung_model.segment(picture).mask if lung_model else None, backbone.side, rng)
        for picture in pictures
    ]
    return pooled_features(backbone, views)
