"""Passes of the compact network over a picture: one quick look, and more careful ones."""

from dataclasses import replace

import cv2
import numpy as np

from lunglab.images.geometry import Box, content_box
from lunglab.images.grey import stretch
from lunglab.runtime import Session
from lunglab.xray.inference import outputs
from lunglab.xray.inference.prediction import Pose, Prediction


def look(
    network: Session, picture: np.ndarray, extent: str, box: Box, pose: Pose, flip: bool = False
) -> Prediction:
    """One pass over the box, undoing `pose` on the way in and redoing it on the way out."""
    side = network.input_shape[-1]
    image = np.rot90(stretch(box.cut(picture, side)), -pose.turns)
    image = 1 - image if pose.inverted else image
    [maps], [attributes] = network(
        np.ascontiguousarray(image[:, ::-1] if flip else image)[None, None]
    )
    # The whole lung holds the visible one.
    logits, sides = maps[: outputs.EXTENTS.index(extent) + 1].max(0), maps[outputs.SIDE]
    if flip:
        logits, sides = logits[:, ::-1], -sides[:, ::-1]
        attributes[outputs.MIRRORED] *= -1
    logits, sides = (cv2.resize(np.rot90(m, pose.turns), (side, side)) for m in (logits, sides))
    return Prediction(extent, box, pose, logits, sides, attributes)


def predict_upright(network: Session, picture: np.ndarray, extent: str) -> Prediction:
    """One pass; and another whenever the network says that the picture is turned or inverted."""
    prediction = look(network, picture, extent, content_box(picture), Pose())
    for _ in range(2):
        turns, pose = int(prediction.attributes[outputs.TURNS].argmax()), prediction.pose
        inverted = bool(prediction.attributes[outputs.INVERTED] > 0)
        if not turns and not inverted:
            break
        pose = Pose((pose.turns + turns) % 4, pose.inverted != inverted)
        prediction = look(network, picture, extent, prediction.box, pose)
    return prediction


def best_pose(network: Session, picture: np.ndarray, first: Prediction) -> Prediction:
    """Try every rotation and polarity, for a film on which the network's own guess failed."""
    poses = [Pose(turns, inverted) for turns in range(4) for inverted in (False, True)]
    predictions = [look(network, picture, first.extent, first.box, pose) for pose in poses]
    return max(predictions, key=lambda prediction: prediction.frontal * prediction.upright)


def predict_augmented(network: Session, picture: np.ndarray, first: Prediction) -> Prediction:
    """The mean of four passes: as it is and flipped, on the whole film and close to the lungs."""
    extent, pose = first.extent, first.pose
    wide = _mean([first, look(network, picture, extent, first.box, pose, flip=True)])
    if not all(lung.any() for lung in wide.lungs):
        return wide  # a crop around one lung would hide the other
    inner, side = Box.around(wide.mask, margin=0.15), len(wide.mask)
    box = first.box.part(inner)
    close = [look(network, picture, extent, box, pose, flip) for flip in (False, True)]
    logits, sides = inner.cut(wide.logits, side), inner.cut(wide.sides, side)
    cropped = replace(wide, box=box, logits=logits, sides=sides)
    return _mean([cropped, cropped, *close])


def _mean(predictions: list[Prediction]) -> Prediction:
    means = {
        name: np.mean([getattr(prediction, name) for prediction in predictions], axis=0)
        for name in ("logits", "sides", "attributes")
    }
    return replace(predictions[0], **means)
