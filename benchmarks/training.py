"""Training, against the loop that one would write first: float32, Adam and a DataLoader."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader

from benchmarks.timing import Row
from lunglab.datasets.catalogue import Catalogue
from lunglab.metrics import iou, mean
from lunglab.schedule import Schedule
from lunglab.study.settings.loading import Study
from lunglab.training import has_fast_bfloat16
from lunglab.xray import augment
from lunglab.xray.films import paper_films
from lunglab.xray.paper import networks
from lunglab.xray.paper.options import Candidate
from lunglab.xray.paper.segmenters import train_segmenter

Pairs = tuple[np.ndarray, np.ndarray]
EPOCHS = 2  # the plain loop gets twice as many


def loops(data: Path, _: Path) -> Iterator[Row]:
    settings = Study.load("cpu").settings
    films = paper_films(Catalogue(data).find("shenzhen"), [], 0.3, settings.films.side)
    parts = [films[films.table.role == role] for role in ("train", "validation")]
    train, validation = ((part.images, part.masks) for part in parts)
    schedule = settings.segmenters.schedule.model_copy(update={"epochs": EPOCHS})
    for name in "unet4", "deeplab_resnet18":
        candidate = settings.segmenters.candidates[name].model_copy(update={"epochs": None})
        networks.build(candidate, fresh=True)  # so that neither side pays for imports
        start = time.perf_counter()
        ours = train_segmenter(train, validation, candidate, schedule, 1).curve.validation_iou
        middle = time.perf_counter()
        theirs = plain_loop(train, validation, candidate, schedule)
        our_time, their_time = middle - start, time.perf_counter() - middle
        yield (
            f"Training `{name}`, {'bfloat16' if has_fast_bfloat16() else 'float32'}",
            f"{our_time:.0f} s to IoU {ours.iloc[-1]:.3f}",
            f"a plain loop: {their_time:.0f} s to IoU {theirs:.3f}",
            f"{their_time / our_time:.1f}x faster, to a "
            f"{'higher' if ours.iloc[-1] > theirs else 'lower'} IoU",
        )


def plain_loop(train: Pairs, validation: Pairs, candidate: Candidate, schedule: Schedule) -> float:
    """The same network, films, batch, augmentation and shape of learning rate."""
    torch.manual_seed(1)
    network, rng = networks.build(candidate, fresh=True), np.random.default_rng(1)

    def collate(pairs: list[Pairs]) -> torch.Tensor:
        if not candidate.depth:
            pairs = [augment.varied(image, mask, rng) for image, mask in pairs]
        return torch.tensor(np.array(pairs)) / 255

    examples = list(zip(*train, strict=True))
    loader = DataLoader(examples, candidate.batch or schedule.batch, True, collate_fn=collate)
    optimiser = torch.optim.Adam(network.parameters())
    rates = torch.optim.lr_scheduler.OneCycleLR(
        optimiser,
        1e-3,  # Adam's default
        2 * EPOCHS * len(loader),
        pct_start=0.05,
        cycle_momentum=False,
    )
    for _ in range(2 * EPOCHS):
        network.train()
        for batch in loader:
            logits = network(batch[:, :1])
            torch.nn.functional.binary_cross_entropy_with_logits(logits, batch[:, 1:]).backward()
            optimiser.step()
            optimiser.zero_grad()
            rates.step()
        network.eval()
        with torch.no_grad():
            found = [network(x[:, None] / 255)[:, 0] > 0 for x in DataLoader(validation[0], 8)]
    return mean(list(map(iou, torch.cat(found).numpy(), validation[1] > 127)))
