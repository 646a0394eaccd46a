"""What the compact network makes of a picture, and the evidence that the grader weighs."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from lunglab.images.geometry import Box, resize
from lunglab.images.masks import fill_holes, largest
from lunglab.xray.inference import outputs

EVIDENCE = 16  # numbers that describe one mask on one film
_SMALLEST_LUNG = 0.003  # of the frame


@dataclass(frozen=True)
class Pose:
    """How a picture departs from an upright film with white bones."""

    turns: int = 0
    inverted: bool = False


@dataclass(frozen=True)
class Prediction:
    """The network's answer for one extent, in the frame of `box` as the picture lies."""

    extent: str
    box: Box
    pose: Pose
    logits: np.ndarray = field(repr=False)
    sides: np.ndarray = field(repr=False)  # positive on the patient's left
    attributes: np.ndarray = field(repr=False)

    @cached_property
    def kinds(self) -> np.ndarray:
        return _softmax(self.attributes[outputs.KIND])

    @property
    def frontal(self) -> float:
        return float(self.kinds[0])

    @property
    def upright(self) -> float:
        """The chance that `pose` has put the picture right."""
        return float(
            _softmax(self.attributes[outputs.TURNS])[0]
            * _sigmoid(-self.attributes[outputs.INVERTED])
        )

    @property
    def mirrored(self) -> float:
        return float(_sigmoid(self.attributes[outputs.MIRRORED]))

    @cached_property
    def lungs(self) -> tuple[np.ndarray, np.ndarray]:
        """The patient's left and right lung, each in one piece without holes."""
        found, on_left = self.logits > 0, self.sides > 0
        left, right = (fill_holes(largest(found & side)) for side in (on_left, ~on_left))
        least = _SMALLEST_LUNG * found.size
        return left & (np.count_nonzero(left) > least), right & (np.count_nonzero(right) > least)

    @cached_property
    def mask(self) -> np.ndarray:
        return self.lungs[0] | self.lungs[1]

    def mask_at(self, shape: tuple[int, ...]) -> np.ndarray:
        """The mask at the picture's size; enlarging logits, not pixels, keeps it smooth."""
        agreed = np.where(self.mask == (self.logits > 0), self.logits, self.mask * 4 - 2.0)
        return self._enlarged(agreed, shape)

    def left_side_at(self, shape: tuple[int, ...]) -> np.ndarray:
        return self._enlarged(self.sides, shape)

    def evidence(self, mask: np.ndarray | None = None) -> np.ndarray:
        """How a mask of the picture's size, or else our own, agrees with the probabilities."""
        if mask is None:
            return np.array([*self._agreement(self.mask, 0), *self._doubt], np.float32)
        inside = self.box.crop(mask)
        beyond = (np.count_nonzero(mask) - np.count_nonzero(inside)) * self.mask.size / inside.size
        agreement = self._agreement(resize(inside, self.mask.shape) > 127, beyond)
        return np.array([*agreement, *self._doubt], np.float32)

    def _enlarged(self, logits: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        return self.box.paste(np.clip(logits * 16 + 128, 0, 255).astype(np.uint8), shape) > 127

    @cached_property
    def _chance(self) -> np.ndarray:
        return _sigmoid(self.logits)

    @cached_property
    def _bands(self) -> tuple[np.ndarray, np.ndarray]:
        return self.logits > 2, self.logits > -2

    def _agreement(self, mask: np.ndarray, beyond: float) -> list[float]:
        area, expected = np.count_nonzero(mask) + beyond, float(self._chance.sum())
        shared = float(self._chance[mask].sum())
        return [
            shared / (area + expected - shared + 1),  # the expected IoU, which the grader corrects
            shared / (area + 1),
            shared / (expected + 1),
            *(_overlap(mask, other, beyond) for other in (self.mask, *self._bands)),
        ]

    @cached_property
    def _doubt(self) -> list[float]:
        left, right = map(np.count_nonzero, self.lungs)
        rim = np.concatenate([self.mask[[0, -1]], self.mask.T[[0, -1]]])
        extent = outputs.EXTENTS.index(self.extent)
        outline = cv2.findNonZero(self.mask.view(np.uint8)[::4, ::4].copy())
        hull = 0 if outline is None else 16 * cv2.contourArea(cv2.convexHull(outline))
        return [
            _overlap(*self._bands),
            _overlap(self.mask, self.logits > 0),
            (left + right) / self.mask.size,
            (left + right) / (hull + left + right + 1),
            min(left, right) / (max(left, right) + 1),
            float(rim.mean()),
            float(_sigmoid(self.attributes[outputs.OWN_IOU][extent])),
            self.frontal,
            self.upright,
            extent,
        ]


def _overlap(first: np.ndarray, second: np.ndarray, beyond: float = 0) -> float:
    return np.count_nonzero(first & second) / (np.count_nonzero(first | second) + beyond + 1)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max())
    return odds / odds.sum()
