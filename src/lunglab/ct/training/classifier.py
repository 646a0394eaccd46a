"""Our slice classifier: a probe on frozen features of the lungs, and its saved form."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from lunglab.ct.slices import as_shown, blanked_view, lung_view, sharp_view
from lunglab.probe import Probe, pooled_features
from lunglab.runtime import MODEL_FORMAT, require_format
from lunglab.schedule import Backbone

FILE = "slices.json"
_VIEWS: dict[str, list[Callable]] = {
    "lungs": [lung_view, partial(lung_view, mirrored=True)],
    "sharp": [sharp_view],
    "blanked": [blanked_view],
}


def slice_features(backbone: Backbone, images: np.ndarray, view: str) -> np.ndarray:
    """Pooled features of the disguised `lungs`, of them left `sharp`, or of all else."""
    copies = [pooled_features(backbone, list(map(show, images))) for show in _VIEWS[view]]
    return np.mean(copies, 0)


@dataclass(frozen=True)
class SliceModel:
    backbone: Backbone
    probes: dict[str, Probe]  # by task

    def __call__(self, pictures: np.ndarray) -> dict[str, np.ndarray]:
        """Each task's probability for each slice."""
        features = slice_features(self.backbone, np.stack(list(map(as_shown, pictures))), "lungs")
        return {task: probe(features) for task, probe in self.probes.items()}

    def to_bytes(self) -> bytes:
        probes = {task: [probe.weights.tolist(), probe.bias] for task, probe in self.probes.items()}
        return json.dumps(
            {"format": MODEL_FORMAT, "backbone": self.backbone.model_dump(), "probes": probes}
        ).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        saved = json.loads(content)
        require_format("model", saved.get("format"), MODEL_FORMAT)
        probes = {
            task: Probe(np.array(weights), bias)
            for task, (weights, bias) in saved["probes"].items()
        }
        return cls(Backbone(**saved["backbone"]), probes)
