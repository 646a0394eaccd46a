"""A few cases of any set, as pictures with whatever is marked on them."""

from collections.abc import Iterable

import numpy as np

from lunglab.ct.slices import windowed
from lunglab.datasets.dataset import Dataset
from lunglab.report.names import plain
from lunglab.report.pictures import Picture, Tile, outlined


def sample_tiles(datasets: Iterable[Dataset | None], count: int = 5) -> list[Tile]:
    """About `count` tiles in all, evenly spaced through each set. A set that is None is skipped."""
    present = [dataset for dataset in datasets if dataset]
    tiles: list[Tile] = []
    for dataset in present:
        places = np.linspace(0, len(dataset) - 1, -(-count // len(present)))
        for index in np.unique(places.astype(int)).tolist():
            words = plain(dataset.name), dataset.column("label")[index]
            tiles.append((_picture(dataset, index), ", ".join(filter(None, words))))
    return tiles


def _picture(dataset: Dataset, index: int) -> Picture:
    scan, mask = dataset.scan(index), dataset.mask(index)
    pixels = scan.pixels
    if pixels.ndim == 3:
        number = len(pixels) // 2 if mask is None else mask.sum((1, 2)).argmax()
        return outlined(windowed(pixels[number]), reference=None if mask is None else mask[number])
    outlines = {"heart": heart} if (heart := dataset.mask(index, "heart")) is not None else {}
    rows, columns = np.ogrid[: len(pixels), : pixels.shape[1]]
    for mark in dataset.findings[dataset.findings.id == dataset.cases.id[index]].itertuples():
        radius = (mark.diameter_mm / 2 + 4) / (scan.spacing or (1,))[0]
        ring = np.hypot(rows - mark.y, columns - mark.x) <= radius
        outlines[mark.kind] = outlines.get(mark.kind, False) | ring
    return outlined(windowed(pixels), reference=mask, outlines=outlines)
