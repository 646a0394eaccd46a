"""Training examples for the lesion prior: real lesions, moved, restyled and put against walls."""

import cv2
import numpy as np
from numpy.random import Generator

from lunglab.ct.window import MIDDLE, SIDE, levels, prior_input
from lunglab.images.masks import depth, grow

_ROWS, _COLUMNS = np.indices((SIDE, SIDE), np.float32) - SIDE // 2


def example(volume: np.ndarray, masks: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """An input for the prior and its target, prompted by a click or by the next slice."""
    areas = masks.sum((1, 2))
    odds = (areas / areas.max()) ** 4  # people click where a lesion is at its largest
    start = int(rng.choice(len(areas), p=odds / odds.sum()))
    follows = len(volume) > 1 and rng.random() < 0.45
    numbers = _run_of_slices(areas, start, rng) if follows else [start]
    centre = _click(masks[numbers[-2] if follows else start], rng)
    if len(volume) == 1 and rng.random() < 0.08:
        centre = _featureless(volume[0], masks[0], rng) or centre
    patches, targets = _resampled(volume[numbers], masks[numbers], centre, rng)
    if not masks[numbers[-2] if follows else start][centre]:
        targets[:] = 0
    elif not follows and rng.random() < 0.06:
        patches, targets = _made_up(rng)

    lung, lesion, densest = levels(patches[0])
    patches = (patches - lung) / ((densest - lung) or 1)
    if targets[0].any():
        patches = _crowded(patches, targets, (lesion - lung) / ((densest - lung) or 1), rng)
    patches = _restyled(patches, rng)
    neighbour = None
    if follows:
        outline = targets[-2] > rng.uniform(0.2, 0.8)
        neighbour = (
            patches[-2],
            grow(outline, int(rng.choice([-1, 0, 0, 0, 0, 1])))
            | (outline & (depth(outline) >= depth(outline).max())),
        )
    return prior_input(patches[-1], levels(patches[0]), neighbour), targets[-1:]


def _run_of_slices(areas: np.ndarray, start: int, rng: Generator) -> list[int]:
    """The clicked slice, a slice of the lesion, and the one next to that, often past its end."""
    before = int(rng.choice(np.flatnonzero(areas)))
    step = int(rng.choice([-2, -1, -1, -1, 1, 1, 1, 2]))
    after = before + step if 0 <= before + step < len(areas) else before - step
    return [start, before, int(np.clip(after, 0, len(areas) - 1))]


def _click(mask: np.ndarray, rng: Generator) -> tuple[int, int]:
    rows, columns = mask.nonzero()
    box = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    inward = depth(mask[box])[mask[box]].astype(float)
    odds = (inward / inward.max()) ** rng.choice([1, 4, 30, 30])
    chosen = rng.choice(len(rows), p=odds / odds.sum())
    return rows[chosen], columns[chosen]


def _featureless(plane: np.ndarray, mask: np.ndarray, rng: Generator) -> tuple[int, int] | None:
    """A point in plain lung, air or wall, well away from the lesion."""
    for _ in range(8):
        row, column = rng.integers(plane.shape)
        near = np.s_[max(row - 4, 0) : row + 5, max(column - 4, 0) : column + 5]
        if not mask[near].any() and np.ptp(plane[near]) < 0.12 * np.ptp(plane):
            return row, column
    return None


def _resampled(
    planes: np.ndarray, masks: np.ndarray, centre: tuple[int, int], rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    if rng.random() < 0.4:  # quarter turns keep the pixels as they were drawn
        angle, zoom, skew = int(rng.integers(4)) * np.pi / 2, 1.0, np.zeros((2, 2))
    else:
        across = np.sqrt(masks.sum((1, 2)).max())
        zoom = min(np.exp(rng.normal(0.1, 0.4)), rng.uniform(40, 60) / across)
        angle, zoom, skew = (
            rng.uniform(0, 2 * np.pi),
            max(zoom, 3.5 / across),
            rng.normal(0, 0.1, (2, 2)),
        )
    cos, sin = np.cos(angle), np.sin(angle)
    turn = (np.array([[cos, -sin], [sin, cos]]) + skew) * [rng.choice([-1, 1]), 1] / zoom
    matrix = np.column_stack([turn, centre[::-1] - turn @ [SIDE // 2, SIDE // 2]])
    # Crops are cut close to their lesion. Cutting all of them at random keeps the distance to
    # the edge from telling the lesion's size.
    if rng.random() < 0.4:
        top, left = np.maximum(np.subtract(centre, rng.integers(8, 40, 2)), 0)
        bottom, right = np.add(centre, rng.integers(8, 40, 2))
        planes, masks = planes[:, top:bottom, left:right], masks[:, top:bottom, left:right]
        matrix[:, 2] -= left, top

    def warped(stack: np.ndarray) -> np.ndarray:
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        return np.stack(
            [
                cv2.warpAffine(p, matrix, (SIDE, SIDE), None, flags, border)
                for p in stack.astype("f4")
            ]
        )

    return warped(planes), warped(masks)


def _made_up(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A plain ellipse, so that the prior does not depend on the texture of real lung."""
    radii = np.exp(rng.uniform(1, 3.2)) * np.exp(rng.normal(0, 0.15, 2))
    dy, dx = rng.uniform(-0.4, 0.4, 2) * radii
    mask = (np.hypot((_ROWS - dy) / radii[0], (_COLUMNS - dx) / radii[1]) < 1).astype(np.float32)
    return cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.1, 1.2))[None], mask[None]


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
        end, girth = (
            start + rng.normal(0, 25, 2),
            max(1, int(rng.uniform(0, 0.35) * lesion.sum() ** 0.5)),
        )
        cv2.line(
            extra, start.tolist(), end.astype(int).tolist(), (rng.uniform(0.4, 1) * shade,), girth
        )
    soft = cv2.GaussianBlur(extra, (0, 0), rng.uniform(0.5, 1.1))
    return np.maximum(patches, soft - 0.3 * (soft < 0.02))


def _restyled(patches: np.ndarray, rng: Generator) -> np.ndarray:
    """Another window, reconstruction kernel and dose."""
    if rng.random() < 0.25:
        patches = np.minimum(patches, max(patches[0][MIDDLE].max(), 0.5) * rng.uniform(0.8, 1.3))
    if rng.random() < 0.3:
        blurred = np.stack([cv2.GaussianBlur(patch, (0, 0), 1) for patch in patches])
        patches = patches + rng.uniform(-0.7, 0.7) * (patches - blurred)
    if rng.random() < 0.4:
        patches = patches + rng.exponential(0.025) * rng.standard_normal(patches.shape, np.float32)
    return patches.astype(np.float32)
