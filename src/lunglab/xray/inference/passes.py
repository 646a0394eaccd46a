"""Passes of the compact network over a picture: a quick one, and test-time augmentation."""

from dataclasses import replace

import numpy as np

from lunglab.images.geometry import Box, content_box
from lunglab.images.grey import stretch
from lunglab.runtime import Session
from lunglab.xray.inference import outputs
from lunglab.xray.inference.pose import Pose
from lunglab.xray.inference.prediction import Prediction

_NO = -20.0  # the logit of whatever a network does not give


def predict(
    network: Session, picture: np.ndarray, extent: str, box: Box, pose: Pose, flip: bool = False
) -> Prediction:
    """One pass over the box, undoing `pose` on the way in and redoing it on the way out."""
    image = pose.upright(stretch(box.cut(picture, network.input_shape[-1])))
    image = 1 - image if pose.inverted else image
    [maps], [given] = network(np.ascontiguousarray(image[:, ::-1] if flip else image)[None, None])
    if network.metadata.get("heart") != "yes":  # it has no map for the heart, or an untrained one
        maps = np.insert(maps[[0, 1, outputs.SIDE]], outputs.HEART, _NO, axis=0)
    attributes = np.full(outputs.ATTRIBUTES, _NO, np.float32)
    attributes[: len(given)] = given
    if flip:
        maps = maps[..., ::-1]
        maps[outputs.SIDE] *= -1
        attributes[outputs.MIRRORED] *= -1
    return Prediction(extent, box, pose, pose.as_it_lies(maps), attributes)


def predict_upright(
    network: Session, picture: np.ndarray, extent: str, pose: Pose | None = None
) -> Prediction:
    """One pass; and another whenever the network says that the picture is turned or inverted."""
    prediction = predict(network, picture, extent, content_box(picture), pose or Pose())
    for _ in range(2):
        turns = int(prediction.attributes[outputs.TURNS].argmax())
        inverted = bool(prediction.attributes[outputs.INVERTED] > 0)
        if not turns and not inverted:
            break
        pose = prediction.pose.corrected(turns, inverted)
        prediction = predict(network, picture, extent, prediction.box, pose)
    return prediction


def best_pose(network: Session, picture: np.ndarray, first: Prediction) -> Prediction:
    """Try every rotation and polarity, for a film on which the network's own guess failed."""
    poses = [first.pose.corrected(turns, flag) for turns in range(4) for flag in (False, True)]
    predictions = [predict(network, picture, first.extent, first.box, pose) for pose in poses]
    return max(predictions, key=lambda prediction: prediction.frontal * prediction.upright)


def predict_augmented(network: Session, picture: np.ndarray, first: Prediction) -> Prediction:
    """The mean of four passes: as it is and flipped, on the whole film and close to the lungs."""
    extent, pose, side = first.extent, first.pose, first.maps.shape[-1]
    wide = _mean([first, predict(network, picture, extent, first.box, pose, flip=True)])
    if not all(lung.any() for lung in wide.lungs):
        return wide  # a crop around one lung would hide the other
    inner = Box.around((wide.mask | wide.heart)[::2, ::2], margin=0.15)
    box = first.box.part(inner)
    close = [predict(network, picture, extent, box, pose, flip) for flip in (False, True)]
    maps = np.stack([inner.cut(np.ascontiguousarray(plane), side) for plane in wide.maps])
    cropped = replace(wide, box=box, maps=maps)
    mean = _mean([cropped, cropped, *close])
    framing = [outputs.CUT_OFF, outputs.MONTAGE]  # of the whole picture, which a crop would hide
    mean.attributes[framing] = wide.attributes[framing]
    return mean


def _mean(predictions: list[Prediction]) -> Prediction:
    return replace(
        predictions[0],
        maps=np.mean([prediction.maps for prediction in predictions], axis=0),
        attributes=np.mean([prediction.attributes for prediction in predictions], axis=0),
    )
