"""The fuzzy level set of Li, Chui, Chang and Ong (2011). The surface is positive inside."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from lunglab.images.masks import edge

EPSILON = 1.5  # half the width of the smoothed Dirac function
_LONGEST_STEP = 10


@dataclass(frozen=True)
class Forces:
    """The time step, and the weights of the terms. The balloon's weight is 1."""

    step: float  # tau
    regularity: float  # mu: keeps the surface's slope near 1; step * regularity must be < 0.25
    length: float  # lambda: shortens the contour and draws it to edges

    @classmethod
    def from_region(cls, region: np.ndarray, rule: str) -> Self:
        """Set by the region's area over its boundary: as in Li's "paper", or in their "code"."""
        ratio = region.sum() / (edge(region).sum() or 1)
        step, length = (ratio, 0.1 * ratio) if rule == "paper" else (0.2 * ratio, ratio)
        step = float(np.clip(step, 0.2, _LONGEST_STEP))
        return cls(step, 0.2 / step, float(length))


def initial_surface(region: np.ndarray) -> np.ndarray:
    """phi at the start: +3 inside a mask (row, column), and -3 outside."""
    return (4 * EPSILON * (region - 0.5)).astype(np.float32)


def edge_indicator(image: np.ndarray) -> np.ndarray:
    """Near 0 on edges and 1 elsewhere, for an image on a scale of 0..255."""
    dy, dx = _gradient(cv2.GaussianBlur(image.astype(np.float32), (5, 5), 2))
    return 1 / (1 + dy**2 + dx**2)


def speeds(
    surface: np.ndarray, membership: np.ndarray, edges: np.ndarray, forces: Forces
) -> dict[str, np.ndarray]:
    """The three terms of the surface's speed: `regularity`, `length` and `balloon`.

    The balloon is 2R - 1, which moves the contour toward a membership R of one half. The
    authors' code has 1 - 2R, which with this sign of surface drives it away.

    Args:
        surface: phi (row, column), float32. Where a term is positive, the contour moves out.
        membership: R, each pixel's membership of the lesion's cluster, from 0 to 1.
        edges: g, from `edge_indicator`.
        forces: The weights of the terms.
    """
    (dy, dx), (edges_y, edges_x), dirac = _gradient(surface), _gradient(edges), _dirac(surface)
    slope = np.sqrt(dy**2 + dx**2 + 1e-10)
    normal_y, normal_x = dy / slope, dx / slope
    curvature = _derivative(normal_y, 0, 1) + _derivative(normal_x, 1, 0)
    length = edges_y * normal_y + edges_x * normal_x + edges * curvature
    return {
        "regularity": forces.regularity * (cv2.Laplacian(surface, -1) - curvature),
        "length": forces.length * dirac * length,
        "balloon": dirac * edges * (2 * membership - 1),
    }


def evolve(
    surface: np.ndarray, membership: np.ndarray, edges: np.ndarray, forces: Forces
) -> Iterator[np.ndarray]:
    """The surface after each step, without end. The arguments are those of `speeds`."""
    membership = membership.astype(np.float32)
    while True:
        surface = surface + forces.step * sum(speeds(surface, membership, edges, forces).values())
        yield surface


def settle(surfaces: Iterator[np.ndarray], every: int = 10, most: int = 300) -> list[np.ndarray]:
    """The mask at every tenth step, until under 0.1% of it has changed twice running."""
    masks: list[np.ndarray] = []
    calm = 0
    for step, surface in enumerate(surfaces, 1):
        if step % every == 0:
            mask = surface > 0
            calm = calm + 1 if masks and (mask ^ masks[-1]).sum() <= 0.001 * mask.sum() else 0
            masks.append(mask)
            if calm == 2 or step >= most:
                break
    return masks


def _dirac(surface: np.ndarray) -> np.ndarray:
    return (1 + np.cos(np.pi / EPSILON * np.clip(surface, -EPSILON, EPSILON))) / (2 * EPSILON)


def _gradient(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return _derivative(image, 0, 1), _derivative(image, 1, 0)


def _derivative(image: np.ndarray, x: int, y: int) -> np.ndarray:
    # Central differences. OpenCV mirrors the frame, which is the zero-flux boundary.
    return cv2.Sobel(image, -1, x, y, ksize=1, scale=0.5)
