"""Drawing the compact network's training examples: augmented films, and pictures to refuse."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lunglab.images.geometry import resize
from lunglab.images.grey import stretch, to_bytes
from lunglab.images.masks import inner
from lunglab.xray import augment
from lunglab.xray.inference import outputs
from lunglab.xray.inference.prediction import cut_off
from lunglab.xray.training.pseudo_labels import picture_right
from lunglab.xray.training.training_set import TrainingSet

# How often a film gives way to another kind of picture.
_NON_FRONTAL = {"lateral": 0.04, "ct": 0.02, "other": 0.035}
_MADE_UP, _MONTAGE, _CROPPED = 0.02, 0.03, 0.08
_HEART_REPEATS = 3  # films with a drawn heart are few


class Example(NamedTuple):
    """One input of the network with its targets; or a batch of them, along a first axis."""

    image: np.ndarray  # (1, side, side), 8-bit
    maps: np.ndarray  # (map, side / 2, side / 2), 8-bit
    weights: np.ndarray  # (structure,): how much each map counts
    attributes: np.ndarray  # kind, turns, inverted, mirrored, cut off, montage

    @property
    def lungs(self) -> np.ndarray:
        """The visible lungs of one example, turned as its image is."""
        return np.rot90(self.maps[0] > 127, int(self.attributes[1]))


class Examples:
    """An epoch of a training set: each film that has a mask, augmented anew whenever it is drawn.

    With `chests_only`, no film gives way to a montage or to a picture that should be refused.
    """

    def __init__(self, films: TrainingSet, chests_only: bool = False) -> None:
        self._films, self._chests_only = films, chests_only
        labelled = np.flatnonzero(films.weights.any(1))
        self._sides = {i: picture_right(films.masks[i, :2].max(0) > 127) for i in labelled}
        drawn_heart = films.weights[labelled, outputs.HEART] == 1
        self._epoch = np.repeat(labelled, np.where(drawn_heart, _HEART_REPEATS, 1))
        self._of_kind = films.table.groupby("kind").indices

    def __len__(self) -> int:
        return len(self._epoch)

    def draw(self, index: int, side: int, rng: Generator, mild: bool = False) -> Example:
        """One example. Its image may be turned, and its maps never are.

        A `mild` one is only moved a little, and so looks like the films that users bring.
        """
        film = self._epoch[index]
        planes = np.dstack([self._films.images[film], *self._films.masks[film], self._sides[film]])
        weights = self._films.weights[film]
        kind, other = ("frontal", None) if self._chests_only else self._substitute(planes, rng)
        montage = other is not None and kind == "frontal"
        if other is not None:
            planes = np.dstack([other, np.zeros_like(planes[..., 1:])])
            weights = np.full_like(weights, 0 if montage else 0.2)
        elif rng.random() < _CROPPED:
            planes = augment.crop_lungs(planes, _lungs(planes) > 127, rng)

        zoom = rng.uniform(0.85, 1.2) if rng.random() < 0.8 else rng.uniform(0.5, 0.85)
        tilt, bend = 10 if rng.random() < 0.9 else 40, rng.random() * 0.02
        if mild:
            zoom, tilt, bend = rng.uniform(0.95, 1.1), 5, bend / 2
        planes, inside = augment.warp(planes, side, rng, zoom=zoom, tilt=tilt, bend=bend)
        lungs, grey = _lungs(planes), planes[..., 0].copy()
        image = stretch(grey) if mild else augment.vary_appearance(grey, lungs, inside, rng)
        maps = resize(planes[..., 1:], (side // 2, side // 2)).transpose(2, 0, 1)

        mirrored, inverted, turned = (rng.random(3) < (0.35, 0.07, 0.07)) & (not mild)
        turns = int(rng.integers(1, 4)) if turned else 0
        if mirrored:
            image, maps = image[:, ::-1], maps[..., ::-1]
            maps[outputs.SIDE] = 255 - maps[outputs.SIDE]
        image = to_bytes(np.rot90(1 - image if inverted else image, turns))
        cut = cut_off(_contact(lungs > 127, inside), int(np.count_nonzero(lungs > 127)))
        attributes = [outputs.KINDS.index(kind), turns, inverted, mirrored, cut, montage]
        # A turned film is only recognised here; the cascade turns it back before segmenting it.
        return Example(image[None], maps, weights * (turns == 0), np.array(attributes, np.float32))

    def _substitute(self, planes: np.ndarray, rng: Generator) -> tuple[str, np.ndarray | None]:
        """Now and then, another picture to show in place of the film, with its kind."""
        for kind, share in _NON_FRONTAL.items():
            if kind in self._of_kind and rng.random() < share:
                return kind, self._any(kind, rng)
        if rng.random() < _MADE_UP:
            return "other", augment.no_chest(planes[..., 0], _lungs(planes), rng)
        if rng.random() < _MONTAGE:
            beside = "lateral" if "lateral" in self._of_kind and rng.random() < 0.15 else "frontal"
            pictures = [planes[..., 0], *(self._any(beside, rng) for _ in range(3))]
            return "frontal", augment.montage(pictures, rng)
        return "frontal", None

    def _any(self, kind: str, rng: Generator) -> np.ndarray:
        return self._films.images[rng.choice(self._of_kind[kind])]


def stacked(examples: Iterable[Example]) -> Example:
    """The examples as one batch."""
    return Example(*map(np.stack, zip(*examples, strict=True)))


def _contact(lungs: np.ndarray, inside: np.ndarray) -> float:
    """The length, in pixels, along which the lungs meet the edge of the film."""
    return np.count_nonzero(lungs & inside & ~inner(inside, 2)) / 2


def _lungs(planes: np.ndarray) -> np.ndarray:
    return np.maximum(planes[..., 1], planes[..., 2])
