"""What `lunglab.segment` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from math import dist
from typing import Literal

import numpy as np

from lunglab.images.geometry import Box, bounds
from lunglab.images.masks import components
from lunglab.xray.inference.prediction import Prediction

Status = Literal["accepted", "review", "refused"]
Line = tuple[tuple[float, float], tuple[float, float]]
ZONES = ("upper", "middle", "lower")


@dataclass(frozen=True)
class Lungs:
    """The lungs and the heart of one film. Each part is computed when it is first asked for.

    Masks are bool arrays of the film's size. Left and right are the patient's. Every part is
    None if the film was refused.

    Attributes:
        status: "accepted", "review" (look at the mask before using it) or "refused".
        reason: Why, and anything else that a reader of the result should know.
        predicted_iou: The IoU that the mask is expected to have with a careful outline.
        picture: The film's pixels, as they were read.
        model: The name of the model that made the result.
    """

    status: Status
    reason: str
    predicted_iou: float
    picture: np.ndarray = field(repr=False)
    prediction: Prediction | None = field(default=None, repr=False)
    model: str = ""
    corrected: np.ndarray | None = field(default=None, repr=False)  # in place of the model's mask

    @cached_property
    def mask(self) -> np.ndarray | None:
        """Both lungs."""
        if self.corrected is not None:
            return self.corrected
        return self.prediction.mask_at(self.picture.shape) if self.prediction else None

    @cached_property
    def probability(self) -> np.ndarray | None:
        """float32: each pixel's probability of being lung, before the mask is tidied."""
        if self.prediction is None:
            return None
        return self.prediction.box.paste(self.prediction.probability, self.picture.shape)

    @cached_property
    def left(self) -> np.ndarray | None:
        """The patient's left lung, which is on the right of an upright film."""
        if self.prediction is None or self.mask is None:
            return None
        if self.corrected is None:
            side = self.prediction.left_side_at(self.picture.shape)
        else:  # each piece goes whole to its side, unless it joins both lungs
            side = self.prediction.nearer_left_at(self.picture.shape)
            parts, _ = components(self.corrected)
            share = (np.bincount(parts.ravel(), side.ravel()) / np.bincount(parts.ravel()))[parts]
            side = np.where(abs(share - 0.5) > 0.25, share > 0.5, side)
        return np.logical_and(side, self.mask, out=side)

    @cached_property
    def right(self) -> np.ndarray | None:
        """The patient's right lung."""
        return None if self.mask is None or self.left is None else self.mask ^ self.left

    @cached_property
    def heart(self) -> np.ndarray | None:
        """The heart, or None if the model found none.

        It overlaps `mask` only where that is meant to cover it: in the extent `whole`, or with a
        model that was adapted to such masks.
        """
        found = self.prediction
        if found is None or self.mask is None or not found.heart.any():
            return None
        heart = found.heart_at(self.picture.shape)
        is_covered = found.extent == "whole" or found.mask[found.heart].mean() > 0.1
        heart = heart if is_covered else np.greater(heart, self.mask, out=heart)
        return heart if heart.any() else None

    @property
    def ctr(self) -> float | None:
        """The cardiothoracic ratio: the heart's width over that of both lungs together."""
        return _ratio(self.widths) if self.widths else None

    @cached_property
    def widths(self) -> dict[str, Line] | None:
        """The ratio's two lines, `heart` and `chest`: each the (x, y) of its ends, in pixels."""
        if self.heart is None or self.mask is None or not self.prediction:
            return None
        return self._widths(self.heart, self.mask) if self.prediction.has_ratio else None

    @cached_property
    def labels(self) -> np.ndarray | None:
        """One 8-bit map: 1 in the right lung, 2 in the left, 3 in the rest of the heart, else 0."""
        if self.mask is None or self.left is None:
            return None
        labels = self.mask.view(np.uint8) + self.left.view(np.uint8)
        if self.heart is not None:
            labels[self.heart & ~self.mask] = 3
        return labels

    @cached_property
    def boxes(self) -> dict[str, tuple[int, int, int, int]] | None:
        """(top, left, bottom, right) of each lung found, so that `[top:bottom, left:right]` holds
        it. The keys are `right` and `left`."""
        if self.right is None or self.left is None:
            return None
        found = {"right": bounds(self.right), "left": bounds(self.left)}
        return {side: box for side, box in found.items() if box[2]}

    @cached_property
    def zones(self) -> dict[str, int] | None:
        """The pixels in each third of each lung's height, from `right_upper` to `left_lower`."""
        if self.prediction is None or self.boxes is None:
            return None
        areas = {}
        for side in "right", "left":
            top, left, bottom, right = self.boxes.get(side, (0, 0, 0, 0))
            lung = self.prediction.pose.upright(getattr(self, side)[top:bottom, left:right])
            for zone, third in zip(ZONES, np.array_split(lung, 3), strict=True):
                areas[f"{side}_{zone}"] = int(np.count_nonzero(third))
        return areas

    @property
    def crop(self) -> np.ndarray | None:
        """The film's pixels in the box around both lungs, with a margin of 5% on each side."""
        return None if self.mask is None else Box.around(self.mask, 0.05).crop(self.picture)

    def ctr_of(self, heart: np.ndarray, lungs: np.ndarray) -> float:
        """The cardiothoracic ratio of other masks on this film, such as a reader's."""
        return _ratio(self._widths(heart, lungs))

    def _widths(self, heart: np.ndarray, lungs: np.ndarray) -> dict[str, Line]:
        return {"heart": self._line_across(heart), "chest": self._line_across(lungs)}

    def _line_across(self, mask: np.ndarray) -> Line:
        if sideways := self.prediction and self.prediction.pose.turns % 2:
            mask = mask.T
        first, last = np.flatnonzero(mask.any(0))[[0, -1]].tolist()
        at = float(np.mean([np.flatnonzero(mask[:, end]).mean() for end in (first, last)])) + 0.5
        return ((at, first), (at, last + 1)) if sideways else ((first, at), (last + 1, at))

    def _repr_html_(self) -> str:
        from lunglab.report.pictures import Gallery, outlined

        ratio = "" if self.ctr is None else f", cardiothoracic ratio {self.ctr:.2f}"
        caption = f"{self.status}, predicted IoU {self.predicted_iou:.3f}{ratio}. {self.reason}"
        heart = {} if self.heart is None else {"heart": self.heart}
        picture = outlined(self.picture, self.mask, side=384, outlines=heart)
        return Gallery([(picture, caption)], f"Model: {self.model}.")._repr_html_()


def _ratio(widths: dict[str, Line]) -> float:
    return dist(*widths["heart"]) / dist(*widths["chest"])
