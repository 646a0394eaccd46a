"""Training the grader, which turns a prediction's evidence about a mask into a predicted IoU."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.random import Generator
from torch import Tensor, nn

from lunglab import training
from lunglab.metrics import iou
from lunglab.progress import progress
from lunglab.runtime import Session, cores
from lunglab.schedule import Schedule
from lunglab.xray import augment
from lunglab.xray.inference import passes
from lunglab.xray.inference.outputs import EXTENTS
from lunglab.xray.inference.prediction import EVIDENCE
from lunglab.xray.training import damage
from lunglab.xray.training.network import initialisers
from lunglab.xray.training.training_set import TrainingSet

_OWN_WEIGHT = 4  # a film has one mask of our own and many others, and ours decide the status


class Grader(nn.Module):
    """Corrects the expected IoU, which is the first number of the evidence."""

    prefers_float32 = True

    def __init__(self, evidence: np.ndarray) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.tensor(evidence.mean(0)))
        self.spread = nn.Buffer(torch.tensor(evidence.std(0) + 0.02))
        self.correction = nn.Sequential(
            nn.Linear(EVIDENCE, 32), nn.SiLU(), nn.Linear(32, 32), nn.SiLU(), nn.Linear(32, 1)
        )

    def forward(self, evidence: Tensor) -> Tensor:
        odds = torch.logit(evidence[:, 0], eps=1e-3)
        return (odds + self.correction((evidence - self.centre) / self.spread)[:, 0]).sigmoid()


def gather_evidence(segmenter: bytes, films: TrainingSet, views: int, seed: int) -> np.ndarray:
    """The grader's examples: rows of evidence, each followed by the true IoU and a weight.

    Args:
        segmenter: The compact network, as ONNX.
        films: Films with masks, which the segmenter has not seen.
        views: How often each film is shown: once as it is, and then altered, every other time
            so badly that the segmenter may fail. Each view gives our mask and four damaged ones.
        seed: Decides the alterations and the damage.
    """
    network, rng = Session(segmenter, cores()), np.random.default_rng(seed)
    rows = []
    drawn = np.argwhere(films.weights[:, : len(EXTENTS)])
    for film, extent in progress(drawn, "grader's examples"):
        for picture, truth in _views(films.images[film], films.masks[film, extent], views, rng):
            prediction = passes.predict_upright(network, picture, EXTENTS[extent])
            if rng.random() < 0.4:
                prediction = passes.predict_augmented(network, picture, prediction)
            own = prediction.mask_at(truth.shape)
            rows.append([*prediction.evidence(), iou(own, truth), _OWN_WEIGHT])
            for source in truth, truth, truth, own:
                mask = damage.damaged(source, rng)
                rows.append([*prediction.evidence(mask), iou(mask, truth), 1])
    return np.array(rows, np.float32)


def train_grader(
    rows: np.ndarray,
    schedule: Schedule,
    seed: int,
    start: bytes | None = None,
    checkpoint: Path | None = None,
) -> bytes:
    """Fit the grader to the rows of `gather_evidence`, and return it as ONNX.

    Absolute error makes it a median, which badly drawn references do not drag down. `start` is
    an earlier grader to go on from, and `checkpoint` a file from which a run resumes.
    """
    torch.manual_seed(seed)
    grader, table = Grader(rows[:, :EVIDENCE]), training.to_tensor(rows)
    if start:
        grader.load_state_dict(initialisers(onnx.load_from_string(start)))

    def batch_loss(batch: training.Batch) -> Tensor:
        drawn = table[batch.indices]
        return ((grader(drawn[:, :EVIDENCE]) - drawn[:, -2]).abs() * drawn[:, -1]).mean()

    training.fit(
        grader,
        batch_loss,
        len(rows),
        dict,
        schedule,
        seed=seed,
        label="grader",
        checkpoint=checkpoint,
    )
    return training.export(grader, rows[:1, :EVIDENCE], fold=False)


def _views(
    image: np.ndarray, mask: np.ndarray, count: int, rng: Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    yield image, mask > 127
    for view in range(1, count):
        hard = view % 2 == 0
        zoom, tilt = (rng.uniform(0.5, 1.3), 45) if hard else (rng.uniform(0.85, 1.05), 5)
        planes, inside = augment.warp(
            np.dstack([image, mask]), len(image), rng, zoom=zoom, tilt=tilt
        )
        grey = augment.vary_appearance(planes[..., 0].copy(), planes[..., 1], inside, rng)
        if planes[..., 1].max() > 127:
            yield damage.ruined(grey, rng) if hard else grey, planes[..., 1] > 127
