"""What the compact network makes of a picture, and the evidence that the grader weighs."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from lunglab.images.geometry import Box, resize
from lunglab.xray.inference import outputs
from lunglab.xray.inference.pose import Pose

EVIDENCE = 16  # numbers that describe one mask on one film
_SMALLEST_PART = 0.003  # of the frame


@dataclass(frozen=True)
class Prediction:
    """The network's answer for one extent, in the frame of `box` as the picture lies.

    Its masks and logits are square, and have the size of the network's input.
    """

    extent: str
    box: Box
    pose: Pose
    maps: np.ndarray = field(repr=False)  # both as `outputs` lays them out
    attributes: np.ndarray = field(repr=False)

    @cached_property
    def logits(self) -> np.ndarray:
        # The whole lung holds the visible one.
        return _doubled(self.maps[: outputs.EXTENTS.index(self.extent) + 1].max(0))

    @cached_property
    def sides(self) -> np.ndarray:
        """Positive on the patient's left."""
        return _doubled(self.maps[outputs.SIDE])

    @cached_property
    def heart_logits(self) -> np.ndarray:
        return _doubled(self.maps[outputs.HEART])

    @cached_property
    def kinds(self) -> np.ndarray:
        return _softmax(self.attributes[outputs.KIND])

    @property
    def frontal(self) -> float:
        return float(self.kinds[0])

    @property
    def upright(self) -> float:
        """The probability that `pose` has put the picture right."""
        return float(
            _softmax(self.attributes[outputs.TURNS])[0]
            * _sigmoid(-self.attributes[outputs.INVERTED])
        )

    @property
    def mirrored(self) -> float:
        return float(_sigmoid(self.attributes[outputs.MIRRORED]))

    @property
    def montage(self) -> float:
        return float(_sigmoid(self.attributes[outputs.MONTAGE]))

    @property
    def cut_off(self) -> float:
        """From 0 to 1: the network's opinion, or the mask's contact with the frame if more."""
        contact = map(int, map(np.count_nonzero, (self._rim, self.mask)))
        return max(float(_sigmoid(self.attributes[outputs.CUT_OFF])), cut_off(*contact))

    @cached_property
    def lungs(self) -> tuple[np.ndarray, np.ndarray]:
        """The patient's left and right lung, each in one piece without holes."""
        found, on_left = self.logits > 0, self.sides > 0
        return _one_piece(found & on_left), _one_piece(found & ~on_left)

    @cached_property
    def mask(self) -> np.ndarray:
        return self.lungs[0] | self.lungs[1]

    @cached_property
    def heart(self) -> np.ndarray:
        """Empty if none was found."""
        return _one_piece(self.heart_logits > 0)

    @property
    def has_ratio(self) -> bool:
        return all(part.any() for part in (self.heart, *self.lungs))

    def mask_at(self, shape: tuple[int, ...]) -> np.ndarray:
        """The mask at the picture's size; enlarging logits, not pixels, keeps it smooth."""
        return self._enlarged(_agreeing(self.logits, self.mask), shape)

    def heart_at(self, shape: tuple[int, ...]) -> np.ndarray:
        return self._enlarged(_agreeing(self.heart_logits, self.heart), shape)

    def left_side_at(self, shape: tuple[int, ...]) -> np.ndarray:
        return self._enlarged(self.sides, shape)

    def nearer_left_at(self, shape: tuple[int, ...]) -> np.ndarray:
        """As `left_side_at`, for pixels beyond the lungs, where the network has learned no side."""
        if not all(lung.any() for lung in self.lungs):
            return self.left_side_at(shape)
        to_left, to_right = (
            cv2.distanceTransform((~lung).view(np.uint8), cv2.DIST_L2, 3) for lung in self.lungs
        )
        return self._enlarged(to_right - to_left, shape)

    def evidence(self, mask: np.ndarray | None = None) -> np.ndarray:
        """How a mask of the picture's size, or else our own, agrees with the probabilities."""
        if mask is None:
            return np.array([*self._agreement(self.mask, 0), *self._doubt], np.float32)
        inside = self.box.crop(mask)
        beyond = (np.count_nonzero(mask) - np.count_nonzero(inside)) * self.mask.size / inside.size
        agreement = self._agreement(resize(inside, self.mask.shape) > 127, beyond)
        return np.array([*agreement, *self._doubt], np.float32)

    def _enlarged(self, logits: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        levels = self.box.paste(
            cv2.addWeighted(logits, 16, logits, 0, 127.5, dtype=cv2.CV_8U), shape
        )
        return cv2.threshold(levels, 127, 1, cv2.THRESH_BINARY, levels)[1].view(bool)

    @cached_property
    def probability(self) -> np.ndarray:
        return _sigmoid(self.logits)

    @cached_property
    def _rim(self) -> np.ndarray:
        return np.concatenate([self.mask[[0, -1]], self.mask.T[[0, -1]]])

    @cached_property
    def _bands(self) -> tuple[np.ndarray, np.ndarray]:
        return self.logits > 2, self.logits > -2

    def _agreement(self, mask: np.ndarray, beyond: float) -> list[float]:
        inside, expected = np.count_nonzero(mask), float(self.probability.sum())
        area, shared = inside + beyond, inside * cv2.mean(self.probability, mask.view(np.uint8))[0]
        return [
            shared / (area + expected - shared + 1),  # the expected IoU, which the grader corrects
            shared / (area + 1),
            shared / (expected + 1),
            *(_overlap(mask, other, beyond) for other in (self.mask, *self._bands)),
        ]

    @cached_property
    def _doubt(self) -> list[float]:
        left, right = map(np.count_nonzero, self.lungs)
        extent = outputs.EXTENTS.index(self.extent)
        outline = cv2.findNonZero(self.mask.view(np.uint8)[::4, ::4].copy())
        hull = 0 if outline is None else 16 * cv2.contourArea(cv2.convexHull(outline))
        return [
            _overlap(*self._bands),
            _overlap(self.mask, self.logits > 0),
            (left + right) / self.mask.size,
            (left + right) / (hull + left + right + 1),
            min(left, right) / (max(left, right) + 1),
            float(self._rim.mean()),
            float(_sigmoid(self.attributes[outputs.OWN_IOU][extent])),
            self.frontal,
            self.upright,
            extent,
        ]


def cut_off(contact: float, area: float) -> float:
    """From 0 to 1, for lungs of this area that meet the film's edge along this length.

    It is 0.5 at half of the square root of the area, when a few per cent of the lungs are lost.
    The tip of one costophrenic angle counts for nothing.
    """
    return min(max((contact / (area + 1) ** 0.5 - 0.2) / 0.6, 0), 1)


def _agreeing(logits: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The logits, overruled where the tidied mask departs from them."""
    logits, departs = logits.copy(), mask != (logits > 0)
    logits[departs] = mask[departs] * 4 - 2
    return logits


def _one_piece(found: np.ndarray) -> np.ndarray:
    """The largest region without its holes, unless it is a mere speck."""
    outlines, _ = cv2.findContours(found.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    piece = np.zeros(found.shape, np.uint8)
    cv2.drawContours(piece, sorted(outlines, key=cv2.contourArea)[-1:], -1, (1,), cv2.FILLED)
    return piece.view(bool) & (np.count_nonzero(piece) > _SMALLEST_PART * piece.size)


def _doubled(logits: np.ndarray) -> np.ndarray:
    return cv2.resize(logits, None, fx=2, fy=2)


def _overlap(first: np.ndarray, second: np.ndarray, beyond: float = 0) -> float:
    return np.count_nonzero(first & second) / (np.count_nonzero(first | second) + beyond + 1)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max())
    return odds / odds.sum()
