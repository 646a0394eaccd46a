"""Whether to accept a prediction, and what to tell the user about it."""

import numpy as np

from lunglab.xray.inference import outputs
from lunglab.xray.inference.pose import Pose
from lunglab.xray.inference.prediction import Prediction

GOOD_IOU = 0.9  # the paper's line between a good mask and a bad one
LOW_GRADE = f"predicted IoU under {GOOD_IOU}"
# On the probability of being a frontal chest film.
REFUSE_BELOW, SURE_ABOVE = 0.97, 0.99
_NOT_FRONTAL = {
    "lateral": "looks like a lateral film",
    "ct": "looks like a CT slice",
    "other": "looks like another body part, or no radiograph",
}


def refusal(prediction: Prediction) -> str:
    """Why the picture gets no mask; blank if it gets one."""
    if prediction.montage > 0.9:
        return "looks like several films in one picture"
    if prediction.frontal < REFUSE_BELOW:
        return _NOT_FRONTAL[outputs.KINDS[1 + prediction.kinds[1:].argmax()]]
    return "" if prediction.mask.any() else "no lung found"


def doubts(prediction: Prediction, grade: float, header: Pose | None) -> list[str]:
    """Why a person should look at the mask. `header` is the pose that the file states."""
    found = {
        LOW_GRADE: grade < GOOD_IOU,
        "only one lung found": not all(lung.any() for lung in prediction.lungs),
        "the lungs are cut off at the film's edge": prediction.cut_off > 0.5,
        "may be several films in one picture": prediction.montage > 0.3,
        "may not be a frontal chest film": prediction.frontal < SURE_ABOVE,
        "rotation or polarity unclear": prediction.upright < 0.5,
    }
    return _that_hold(found | _side_doubts(prediction, header))


def remarks(prediction: Prediction, header: Pose | None) -> list[str]:
    """How the picture was read, where that is not as it lies or as its header says."""
    pose = prediction.pose
    turned = f"read as turned {90 * pose.turns} degrees anticlockwise"
    return _that_hold(
        {"read as a negative": pose.inverted, turned: pose.turns != (header or Pose()).turns}
    )


def ratio_remarks(prediction: Prediction, doubtful: bool, view: str) -> list[str]:
    """Where the cardiothoracic ratio may mislead."""
    sure, possible = (int(np.count_nonzero(prediction.heart_logits > at)) for at in (2, -2))
    return _that_hold(
        {
            "the cardiothoracic ratio rests on a doubtful mask": doubtful or sure < 0.5 * possible,
            "AP film, on which the cardiothoracic ratio runs high": view == "AP",
        }
    )


def _side_doubts(prediction: Prediction, header: Pose | None) -> dict[str, bool]:
    swapped = "left and right may be swapped"
    if header:
        disagree = prediction.mirrored > 0.5 or prediction.pose.turns != header.turns
        return {f"the header's orientation disagrees with the anatomy: {swapped}": disagree}
    # Software flips or transposes a picture as readily as it turns one, and only the heart tells.
    if prediction.pose.turns:
        return {f"may be flipped and not merely turned: {swapped}": prediction.mirrored > 0.02}
    return {f"mirrored film or dextrocardia: {swapped}": prediction.mirrored > 0.5}


def _that_hold(statements: dict[str, bool]) -> list[str]:
    return [text for text, holds in statements.items() if holds]
