"""The cascade: segment, grade, try harder if the grade is low, and say what came of it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np

from lunglab.runtime import Session, model_file
from lunglab.xray.inference import outputs, passes
from lunglab.xray.inference.prediction import Prediction

GOOD_IOU = 0.9  # the paper's line between a good mask and a bad one
LOW_GRADE = f"predicted IoU under {GOOD_IOU}"
TRY_HARDER_BELOW = {"visible": 0.91, "whole": 0.94}  # `whole` gains more from further passes
TRY_POSES_BELOW = 0.8
SMALLEST_SIDE = 48
# On the chance of being a frontal chest film. Held-out frontal films all score above 0.999.
REFUSE_BELOW, SURE_ABOVE = 0.9, 0.99

Status = Literal["accepted", "review", "refused"]
_NOT_FRONTAL = {
    "lateral": "looks like a lateral film",
    "ct": "looks like a CT slice",
    "other": "looks like another body part, or no radiograph",
}


@dataclass(frozen=True)
class Lungs:
    """The lungs of one film. The masks have its size, and are None if it was refused."""

    status: Status
    reason: str
    predicted_iou: float
    picture: np.ndarray = field(repr=False)
    prediction: Prediction | None = field(default=None, repr=False)

    @cached_property
    def mask(self) -> np.ndarray | None:
        return self.prediction.mask_at(self.picture.shape) if self.prediction else None

    @cached_property
    def left(self) -> np.ndarray | None:
        """The patient's left lung, which is on the right of an upright film."""
        if self.prediction is None or self.mask is None:
            return None
        return self.mask & self.prediction.left_side_at(self.picture.shape)

    @cached_property
    def right(self) -> np.ndarray | None:
        return None if self.mask is None or self.left is None else self.mask ^ self.left

    def _repr_html_(self) -> str:
        from lunglab.report.pictures import Gallery, outlined

        caption = f"{self.status}, predicted IoU {self.predicted_iou:.3f}. {self.reason}"
        return Gallery([(outlined(self.picture, self.mask, side=384), caption)])._repr_html_()


class LungModel:
    """The compact segmenter and its grader. One instance may serve many threads."""

    def __init__(self, segmenter: bytes, grader: bytes, threads: int = 1) -> None:
        self._segmenter, self._grader = Session(segmenter, threads), Session(grader)

    @staticmethod
    def files(work: str | Path | None) -> list[Path]:
        return [model_file(work, name) for name in ("segmenter.onnx", "grader.onnx")]

    @classmethod
    def load(cls, work: str | Path | None = None, threads: int = 1) -> Self:
        """The packaged model, or the one in a study's work folder."""
        segmenter, grader = (file.read_bytes() for file in cls.files(work))
        return cls(segmenter, grader, threads)

    def require_extent(self, extent: str) -> None:
        if extent not in (taught := self._segmenter.metadata["extents"].split()):
            raise ValueError(f"This model gives the extent {' or '.join(taught)}, not {extent!r}.")

    def segment(self, picture: np.ndarray, extent: str = "visible") -> Lungs:
        self.require_extent(extent)
        if min(picture.shape) < SMALLEST_SIDE:
            return Lungs("refused", f"too small: under {SMALLEST_SIDE} pixels a side", 0, picture)
        sample = picture[:: len(picture) // SMALLEST_SIDE, :: picture.shape[1] // SMALLEST_SIDE]
        if (sample == sample[0, 0]).mean() > 0.99:
            return Lungs("refused", "blank", 0, picture)

        prediction = passes.predict_upright(self._segmenter, picture, extent)
        grade = self._grade(prediction)
        if grade < TRY_POSES_BELOW and prediction.frontal >= REFUSE_BELOW:
            other = passes.best_pose(self._segmenter, picture, prediction)
            prediction = max(prediction, other, key=self._grade)
        odd = prediction.frontal < SURE_ABOVE or prediction.mirrored > 0.5
        if odd or grade < TRY_HARDER_BELOW[extent]:
            prediction = passes.predict_augmented(self._segmenter, picture, prediction)
            grade = self._grade(prediction)
        return _verdict(picture, prediction, grade)

    def grade(self, lungs: Lungs, mask: np.ndarray) -> float:
        """The predicted IoU of any mask on the film that gave `lungs`; 0 on a refused one."""
        if mask.shape != lungs.picture.shape:
            raise ValueError(
                f"The mask's size, {mask.shape}, differs from the image's, {lungs.picture.shape}."
            )
        return self._grade(lungs.prediction, mask) if lungs.prediction and mask.any() else 0.0

    def _grade(self, prediction: Prediction, mask: np.ndarray | None = None) -> float:
        return float(self._grader(prediction.evidence(mask)[None])[0][0])


def _verdict(picture: np.ndarray, prediction: Prediction, grade: float) -> Lungs:
    if prediction.frontal < REFUSE_BELOW:
        kind = outputs.KINDS[1 + prediction.kinds[1:].argmax()]
        return Lungs("refused", _NOT_FRONTAL[kind], 0, picture)
    if not prediction.mask.any():
        return Lungs("refused", "no lung found", 0, picture)
    doubts = {
        LOW_GRADE: grade < GOOD_IOU,
        "only one lung found": not all(lung.any() for lung in prediction.lungs),
        "may not be a frontal chest film": prediction.frontal < SURE_ABOVE,
        "rotation or polarity unclear": prediction.upright < 0.5,
        "mirrored film or dextrocardia: left and right may be swapped": prediction.mirrored > 0.9,
    }
    remarks = {
        "read as a negative": prediction.pose.inverted,
        f"read as turned {90 * prediction.pose.turns} degrees anticlockwise": prediction.pose.turns
        > 0,
    }
    reason = "; ".join(text for text, holds in (doubts | remarks).items() if holds)
    return Lungs(
        "review" if any(doubts.values()) else "accepted", reason, grade, picture, prediction
    )
