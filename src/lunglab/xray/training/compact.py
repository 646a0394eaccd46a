"""Our segmenter: one small network for both mask conventions and for what the picture is."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from lunglab import training
from lunglab.images.geometry import resize
from lunglab.images.grey import to_bytes
from lunglab.metrics import iou, mean
from lunglab.schedule import Schedule, Trained
from lunglab.xray import augment
from lunglab.xray.inference import outputs
from lunglab.xray.training.options import Compact
from lunglab.xray.training.pseudo_labels import UNSURE, picture_right, visible_label

# How often a training film gives way to a picture that should be refused.
_NON_FRONTAL = {"lateral": 0.05, "ct": 0.025, "other": 0.005}
_MADE_UP_NON_FRONTAL = 0.04
_FLOOR = 0.002


class CompactNetwork(nn.Module):
    prefers_float32 = True  # depthwise convolutions are slower in bfloat16

    def __init__(self, design: Compact, pretrained: bool = False) -> None:
        super().__init__()
        self.encoder = training.timm_network(
            design.encoder, pretrained, features_only=True, in_chans=1, out_indices=(1, 2, 3, 4)
        )
        *skips, deepest = self.encoder.feature_info.channels()
        widths = [4 * design.width, 3 * design.width, 3 * design.width // 2, design.width]
        self.squeeze = training.convolution(deepest, widths[0], size=1)
        self.decoder = nn.ModuleList(
            training.convolution(above + skip, width)
            for above, skip, width in zip(widths, skips[::-1], widths[1:], strict=False)
        )
        self.maps = nn.Sequential(
            training.convolution(design.width, design.width),
            nn.Conv2d(design.width, 3 * 4, 1),
            nn.PixelShuffle(2),
        )
        self.attributes = nn.Sequential(
            nn.Linear(deepest, 128), nn.ReLU(), nn.Linear(128, outputs.ATTRIBUTES)
        )

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        *skips, deepest = self.encoder((image - 0.5) * 4)
        features = self.squeeze(deepest)
        for block, skip in zip(self.decoder, skips[::-1], strict=True):
            features = functional.interpolate(features, scale_factor=2)
            features = block(torch.cat([features, skip], 1))
        return self.maps(features), self.attributes(deepest.mean((2, 3)))


def train_compact(
    images: np.ndarray,
    masks: np.ndarray,
    non_frontals: dict[str, np.ndarray],
    validation: tuple[np.ndarray, np.ndarray],
    design: Compact,
    schedule: Schedule,
    seed: int,
    start: bytes | None = None,
    checkpoint: Path | None = None,
) -> Trained:
    """Train on `masks` (film, extent, row, column); an all-zero mask counts as not known.

    The last weights are kept, so the validation films only draw the learning curve.
    """
    torch.manual_seed(seed)
    network = CompactNetwork(design, design.pretrained and start is None)
    if start:
        training.restore(network, start)
    sides = np.stack([picture_right(pair.max(0) > 127) for pair in masks])

    def batch_loss(batch: training.Batch) -> Tensor:
        side = schedule.side_at(design.side, batch.done)
        drawn = [
            _example(np.dstack([images[i], *masks[i], sides[i]]), non_frontals, side, batch.rng)
            for i in batch.indices
        ]
        inputs, *targets = (training.to_tensor(np.stack(x)) for x in zip(*drawn, strict=True))
        return _loss(*network(inputs), *targets)

    def validate() -> dict[str, float]:
        found = _first_pass(network, validation[0], design.side) > 127
        pairs = zip(np.concatenate(found), np.concatenate(validation[1]) > 127, strict=True)
        return {"validation_iou": mean([iou(mask, truth) for mask, truth in pairs if truth.any()])}

    return training.fit(
        network,
        batch_loss,
        len(images),
        validate,
        schedule,
        seed=seed,
        label="compact segmenter",
        checkpoint=checkpoint,
    )


def pseudo_label(
    images: np.ndarray, masks: np.ndarray, design: Compact, weights: bytes
) -> np.ndarray:
    """The masks with their `visible` ones mended by a first network, so model-labelled."""
    found = _first_pass(training.restore(CompactNetwork(design), weights), images, design.side)
    visible = list(map(visible_label, masks[:, 0], masks[:, 1], found[:, 0]))
    return np.stack([np.array(visible), masks[:, 1]], 1)


def export_compact(design: Compact, weights: bytes, extents: list[str]) -> bytes:
    """As ONNX, marked with the extents that it was taught."""
    network = training.restore(CompactNetwork(design), weights)
    blank = np.zeros((1, 1, design.side, design.side), np.float32)
    return training.export(network, blank, extents=" ".join(extents))


def examples(
    image: np.ndarray, masks: np.ndarray, side: int, count: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Augmented copies of a film with their visible masks, to look at."""
    planes, rng = np.dstack([image, *masks, np.zeros_like(image)]), np.random.default_rng(0)
    drawn = (_example(planes, {}, side, rng) for _ in range(count))
    return [
        (image[0], np.rot90(maps[0] > 127, int(attributes[1])))
        for image, maps, _, attributes in drawn
    ]


def _example(
    planes: np.ndarray, non_frontals: dict[str, np.ndarray], side: int, rng: Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """From stacked image, visible, whole and side: an input, and the targets of `_loss`."""
    known = np.array([planes[..., 1].any(), planes[..., 2].any()], np.float32)
    kind, non_frontal = _non_frontal(planes, non_frontals, rng)
    if non_frontal is not None:
        planes, known = (
            np.dstack([non_frontal, np.zeros_like(planes[..., 1:])]),
            np.ones_like(known),
        )
    zoom = rng.uniform(0.85, 1.2) if rng.random() < 0.8 else rng.uniform(0.5, 0.85)
    tilt = 10 if rng.random() < 0.9 else 40
    planes, inside = augment.warp(planes, side, rng, zoom=zoom, tilt=tilt, bend=rng.random() * 0.02)
    image = augment.vary_appearance(planes[..., 0].copy(), planes[..., 1:3].max(2), inside, rng)
    maps = resize(planes, (side // 2, side // 2))[..., 1:].transpose(2, 0, 1)

    mirrored, inverted = rng.random() < 0.3, rng.random() < 0.07
    turns = int(rng.integers(1, 4)) if rng.random() < 0.07 else 0
    if mirrored:
        image, maps = image[:, ::-1], maps[..., ::-1]
        maps[outputs.SIDE] = 255 - maps[outputs.SIDE]
    image = np.rot90(1 - image if inverted else image, turns)
    attributes = np.array([outputs.KINDS.index(kind), turns, inverted, mirrored], np.float32)
    # A turned film is only recognised here; the cascade turns it back before segmenting it.
    return image[None], maps, known * (turns == 0), attributes


def _non_frontal(
    planes: np.ndarray, non_frontals: dict[str, np.ndarray], rng: Generator
) -> tuple[str, np.ndarray | None]:
    for kind, pictures in non_frontals.items():
        if rng.random() < _NON_FRONTAL[kind]:
            return kind, pictures[rng.integers(len(pictures))]
    if rng.random() < _MADE_UP_NON_FRONTAL:
        return "other", augment.no_chest(planes[..., 0], planes[..., 1:3].max(2), rng)
    return "frontal", None


def _loss(
    maps: Tensor, attributes: Tensor, targets: Tensor, known: Tensor, truth: Tensor
) -> Tensor:
    binary = functional.binary_cross_entropy_with_logits
    sure = (targets[:, :2] * 255).round() != UNSURE
    chance, lungs = maps[:, :2].sigmoid() * sure, targets[:, :2] * sure
    # Bounded, so that a wrongly drawn region cannot outweigh the rest of the batch.
    pixels = -(lungs * (chance + _FLOOR).log() + (1 - lungs) * (1 - chance + _FLOOR).log())
    # Both terms are least where a border pixel's chance is its share of lung, which places the
    # outline between pixels.
    both, apart = (chance * lungs).sum((2, 3)) + 1, (chance - lungs).square().sum((2, 3))
    frontal = truth[:, 0] == 0
    weight = known * (0.2 + 0.8 * frontal[:, None])
    errors = 2 * pixels.mean((2, 3)) + apart / (apart + both) * frontal[:, None]
    segmentation = (weight * errors).sum()

    within = lungs.amax(1) * known.amax(1)[:, None, None]
    side = binary(maps[:, outputs.SIDE], targets[:, outputs.SIDE], within)
    achieved = training.soft_iou((chance > 0.5).float(), lungs)
    guess = binary(attributes[:, outputs.OWN_IOU], achieved, known * frontal[:, None])
    pose = (
        functional.cross_entropy(attributes[:, outputs.TURNS], truth[:, 1].long(), reduction="none")
        + binary(attributes[:, outputs.INVERTED], truth[:, 2], reduction="none")
        + 0.3 * binary(attributes[:, outputs.MIRRORED], truth[:, 3], reduction="none")
    )
    kind = functional.cross_entropy(attributes[:, outputs.KIND], truth[:, 0].long())
    about = kind + (pose * frontal).mean() + guess
    return segmentation / weight.sum().clamp(min=1) + 0.3 * side + 0.1 * about


def _first_pass(network: CompactNetwork, images: np.ndarray, side: int) -> np.ndarray:
    """8-bit probabilities (film, extent, row, column) at the size of `images`."""
    batches = np.array_split(images, -(-len(images) // 16))
    found = []
    with torch.no_grad():
        for batch in batches:
            inputs = training.to_tensor(np.stack([resize(x, (side, side)) for x in batch])[:, None])
            maps = functional.interpolate(
                network(inputs)[0][:, :2], batch.shape[1:], mode="bilinear"
            )
            found.append(to_bytes(maps.sigmoid().cpu().numpy()))
    return np.concatenate(found)
