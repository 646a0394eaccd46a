"""Random views of CT slices, and lesions put where there were none."""

import cv2
import numpy as np
from numpy.random import Generator

from lunglab.ct.training.cases import IGNORE, LESION, LUNG
from lunglab.ct.window import Window, resampled
from lunglab.images.grey import smooth_noise
from lunglab.images.masks import fill_holes, largest


def random_axes(rng: Generator, step: float, skew: float = 0.08) -> np.ndarray:
    """Axes for `resampled`: turned by any angle, perhaps mirrored, about `step` pixels long."""
    angle = rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return (turn + rng.normal(0, skew, (2, 2))) * [rng.choice([-1, 1]), 1] * step


def quarter_turn(rng: Generator) -> np.ndarray:
    """Axes for `resampled` that keep the pixels as they were."""
    return rng.permutation(np.eye(2)) * rng.choice([-1, 1], 2)


def random_pixel(mask: np.ndarray, rng: Generator) -> np.ndarray:
    """The row and column of a pixel of the mask, or of any pixel if it is empty."""
    inside = np.flatnonzero(mask)
    index = inside[rng.integers(len(inside))] if len(inside) else rng.integers(mask.size)
    return np.array(divmod(index, mask.shape[1]))


def rescanned(patches: np.ndarray, rng: Generator) -> np.ndarray:
    """Patches in HU as another reconstruction kernel and dose would give them."""
    if rng.random() < 0.4:
        sigma = rng.uniform(0.6, 1.2)
        blurred = np.stack([cv2.GaussianBlur(patch, (0, 0), sigma) for patch in patches])
        patches = patches + rng.uniform(-1, 0.9) * (patches - blurred)
    if rng.random() < 0.4:
        patches = patches + rng.exponential(22) * rng.standard_normal(patches.shape, np.float32)
    return patches.astype(np.float32)


def has_room(labels: np.ndarray, pixel_mm: float) -> bool:
    """Whether a slice has room for a lesion. A little air may be gas in the bowel."""
    return bool(np.count_nonzero(labels == LUNG) * pixel_mm**2 > 4000)


def paste_lesion(
    plane: np.ndarray, labels: np.ndarray, donor: tuple[np.ndarray, np.ndarray], rng: Generator
) -> np.ndarray:
    """Put a real lesion, given as a slice and its mask, into the lung. Returns its place.

    It is turned and resized at random. `plane` (HU) and `labels` are changed in place.
    """
    centre, across = np.argwhere(donor[1]).mean(0), np.sqrt(donor[1].sum())
    zoom = np.clip(np.exp(rng.normal(0, 0.4)), 4 / across, 60 / across)
    axes, side = random_axes(rng, 1 / zoom), 2 * int(across * zoom) + 8
    values, mask = (resampled(array, centre, axes, side) for array in donor)
    place = random_pixel(labels == LUNG, rng)
    there, here = Window(tuple(place), (side, side)).overlap(plane.shape)
    share = cv2.GaussianBlur(mask, (0, 0), 0.7)[here]
    plane[there] += share * np.maximum(values[here] - plane[there], 0)
    labels[there][(mask[here] > 0.5) & (labels[there] == LUNG)] = LESION
    return place


def draw_mass(
    planes: np.ndarray, labels: np.ndarray, radius: float, heights: np.ndarray, rng: Generator
) -> np.ndarray:
    """Grow a lobed tumour in the lung until it meets the wall or the heart. Returns its place.

    Large tumours are rare in the sets. `radius` is in pixels, and `heights` gives each plane's
    distance from the tumour's middle, in radii. `planes` (HU) and `labels` are changed in place.
    """
    side, place = 2 * int(1.7 * radius) + 4, random_pixel(labels[0] == LUNG, rng)
    there, here = Window(tuple(place), (side, side)).overlap(planes.shape[1:])

    def noise(cells: int) -> np.ndarray:
        return smooth_noise(rng, side, cells)[here]

    offsets = (np.indices((side, side), np.float32) - side // 2)[:, *here] / radius
    distance = np.square(np.tensordot(random_axes(rng, 1, 0.15), offsets, 1)).sum(0)
    lobes = rng.uniform(0.08, 0.3) * noise(6) + rng.uniform(0, 0.2) * noise(14)
    density, halo, blur = rng.normal(25, 20), rng.exponential(0.1), rng.uniform(0.5, 1.2)
    for plane, marks, height in zip(planes, labels, heights, strict=True):
        inside = 1 - distance - height**2 + lobes + 0.08 * noise(8) + halo * noise(side // 3 + 2)
        mass = (inside > 0) & (marks[there] == LUNG)
        share = cv2.GaussianBlur((inside > 0).astype(np.float32), (0, 0), blur)
        haze = halo * np.clip(1 + 2 * inside, 0, 1) * np.abs(noise(side // 3 + 2))
        tissue = density + 10 * noise(8) + rng.uniform(4, 22) * noise(2 * side // 3)
        # Beyond the lung only what is darker than fat fills in, which closes the seam at the wall.
        open_to_it = cv2.dilate((marks[there] == LUNG).view(np.uint8), np.ones((5, 5))) > 0
        open_to_it &= mass | (plane[there] < -100)
        plane[there] += open_to_it * np.clip(share + haze, 0, 1) * (tissue - plane[there])
        marks[there][mass] = IGNORE  # crumbs at its ragged edge are no lesions of their own
        marks[there][largest(fill_holes(mass))] = LESION
    return place
