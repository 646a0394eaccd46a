"""Spoiling masks and films on purpose, to teach and to test the grader."""

import cv2
import numpy as np
from numpy.random import Generator

from lunglab.images.geometry import resize
from lunglab.images.grey import smooth_noise, stretch, to_bytes
from lunglab.images.masks import grow, largest

SPOILS = ("inverted", "turned", "tilted", "framed", "washed out", "noisy")
UNFIT = ("top cut off", "base cut off", "side cut off", "side by side", "one above another")
_SIDE = 256


def damaged(mask: np.ndarray, rng: Generator) -> np.ndarray:
    """The mask after one or two of the ways in which segmenters fail, from slight to ruinous."""
    small = resize(mask, (_SIDE, _SIDE)) > 127
    for way in rng.integers(7, size=rng.integers(1, 3)):
        small = _damage(small, way, rng.random() ** 1.5, rng)
    return resize(small, mask.shape) > 127


def spoiled(
    picture: np.ndarray, mask: np.ndarray, way: str, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit film spoiled in one of the ways of `SPOILS`, and its mask to match."""
    grey = stretch(picture)
    if way == "inverted":
        grey = 1 - grey
    elif way == "turned":
        turns = int(rng.integers(1, 4))
        grey, mask = np.rot90(grey, turns), np.rot90(mask, turns)
    elif way == "tilted":
        size, angle = grey.shape[::-1], rng.choice([-1, 1]) * rng.uniform(10, 45)
        turn = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle, 0.9)
        grey, mask = (
            cv2.warpAffine(grey, turn, size),
            cv2.warpAffine(to_bytes(mask), turn, size) > 127,
        )
    elif way == "framed":
        margins = (rng.uniform(0.05, 0.4, (2, 2)) * len(grey)).astype(int)
        grey = np.pad(grey, margins, constant_values=rng.choice([0, 0.5, 1]))
        mask = np.pad(mask, margins)
    elif way == "washed out":
        grey = 0.7 + rng.uniform(0.08, 0.25) * grey
    else:
        grey = np.clip(grey + rng.normal(0, rng.uniform(0.05, 0.25), grey.shape), 0, 1)
    return to_bytes(grey), mask


def unfit(
    picture: np.ndarray, mask: np.ndarray, other: np.ndarray, way: str, rng: Generator
) -> np.ndarray:
    """A film that no one should accept, made in one of the ways of `UNFIT`.

    A cut takes from a tenth to half of the lungs in `mask`. `other` is the second film of a pair.
    """
    if not way.endswith("cut off"):
        pair = [to_bytes(stretch(resize(film, picture.shape))) for film in (picture, other)]
        return np.concatenate(pair, axis=int(way == "side by side"))
    turns = {"top cut off": 0, "base cut off": 2}.get(way, rng.choice([1, 3]))
    rows = np.nonzero(np.rot90(mask, turns))[0]
    first = int(np.quantile(rows, rng.uniform(0.1, 0.5)))
    return np.ascontiguousarray(np.rot90(np.rot90(picture, turns)[first:], -turns))


def ruined(grey: np.ndarray, rng: Generator) -> np.ndarray:
    """A square film in 0..1 made hard enough that the segmenter may really fail."""
    side, way = len(grey), rng.integers(4)
    if way == 0:
        return grey + rng.uniform(0.05, 0.5) * rng.standard_normal(grey.shape, np.float32)
    if way == 1:
        return cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.01, 0.05) * side)
    if way == 2:
        return np.where(smooth_noise(rng, side, 4) > rng.uniform(0.3, 1.5), rng.random(), grey)
    low = rng.uniform(0, 0.7)
    return np.clip(grey, low, low + rng.uniform(0.1, 0.3))


def _damage(mask: np.ndarray, way: int, force: float, rng: Generator) -> np.ndarray:
    rows, columns = np.indices(mask.shape, np.float32)
    if way == 0:  # too fat or too thin
        return grow(mask, int(rng.choice([-1, 1])) * (1 + int(14 * force)))
    if way == 1:  # shifted
        return np.roll(mask, np.rint(rng.normal(0, 1 + 20 * force, 2)).astype(int), (0, 1))
    if way == 2:  # a wandering outline
        cells, reach = int(rng.integers(4, 16)), np.float32(1 + 14 * force)
        x, y = (axis + reach * smooth_noise(rng, _SIDE, cells) for axis in (columns, rows))
        return cv2.remap(mask.astype(np.uint8), x, y, cv2.INTER_NEAREST) > 0
    if way in (3, 4):  # holes, or leaks and islands
        patches = smooth_noise(rng, _SIDE, int(rng.integers(4, 20))) > 2 - 2 * force
        return mask & ~patches if way == 3 else mask | patches
    if way == 5:  # an apex, base or side cut off
        angle = rng.uniform(0, 2 * np.pi)
        along = np.cos(angle) * rows + np.sin(angle) * columns
        return mask & (along >= np.quantile(along[mask], 0.7 * force)) if mask.any() else mask
    return largest(mask) if rng.random() < 0.5 else mask & ~largest(mask)  # one lung lost
