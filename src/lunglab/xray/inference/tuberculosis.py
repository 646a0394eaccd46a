"""The TB score: a linear classifier on a frozen network's view of the lungs."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lunglab.images.geometry import Box, content_box
from lunglab.images.grey import stretch
from lunglab.images.masks import grow
from lunglab.images.pooling import contributions, pooled
from lunglab.runtime import Session
from lunglab.xray.inference.lungs import Lungs, Status
from lunglab.xray.inference.pose import Pose

FILE = "tb.onnx"


class View(NamedTuple):
    """What the detector is shown: an upright square, and where in the film it is from."""

    grey: np.ndarray  # float32 in 0..1
    region: np.ndarray  # the pixels whose features count; never empty
    box: Box
    pose: Pose


def view(picture: np.ndarray, lungs: Lungs | None, side: int) -> View:
    """The visible lungs, cropped to `side` pixels a side; the whole film if there are none."""
    box, pose, region = content_box(picture), Pose(), np.zeros((side, side), bool)
    if lungs and lungs.prediction:
        visible = replace(lungs.prediction, extent="visible")
        mask, pose = visible.mask_at(picture.shape), visible.pose
        box = Box.around(mask, margin=0.06)
        region = grow(box.cut(mask, side) > 127, side // 40)  # TB thickens the pleura too
    grey = stretch(box.cut(picture, side))
    grey, region = 1 - grey if pose.inverted else grey, region if region.any() else ~region
    return View(np.ascontiguousarray(pose.upright(grey)), pose.upright(region), box, pose)


def equalised(grey: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Halfway to an even histogram in the region: all the way would hide how much is white."""
    ranks, values = np.linspace(0, 1, 33), np.sort(grey[region][::7])
    levels = values[(ranks * (len(values) - 1)).astype(int)]
    even, plain = np.interp(grey, levels, ranks), np.interp(grey, levels[[0, -1]], [0, 1])
    return ((even + plain) / 2).astype(np.float32)


@dataclass(frozen=True)
class Tuberculosis:
    """One film's TB score. It is for research, and is no diagnosis.

    Attributes:
        score: From 0 to 1, or None if the film was refused. It is the probability of TB among
            films like the training set's, of which about half had TB and the rest were normal.
        status, reason: Those of the lung mask on which the score rests.
        model: The name of the model that made the result.
    """

    score: float | None
    status: Status
    reason: str
    model: str
    lungs: Lungs = field(repr=False)
    _evidence: tuple[View, np.ndarray, np.ndarray] | None = field(default=None, repr=False)

    @cached_property
    def heat(self) -> np.ndarray | None:
        """float32 of the film's size: where the evidence for TB lies, from 0 up to the score."""
        return self.heat_at(self.lungs.picture.shape)

    def heat_at(self, shape: tuple[int, ...]) -> np.ndarray | None:
        """`heat` for the same film at another size."""
        if self._evidence is None or self.score is None:
            return None
        seen, features, weights = self._evidence
        raised = contributions(features, seen.region, weights).clip(0)
        heat = raised * np.float32(self.score / (raised.max() + 1e-9))
        return seen.box.paste(np.ascontiguousarray(seen.pose.as_it_lies(heat)), shape)

    def _repr_html_(self) -> str:
        from lunglab.report.pictures import Gallery, heated

        if (heat := self.heat_at((384, 384))) is None:
            return self.lungs._repr_html_()
        caption = f"TB score {self.score:.2f}, {self.status}. {self.reason}"
        tile = heated(self.lungs.picture, heat, side=384), caption
        return Gallery([tile], f"Model: {self.model}.")._repr_html_()


class TbModel:
    """The frozen network with its classifier, from ONNX. One instance may serve many threads."""

    def __init__(self, model: bytes, threads: int = 1, name: str = "this study's") -> None:
        self._network, self.name = Session(model, threads), name
        probe = json.loads(self._network.metadata["probe"])
        self._weights, self._bias = np.array(probe["weights"], np.float32), probe["bias"]

    def detect(self, lungs: Lungs) -> Tuberculosis:
        """Score the film that gave `lungs`, whichever their extent."""
        about = lungs.status, lungs.reason, self.name, lungs
        if lungs.status == "refused":
            return Tuberculosis(None, *about)
        seen = view(lungs.picture, lungs, self._network.input_shape[-1])
        [features] = self._network(equalised(seen.grey, seen.region)[None, None])
        logit = (pooled(features, seen.region) * self._weights).sum() + self._bias
        score = float(0.5 + 0.5 * np.tanh(float(logit) / 2))
        return Tuberculosis(score, *about, (seen, features, self._weights))
