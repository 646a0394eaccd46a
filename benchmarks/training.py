"""Training, against the loop that one would write first: float32, Adam and a DataLoader."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.timing import Row, seconds
from lunglab.ct.paper.winograd import Winograd
from lunglab.datasets.catalogue import Catalogue
from lunglab.metrics import iou, mean
from lunglab.study.settings.loading import Study
from lunglab.training import has_fast_bfloat16
from lunglab.xray.films import paper_films
from lunglab.xray.paper import networks
from lunglab.xray.paper.options import Candidate
from lunglab.xray.paper.segmenters import train_segmenter

Pairs = tuple[np.ndarray, np.ndarray]
EPOCHS, MOST_EPOCHS = 3, 15  # ours, and the most that the plain loop gets to draw level


def loops(data: Path, _: Path) -> Iterator[Row]:
    settings = Study.load("cpu").settings
    films = paper_films(Catalogue(data).find("shenzhen"), [], 0.3, settings.films.side)
    parts = [films[films.table.role == role] for role in ("train", "validation")]
    train, validation = ((part.images, part.masks) for part in parts)
    schedule = settings.segmenters.schedule.model_copy(update={"epochs": EPOCHS})
    for name in "unet4", "deeplab_resnet18":
        candidate = settings.segmenters.candidates[name]
        # So that neither side pays for imports.
        torch.optim.Adam(networks.build(candidate, fresh=True).parameters())
        start = time.process_time()
        ours = train_segmenter(train, validation, candidate, schedule, 1).curve.validation_iou.max()
        middle = time.process_time()
        theirs = plain_loop(train, validation, candidate, schedule.batch, ours)
        our_time, their_time = middle - start, time.process_time() - middle
        yield (
            f"Training `{name}`, {'bfloat16' if has_fast_bfloat16() else 'float32'}",
            f"{our_time:.0f} CPU s to IoU {ours:.3f}",
            f"a plain loop: {their_time:.0f} CPU s to IoU {theirs:.3f}",
            f"{'over ' if theirs < ours else ''}{their_time / our_time:.1f}x faster",
        )


def plain_loop(
    train: Pairs, validation: Pairs, candidate: Candidate, batch: int, level: float
) -> float:
    """Train the same network on the same films until it reaches this IoU. Returns its best."""
    torch.manual_seed(1)
    network, best = networks.build(candidate, fresh=True), 0.0
    loader = DataLoader(
        TensorDataset(*(torch.tensor(a[:, None]) / 255 for a in train)), batch, True
    )
    optimiser = torch.optim.Adam(network.parameters())
    for _ in range(MOST_EPOCHS):
        network.train()
        for images, masks in loader:
            torch.nn.functional.binary_cross_entropy_with_logits(network(images), masks).backward()
            optimiser.step()
            optimiser.zero_grad()
        network.eval()
        with torch.no_grad():
            found = [network(x[:, None] / 255)[:, 0] > 0 for x in DataLoader(validation[0], batch)]
        best = max(best, mean(list(map(iou, torch.cat(found).numpy(), validation[1] > 127))))
        if best >= level:
            break
    return best


def winograd(*_: Path) -> Iterator[Row]:
    """A forward and backward pass through one convolution of VGG16's fourth block."""
    layer = Winograd(512, 512).to(memory_format=torch.channels_last)
    for side, batch in (64, 32), (224, 16):  # the `cpu` and `paper` presets
        planes = torch.randn(batch, side // 8, side // 8, 512, requires_grad=True).movedim(3, 1)
        ours, theirs = (
            seconds(lambda way=way, planes=planes: way(planes).square().sum().backward())
            for way in (layer.by_tiles, super(Winograd, layer).forward)
        )
        yield (
            f"A wide convolution of VGG16 at {side} pixels",
            f"{1000 * ours:.0f} ms",
            f"torch's own: {1000 * theirs:.0f} ms",
            f"{theirs / ours:.1f}x faster",
        )
