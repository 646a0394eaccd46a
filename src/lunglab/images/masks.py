"""Operations on binary masks."""

import cv2
import numpy as np


def components(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The label of each pixel, and the labels of the objects from largest to smallest."""
    count, labels = cv2.connectedComponents(np.ascontiguousarray(mask).view(np.uint8))
    if count <= 2:
        return labels, np.arange(1, count)
    return labels, 1 + np.argsort(-np.bincount(labels.ravel())[1:], kind="stable")


def largest(mask: np.ndarray, count: int = 1) -> np.ndarray:
    labels, order = components(mask)
    return mask if len(order) <= count else np.isin(labels, order[:count])


def under(mask: np.ndarray, point: tuple[int, ...]) -> np.ndarray:
    """The object that holds the point; empty if there is none."""
    labels, _ = components(mask)
    return mask & (labels == labels[point])


def fill_holes(mask: np.ndarray) -> np.ndarray:
    flooded = _framed(mask)
    cv2.floodFill(flooded, None, (0, 0), (2,))
    return flooded[1:-1, 1:-1] != 2


def depth(mask: np.ndarray) -> np.ndarray:
    """Each pixel's distance to the nearest one outside the mask or the picture."""
    return cv2.distanceTransform(_framed(mask), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]


def deepest(mask: np.ndarray) -> tuple[int, int]:
    # Squared distances are whole numbers; OpenCV's last bits would break ties at random.
    row, column = divmod(int(np.rint(depth(mask) ** 2).argmax()), mask.shape[1])
    return row, column


def grow(mask: np.ndarray, pixels: int) -> np.ndarray:
    """Dilate by a disc, or erode if `pixels` is negative."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * abs(pixels) + 1,) * 2)
    return (cv2.dilate if pixels > 0 else cv2.erode)(mask.astype(np.uint8), disc) > 0


def inner(mask: np.ndarray, pixels: int) -> np.ndarray:
    """Eroded, from the picture's edge too."""
    return grow(np.pad(mask, 1), -pixels)[1:-1, 1:-1]


def edge(mask: np.ndarray) -> np.ndarray:
    """The pixels of the mask that have one of their four neighbours outside it."""
    return mask & ~inner(mask, 1)


def _framed(mask: np.ndarray) -> np.ndarray:
    return cv2.copyMakeBorder(mask.astype(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(0,))
