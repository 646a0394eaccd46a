"""What a chest CT's own pixels say of its units, its scale and where its lungs are."""

from itertools import pairwise

import cv2
import numpy as np

from lunglab.images.masks import components, fill_holes, grow, inner, largest

FLOOR, AIR, _EMPTY, LUNG_LIMIT = -1024, -1000, -950, -450  # HU
_LARGE_MM2 = 2500
CROP_MM = 150  # a picture narrower than this is not of a whole chest
_FIELD_MM, _CROP_PIXEL_MM = 350, 0.75  # the usual field of view, and the usual pixel


def finite(values: np.ndarray) -> np.ndarray:
    """HU as float32. Outside the scanned circle, NaN and the scanner's padding become air."""
    return np.fmax(values, FLOOR, dtype=np.float32)


def is_hounsfield(pixels: np.ndarray) -> bool:
    """Whether the values can be HU: they hold lung or air, and soft tissue where HU put it."""
    sample = _sample(pixels)
    return bool((sample < LUNG_LIMIT).any() and np.mean((sample >= -1100) & (sample < 500)) > 0.3)


def as_hounsfield(pixels: np.ndarray) -> np.ndarray:
    """HU as they are; any other grey scale stretched so that air is -1000 and soft tissue 0."""
    if is_hounsfield(pixels):
        return pixels
    dark, bright = _two_classes(_sample(pixels))
    if not len(dark):
        return np.full(pixels.shape, AIR, np.float32)
    air, tissue = np.quantile(dark, 0.25, method="lower"), np.median(bright)
    return (pixels.astype(np.float32) - tissue) * (-AIR / (tissue - air))


def may_be_radiograph(picture: np.ndarray) -> bool:
    """Whether a large picture is as rich in middle greys as a film. CT is either air or tissue."""
    if min(picture.shape) < 200 or is_hounsfield(picture):
        return False
    sample = _sample(picture)
    dark, bright = _two_classes(sample)
    if not len(dark):
        return False
    low, high = np.median(dark), np.median(bright)
    return bool(np.mean(abs(sample - (low + high) / 2) < (high - low) / 4) > 0.13)


def is_phantom(plane: np.ndarray) -> bool:
    """Whether a slice has the even tissue of a drawing. A real body has fat, muscle and bone."""
    smooth = cv2.blur(finite(as_hounsfield(plane)), (5, 5))
    tissue = smooth[inner(smooth > LUNG_LIMIT, 3)]
    return bool(len(tissue) > 100 and np.ptp(np.quantile(tissue, [0.25, 0.75])) < 12)


def is_mask(pixels: np.ndarray) -> bool:
    """Whether an image holds so few values that it must be labels."""
    return len(np.unique(_sample(pixels))) < 8 and not is_hounsfield(pixels)


def is_tissue_window(pixels: np.ndarray) -> bool:
    """Whether the values are HU cut off near those of fat, so that all lung is one black."""
    sample = _sample(pixels)
    floor = sample.min(initial=0)  # -128 is the black of a signed 8-bit picture
    return bool(LUNG_LIMIT < floor <= -125 and floor != -128 and np.mean(sample == floor) > 0.2)


def assumed_pixel(shape: tuple[int, ...]) -> float:
    """A likely pixel size in mm, for the networks' eyes only: no reported size rests on it."""
    side = max(shape[-2:])
    return _FIELD_MM / side if side >= 200 else _CROP_PIXEL_MM


def lung_mask(plane: np.ndarray, pixel_mm: float) -> np.ndarray:
    """The air within the body on one slice in HU, closed over its vessels.

    A lung that the field of view cuts open is kept: it lies within the body's convex hull, and
    is denser than the air outside.
    """

    def pixels(mm: float) -> int:
        return max(1, round(mm / pixel_mm))

    dark = plane < LUNG_LIMIT
    body = hull(largest(grow(~dark, -pixels(2))))
    dense = cv2.blur(plane.astype(np.float32), (3, 3)) > _EMPTY
    air = grow(dark & grow(body, -pixels(6)) & (fill_holes(~dark) | dense), -pixels(2))
    return grow(grow(air, pixels(2) + pixels(5)), -pixels(5))


def shows_lung(volume: np.ndarray, pixel_mm: float) -> bool:
    """Whether a scan holds more air than a head or an abdomen does. A crop is taken to."""
    planes = as_hounsfield(volume[:: len(volume) // 16 + 1])
    areas = (lung_mask(finite(plane), pixel_mm).sum() * pixel_mm**2 for plane in planes)
    return min(volume.shape[1:]) * pixel_mm < CROP_MM or max(areas) > _LARGE_MM2


def hull(mask: np.ndarray) -> np.ndarray:
    """The mask's convex hull."""
    filled = np.zeros(mask.shape, np.uint8)
    if mask.any():
        cv2.fillConvexPoly(filled, cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))), (1,))
    return filled > 0


def joined_lungs(air: np.ndarray, pixel_mm: float) -> np.ndarray:
    """Of a stack of `lung_mask`s, what is joined to a large section. That leaves out the bowel."""
    labels = [components(plane)[0] for plane in air]
    large = _LARGE_MM2 / pixel_mm**2
    lungs = air & [(np.bincount(plane.ravel()) >= large)[plane] for plane in labels]
    if not lungs.any():
        return air
    for order in range(len(air)), range(len(air))[::-1]:
        for before, number in pairwise(order):
            touched = labels[number][lungs[before] & air[number]]
            lungs[number] |= np.isin(labels[number], np.unique(touched))
    return lungs


def _sample(pixels: np.ndarray) -> np.ndarray:
    step = max(1, round((pixels.size / 20_000) ** (1 / pixels.ndim)))
    sample = pixels[(slice(None, None, step),) * pixels.ndim].astype(np.float32)
    return sample[np.isfinite(sample)]


def _two_classes(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The dark and the bright values, by two-means. None are dark if all are alike."""
    dark, bright = sample, sample
    for _ in range(4):
        if len(dark) and len(bright):
            limit = (dark.mean(dtype=float) + bright.mean(dtype=float)) / 2
            dark, bright = sample[sample < limit], sample[sample >= limit]
    return dark, bright
