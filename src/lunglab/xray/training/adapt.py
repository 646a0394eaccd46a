"""Tuning a finished lung model to a few dozen of the user's masks."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from lunglab import training
from lunglab.datasets.dataset import Dataset
from lunglab.datasets.splits import hold_out
from lunglab.metrics import bootstrap
from lunglab.runtime import Session
from lunglab.schedule import Schedule
from lunglab.xray.inference import outputs
from lunglab.xray.inference.verdict import GOOD_IOU
from lunglab.xray.training import compact, evaluation
from lunglab.xray.training.evaluation import Model
from lunglab.xray.training.examples import Examples, stacked
from lunglab.xray.training.grader import gather_evidence, train_grader
from lunglab.xray.training.network import CompactNetwork, export_compact, import_compact
from lunglab.xray.training.options import GraderOptions
from lunglab.xray.training.training_set import TrainingSet

EPOCH = 200  # examples, however many films there are, so that tuning takes a known time
FEWEST_PATIENTS = 10
_FEWEST_JUDGED = 3
_SAME = 0.999  # the IoU of a mask with itself, on another processor


def starting_scores(dataset: Dataset, model: Model) -> pd.DataFrame:
    """`score_model`'s table for the films that have a mask.

    Raises:
        ValueError: If too few patients are left both to tune a model and to judge it.
    """
    masked = dataset.with_masks()
    if not len(masked):
        raise ValueError(f"{dataset.name} names no masks. It needs a `mask` column beside `image`.")
    scores = evaluation.score_model([masked], model, "visible")
    refused = scores.status == "refused"
    if (count := scores.patient[~refused].nunique()) < FEWEST_PATIENTS:
        causes = "; ".join(scores.reason[refused].unique())
        raise ValueError(
            f"Adapting needs films with masks from at least {FEWEST_PATIENTS} patients, and "
            f"{dataset.name} has {count}."
            + (f" The model refuses {refused.sum()} other films: {causes}." if causes else "")
        )
    return scores


def input_side(model: Model) -> int:
    """The size in pixels at which the model's segmenter sees a film."""
    return Session(model[0]).input_shape[-1]


def tune_segmenter(
    segmenter: bytes,
    films: TrainingSet,
    validation: TrainingSet,
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None = None,
) -> tuple[bytes, pd.DataFrame]:
    """Teach the decoder to draw the films' masks as its `visible` map.

    The encoder and the attributes stay frozen, so the tuned network refuses just what it did.
    Its other maps are held to those of the untuned network.

    Args:
        segmenter: The network to start from, as ONNX.
        films: What to learn from.
        validation: Films for the learning curve. They choose nothing: the last weights are kept.
        schedule: An epoch is `EPOCH` augmented examples.
        seed: Decides the order of the films and their augmentation.
        checkpoint: A file from which an interrupted run resumes.

    Returns:
        The tuned network as ONNX, and its learning curve.
    """
    design, weights, structures = import_compact(segmenter)
    network = training.restore(CompactNetwork(design), weights)
    untuned, examples = copy.deepcopy(network), Examples(films, chests_only=True)

    def batch_loss(batch: training.Batch) -> Tensor:
        chosen = batch.rng.integers(len(examples), size=len(batch.indices))
        drawn = stacked(examples.draw(index, design.side, batch.rng) for index in chosen)
        images, targets, counts, _ = map(training.to_tensor, drawn)
        network.eval()  # so few films must not replace the normalisation's statistics
        with torch.no_grad():
            features = network.encode(images)
            former = untuned.decode(features).sigmoid()
        maps = network.decode(features)
        targets[:, outputs.SIDE] = former[:, outputs.SIDE]
        loss, _ = compact.map_loss(maps, targets, counts, torch.ones_like(counts[:, 0]))
        others = slice(1, outputs.SIDE)
        drift = functional.binary_cross_entropy_with_logits(maps[:, others], former[:, others])
        return loss + 10 * drift

    tuned = training.fit(
        network,
        batch_loss,
        EPOCH,
        lambda: {"validation_iou": compact.lung_iou(network, validation, design.side)},
        schedule,
        seed=seed,
        label="tuning",
        checkpoint=checkpoint,
    )
    return export_compact(design, tuned.weights, structures), tuned.curve


def refit_grader(
    model: Model, held_out: TrainingSet, dataset: Dataset, options: GraderOptions, seed: int
) -> tuple[bytes, pd.DataFrame]:
    """Fit the model's grader to its tuned segmenter, on films that the segmenter has not seen.

    Also returns `score_model`'s table for those films. There each half of the patients is
    graded by a grader that was fitted on the other half, so that the grades can be judged.
    """
    segmenter, start = model
    second = hold_out(held_out.table.patient, 0.5)
    halves = held_out[~second], held_out[second]
    evidence = [gather_evidence(segmenter, half, options.views, seed) for half in halves]
    scores = [
        evaluation.score_model(
            [dataset.where(dataset.cases.id.isin(half.table.id))],
            (segmenter, train_grader(others, options.schedule, seed, start)),
            "visible",
        )
        for half, others in zip(halves, evidence[::-1], strict=True)
    ]
    grader = train_grader(np.concatenate(evidence), options.schedule, seed, start)
    return grader, pd.concat(scores, ignore_index=True)


def judge(before: pd.DataFrame, after: pd.DataFrame) -> tuple[bool, str]:
    """Whether the tuned model is better, from both models' `iou` on the same films, and why.

    A mask that the untuned model drew, and a reviewer accepted, gives it a perfect score. Such
    films cannot show a gain, so they only check that the tuned model still draws them well.
    """
    both = before.merge(after, on=["id", "patient"], suffixes=("_before", "_after"))
    own, drawn = both[both.iou_before > _SAME], both[both.iou_before <= _SAME]
    if (count := drawn.patient.nunique()) < _FEWEST_JUDGED:
        return False, (
            f"Only {count} of the held-out patients have a mask that the model did not draw "
            f"itself, and it takes {_FEWEST_JUDGED} to judge a gain. Correct more masks."
        )
    gains = (drawn.iou_after - drawn.iou_before).to_numpy()
    gain = bootstrap(lambda rows: gains[rows].mean(), drawn.patient)
    why = (
        f"On {len(drawn)} films with your masks, tuning takes the mean IoU from "
        f"{drawn.iou_before.mean():.3f} to {drawn.iou_after.mean():.3f}: a change of "
        f"{gain.value:+.3f}, with an interval from {gain.low:+.3f} to {gain.high:+.3f}."
    )
    if own.empty:
        return gain.low > 0, why
    kept = own.iou_after.mean()
    why += (
        f" On the {len(own)} model-labelled masks that you accepted, the tuned model's mean IoU "
        f"is {kept:.3f}, where it must be at least {GOOD_IOU}."
    )
    return bool(gain.low > 0 and kept >= GOOD_IOU), why
