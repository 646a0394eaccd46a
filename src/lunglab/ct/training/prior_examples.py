"""Training examples for the outliner: clicks on lesions, real and drawn, and on all else."""

import cv2
import numpy as np
from numpy.random import Generator

from lunglab.ct.anatomy import LUNG_LIMIT
from lunglab.ct.training import augment
from lunglab.ct.training.cases import IGNORE, LESION, LUNG, Marked
from lunglab.ct.window import MIDDLE, SIDE, levels, prior_input, resampled
from lunglab.images.masks import depth, grow

_ROWS, _COLUMNS = np.indices((SIDE, SIDE), np.float32) - SIDE // 2
_NEAR = [(0, 0), (-2, 0), (2, 0), (0, -2), (0, 2)]
_KINDS = {"outlined": 0.56, "drawn": 0.08, "marked": 0.1, "elsewhere": 0.26}
Example = tuple[np.ndarray, np.ndarray, np.ndarray]  # as `prior_loss` takes them


class PriorExamples:
    """Call it for a batch of examples, each an input, its mask and its labels."""

    def __init__(self, cases: Marked) -> None:
        self.cases, table = cases, cases.table
        self.areas = [(labels == LESION).sum((1, 2)) for labels in cases.labels]
        self.contiguous, self.pixel_mm = table.slice_mm.notna().values, table.pixel_mm.values
        has_lesion = np.array([areas.any() for areas in self.areas])
        shares = table.groupby("dataset").patient.transform("nunique").clip(upper=30) ** 0.6
        self.odds = {
            "outlined": cases.odds(table.outlined & has_lesion, shares),
            "drawn": cases.odds(table.whole),
            "marked": cases.odds(~table.outlined & has_lesion),
            "elsewhere": cases.odds(table.pixel_mm > 0, shares * np.where(table.outlined, 1, 3)),
        }
        kinds = np.array([share * self.odds[kind].any() for kind, share in _KINDS.items()])
        self.kinds = kinds / kinds.sum()

    def __call__(self, rng: Generator, count: int) -> list[Example]:
        return [self._example(rng) for _ in range(count)]

    def _example(self, rng: Generator) -> Example:
        kind = list(_KINDS)[rng.choice(len(_KINDS), p=self.kinds)]
        index = rng.choice(len(self.areas), p=self.odds[kind])
        volume, labels = self.cases.volumes[index], self.cases.labels[index]
        follows = len(volume) > 1 and rng.random() < (0.4 if self.contiguous[index] else 0.15)
        number = int(rng.integers(len(volume)))
        if kind == "drawn" and augment.has_room(labels[number], self.pixel_mm[index]):
            run = np.clip(number + np.arange(3), 0, len(volume) - 1)
            numbers = run[: 3 if self.contiguous[index] else 1].tolist()
            planes, labels = volume[numbers].astype(np.float32), labels[numbers]
            labels[labels == LESION] = IGNORE
            heights = np.cumsum([0, rng.uniform(0, 1), rng.uniform(-0.15, 0.3)])[: len(planes)]
            radius = rng.uniform(6, 45) / self.pixel_mm[index]
            augment.draw_mass(planes, labels, radius, heights, rng)
            if (labels[:2] == LESION).sum((1, 2)).min() > 20:
                return _on_lesion(planes, labels == LESION, True, rng)
        if kind in ("drawn", "elsewhere"):
            return _elsewhere(volume[number], self.cases.labels[index][number], rng)
        areas = self.areas[index]
        # In a volume, people click where a lesion is at its largest.
        odds = (areas / areas.max()) ** (4 if self.contiguous[index] else 0.3)
        start = int(rng.choice(len(areas), p=odds / odds.sum()))
        numbers = _run_of_slices(areas, start, rng) if follows else [start]
        return _on_lesion(volume[numbers], labels[numbers] == LESION, kind == "outlined", rng)


def _on_lesion(planes: np.ndarray, masks: np.ndarray, outlined: bool, rng: Generator) -> Example:
    """From one slice, a click; from three, the last with the one before it as its prompt."""
    follows = len(planes) > 1
    centre, across = _click(masks[-2 if follows else 0], rng), np.sqrt(masks.sum((1, 2)).max())
    zoom = np.clip(np.exp(rng.normal(0.1, 0.4)), 3.5 / across, rng.uniform(18, 52) / across)
    patches, targets = _viewed([planes, masks], centre, zoom, across < 44, rng, across)
    if outlined and not follows and rng.random() < 0.04:
        patches, targets = _made_up(rng)
    lung, lesion, densest = levels(patches[0])
    scale = (densest - lung) or 1
    if outlined:
        crowded = _crowded((patches - lung) / scale, targets, (lesion - lung) / scale, rng)
        patches = lung + scale * crowded
    patches, neighbour = _restyled(patches, rng), None
    if follows:
        outline = targets[-2] > rng.uniform(0.2, 0.8)
        changed = grow(outline, int(rng.choice([-1, 0, 0, 0, 0, 1])))
        neighbour = patches[-2], changed if changed.any() else outline
    labels = np.array([outlined, not follows, True])
    return prior_input(patches[-1], levels(patches[0]), neighbour), targets[-1:], labels


def _elsewhere(plane: np.ndarray, labels: np.ndarray, rng: Generator) -> Example:
    """A click on no lesion. A vessel is not taught any mask: in review it is still outlined."""
    kind = rng.choice(["vessel", "body", "any"], p=[0.6, 0.3, 0.1])
    centre = other_point(plane, labels, kind, rng)
    zoom = np.exp(rng.normal(0.15, 0.35)) if rng.random() < 0.7 else rng.uniform(0.22, 0.7)
    patches, lesion = _viewed([plane[None], labels[None] >= IGNORE], centre, zoom, zoom > 0.7, rng)
    clear = not lesion[0][MIDDLE].any()
    flat = clear and np.ptp(patches[0][MIDDLE]) < 150
    patch = _restyled(patches, rng)[0]
    return prior_input(patch, levels(patch)), 0 * lesion, np.array([flat, clear, False])


def other_point(plane: np.ndarray, labels: np.ndarray, kind: str, rng: Generator) -> np.ndarray:
    """A point on a `vessel` (the stoutest of a few), elsewhere in the `body`, or on `any`thing."""
    if kind != "vessel":
        return augment.random_pixel((labels == 0) & (plane > LUNG_LIMIT) & (kind == "body"), rng)
    bright = np.flatnonzero((labels == LUNG) & (plane > -600))
    if not len(bright):
        return augment.random_pixel(labels == LUNG, rng)
    rows, columns = np.divmod(rng.choice(bright, rng.choice([1, 4, 16])), plane.shape[1])
    around = [plane.take((rows + a) * plane.shape[1] + columns + b, mode="clip") for a, b in _NEAR]
    best = np.minimum(around, 50).sum(0).argmax()
    return np.array([rows[best], columns[best]])


def _run_of_slices(areas: np.ndarray, start: int, rng: Generator) -> list[int]:
    """The clicked slice, a slice of the lesion, and the one next to that, often past its end."""
    before = int(rng.choice(np.flatnonzero(areas)))
    step = int(rng.choice([-2, -1, -1, -1, 1, 1, 1, 2]))
    after = before + step if 0 <= before + step < len(areas) else before - step
    return [start, before, int(np.clip(after, 0, len(areas) - 1))]


def _click(mask: np.ndarray, rng: Generator) -> np.ndarray:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    inward = depth(mask[top : top + height, left : left + width]).ravel().astype(float)
    odds = (inward / inward.max()) ** rng.choice([0.5, 4, 30, 30])
    return np.add(divmod(rng.choice(len(odds), p=odds / odds.sum()), width), (top, left))


def _viewed(
    stacks: list, centre: np.ndarray, zoom: float, may_keep: bool, rng: Generator, across: float = 0
) -> list[np.ndarray]:
    keep = may_keep and rng.random() < 0.35  # the pixels, as they were outlined
    axes = augment.quarter_turn(rng) if keep else augment.random_axes(rng, 1 / zoom, 0.1)
    # Crops are cut close to their lesion. Cutting all cases at random keeps the distance to the
    # edge from telling a lesion's size, or that there is one.
    if rng.random() < 0.35:
        margins = rng.integers(10, 40, (2, 2)) / (1 if keep else min(zoom, 1))
        before, after = np.maximum(margins, across)
        start, stop = np.maximum(centre - before, 0).astype(int), (centre + after).astype(int)
        stacks, centre = [stack[:, *map(slice, start, stop)] for stack in stacks], centre - start
    return [np.stack([resampled(plane, centre, axes, SIDE) for plane in stack]) for stack in stacks]


def _made_up(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A plain ellipse, so that the prior does not depend on the texture of real lung."""
    radii = np.exp(rng.uniform(1, 3.2)) * np.exp(rng.normal(0, 0.15, 2))
    dy, dx = rng.uniform(-0.4, 0.4, 2) * radii
    mask = (np.hypot((_ROWS - dy) / radii[0], (_COLUMNS - dx) / radii[1]) < 1).astype(np.float32)
    return 900 * cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.1, 1.2))[None] - 850, mask[None]


def _crowded(patches: np.ndarray, targets: np.ndarray, shade: float, rng: Generator) -> np.ndarray:
    """Add a chest wall or vessels that touch the lesion: the places where outlines leak."""
    lesion, extra = targets.max(0) > 0.5, np.zeros((SIDE, SIDE), np.float32)
    if not lesion.any():
        return patches
    if rng.random() < 0.25:
        angle = rng.uniform(0, 2 * np.pi)
        along = np.cos(angle) * _ROWS + np.sin(angle) * _COLUMNS
        across = np.cos(angle) * _COLUMNS - np.sin(angle) * _ROWS
        height = along + rng.uniform(-0.006, 0.015) * across**2
        wall = height > np.quantile(height[lesion], rng.uniform(0.7, 1))
        extra[wall] = rng.uniform(0.95, 1.2) * max(shade, 0.6)
        targets *= ~wall
    for _ in range(rng.poisson(0.5)):
        start = rng.choice(np.argwhere(lesion))[::-1]
        end = (start + rng.normal(0, 25, 2)).astype(int)
        girth = max(1, int(rng.uniform(0, 0.35) * lesion.sum() ** 0.5))
        cv2.line(extra, start.tolist(), end.tolist(), (rng.uniform(0.4, 1) * shade,), girth)
    soft = cv2.GaussianBlur(extra, (0, 0), rng.uniform(0.5, 1.1))
    return np.maximum(patches, soft - 0.3 * (soft < 0.02))


def _restyled(patches: np.ndarray, rng: Generator) -> np.ndarray:
    """Another scanner, and sometimes a picture's window, in which the densest tissue is white."""
    if rng.random() < 0.25:
        patches = np.minimum(patches, max(patches[0][MIDDLE].max(), -200) + rng.uniform(-150, 300))
    return augment.rescanned(patches, rng)
