"""Training the compact network, and letting it label films for its next stage."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from lunglab import training
from lunglab.progress import progress
from lunglab.schedule import Schedule, Trained
from lunglab.xray.inference import outputs
from lunglab.xray.training.examples import Example, Examples, stacked
from lunglab.xray.training.network import CompactNetwork
from lunglab.xray.training.options import Compact
from lunglab.xray.training.pseudo_labels import UNSURE, completed
from lunglab.xray.training.training_set import TrainingSet

_FLOOR = 0.002
_AT_ONCE = 8  # films in one pass
_STEADY = 0.85  # the IoU between passes under which an unlabelled film stays unlabelled


def train_compact(
    films: TrainingSet,
    validation: TrainingSet,
    design: Compact,
    schedule: Schedule,
    seed: int,
    start: bytes | None = None,
    checkpoint: Path | None = None,
) -> Trained:
    """Train the compact network on the films that have masks, and on the pictures to refuse.

    Args:
        films: What to learn from.
        validation: Films for the learning curve. They choose nothing: the last weights are kept.
        design: The network's encoder, width and input size.
        schedule: Epochs, batch size and learning rate.
        seed: Decides the new weights, the order of the films and their augmentation.
        start: The weights of an earlier stage. By default, the pretrained encoder's.
        checkpoint: A file from which an interrupted run resumes.
    """
    torch.manual_seed(seed)
    network = CompactNetwork(design, design.pretrained and start is None)
    if start:
        training.restore(network, start)
    examples = Examples(films)

    def batch_loss(drawn: Example) -> Tensor:
        images, targets, weights, truth = map(training.to_tensor, drawn)
        maps, attributes = network(images)
        loss, achieved = map_loss(maps, targets, weights, truth[:, 0] == 0)
        return loss + 0.1 * _attribute_loss(attributes, truth, achieved, weights)

    return training.fit(
        network,
        batch_loss,
        len(examples),
        lambda: {"validation_iou": lung_iou(network, validation, design.side)},
        schedule,
        seed=seed,
        label="compact segmenter",
        checkpoint=checkpoint,
        draw=partial(_drawn, examples, design.side, schedule),
    )


def pseudo_label(
    films: TrainingSet, design: Compact, weights: bytes, structures: list[str]
) -> TrainingSet:
    """The films with the masks that they lack, as a trained network sees them: model-labelled.

    The network's view is the mean of two passes: as the film is, and mirrored at a larger size.
    `structures` names those that it has learned. Films with no mask at all are labelled only
    once it knows more than `visible`, and only if its passes agree.
    """
    network = training.restore(CompactNetwork(design), weights)
    unlearned = ~np.isin(outputs.STRUCTURES, structures)
    wanted = (films.table.kind == "frontal") & (films.weights.any(1) | (structures != ["visible"]))
    masks, counts = films.masks.copy(), films.weights.copy()
    for chunk in progress(_chunks(np.flatnonzero(wanted)), "labelling"):
        views, agreement = _averaged_passes(network, films.images[chunk], design.side)
        views[:, unlearned] = 0
        for film, seen, steady in zip(chunk, views, agreement > _STEADY, strict=True):
            if steady or films.weights[film].any():
                masks[film], counts[film] = completed(films.masks[film], seen)
    return replace(films, masks=masks, weights=counts)


def overlaps(network: CompactNetwork, films: TrainingSet, side: int) -> np.ndarray:
    """(film, structure): the IoU of one pass with each mask, and NaN where there is none."""
    found = np.full(films.weights.shape, np.nan)
    for chunk in _chunks(np.flatnonzero(films.weights.any(1))):
        masks = network.logits(films.images[chunk], side) > 0
        truth = training.to_tensor(films.masks[chunk]) > 0.5
        found[chunk] = training.soft_iou(masks.float(), truth.float()).cpu().numpy()
    return np.where(films.weights, found, np.nan)


def mean_overlaps(
    films: TrainingSet, design: Compact, weights: bytes, structures: list[str]
) -> pd.Series:
    """A trained network's mean IoU for each set and each of these structures that it has."""
    found = overlaps(training.restore(CompactNetwork(design), weights), films, design.side)
    table = pd.DataFrame(found, columns=pd.Index(outputs.STRUCTURES, name="structure"))
    return table[structures].groupby(films.table.dataset).mean().unstack().swaplevel().dropna()


def lung_iou(network: CompactNetwork, films: TrainingSet, side: int) -> float:
    """The mean IoU of one pass with each of the films' lung masks."""
    return float(np.nanmean(overlaps(network, films, side)[:, : outputs.HEART]))


def map_loss(
    maps: Tensor, targets: Tensor, weights: Tensor, frontal: Tensor
) -> tuple[Tensor, Tensor]:
    """The loss on a batch's maps, and the IoU that each (film, structure) achieved."""
    sure = (targets[:, : outputs.SIDE] * 255).round() != UNSURE
    found, truth = maps[:, : outputs.SIDE].sigmoid() * sure, targets[:, : outputs.SIDE] * sure
    # Bounded, so that a wrongly drawn region cannot outweigh the rest of the batch.
    pixels = -(truth * (found + _FLOOR).log() + (1 - truth) * (1 - found + _FLOOR).log())
    # Both terms are least where a border pixel's probability is its share of lung, which places
    # the outline between pixels.
    both, apart = (found * truth).sum((2, 3)) + 1, (found - truth).square().sum((2, 3))
    errors = 2 * pixels.mean((2, 3)) + apart / (apart + both) * frontal[:, None]
    outlines = (weights * errors).sum() / weights.sum().clamp(min=1)

    lungs = truth[:, : outputs.HEART].amax(1) * weights.amax(1)[:, None, None]
    sides = functional.binary_cross_entropy_with_logits(
        maps[:, outputs.SIDE], targets[:, outputs.SIDE], lungs
    )
    return outlines + 0.3 * sides, training.soft_iou((found > 0.5).float(), truth)


def _drawn(examples: Examples, side: int, schedule: Schedule, batch: training.Batch) -> Example:
    side, rng = schedule.side_at(side, batch.done), batch.rng
    return stacked(examples.draw(i, side, rng, rng.random() < schedule.mild) for i in batch.indices)


def _chunks(films: np.ndarray) -> list[np.ndarray]:
    return [films[start : start + _AT_ONCE] for start in range(0, len(films), _AT_ONCE)]


def _averaged_passes(
    network: CompactNetwork, images: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """8-bit maps of each film, and the IoU between its two passes."""
    plain, mirrored = network.logits(images, side), network.logits(images[..., ::-1], side + 32)
    mirrored = mirrored.flip(-1)
    seen = (1.5 * (plain + mirrored)).sigmoid()  # sharpened, as a drawn mask is
    agreement = training.soft_iou((plain[:, 0] > 0).float(), (mirrored[:, 0] > 0).float())
    return (255 * seen).round().byte().cpu().numpy(), agreement.cpu().numpy()


def _attribute_loss(attributes: Tensor, truth: Tensor, achieved: Tensor, weights: Tensor) -> Tensor:
    binary, choice = functional.binary_cross_entropy_with_logits, functional.cross_entropy
    kind, turns, inverted, mirrored, cut_off, montage = truth.T
    frontal, lungs = (kind == 0) * (1 - montage), slice(len(outputs.EXTENTS))
    drawn = (weights[:, lungs] == 1) * frontal[:, None]
    return (
        choice(attributes[:, outputs.KIND], kind.long())
        + (choice(attributes[:, outputs.TURNS], turns.long(), reduction="none") * frontal).mean()
        + binary(attributes[:, outputs.INVERTED], inverted, frontal)
        + 0.5 * binary(attributes[:, outputs.MIRRORED], mirrored, frontal)
        + binary(attributes[:, outputs.CUT_OFF], cut_off, frontal)
        + binary(attributes[:, outputs.MONTAGE], montage)
        + binary(attributes[:, outputs.OWN_IOU], achieved[:, lungs], drawn)
    )
