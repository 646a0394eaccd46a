"""Model-made labels for what the published masks lack or have wrong, and which lung is which."""

import cv2
import numpy as np

from lunglab.images.grey import to_bytes
from lunglab.images.masks import components, fill_holes, grow, largest
from lunglab.metrics import iou

UNSURE = 127  # a pixel that teaches nothing
MODEL_LABELLED = 0.5  # the weight of such a mask, where a drawn one has 1
# Across a row of a whole lung, from the spine at 0 to the ribs at 1.
_HEART_SURELY_WITHIN, _HEART_NEVER_BEYOND = 0.25, (0.45, 0.8)  # the right lung, and the left


def completed(drawn: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A film's masks to learn from, and their weights.

    Both arguments are 8-bit (structure, row, column), and empty where there is no mask: `drawn`
    is what was published, and `seen` is a network's view.
    """
    seen = np.stack([_tidied(mask, pieces) for mask, pieces in zip(seen, (2, 2, 1), strict=True)])
    known = drawn.max((1, 2)) > 0
    masks = np.where(known[:, None, None], drawn, seen)
    visible, whole, heart = drawn
    if known.any() and not heart.any():  # lungs that were drawn around a heart need no correction
        masks[0] = visible_label(visible, whole, seen[0])
    weights = np.where(known, 1, MODEL_LABELLED) * masks.any((1, 2))
    return masks, weights.astype(np.float32)


def visible_label(visible: np.ndarray, whole: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The `visible` mask to learn from, given a film's two masks and a network's.

    A published mask far from the network's (most include the heart) is replaced, and any other is
    softened where the two differ. A film with only a `whole` mask gains a `visible` one; otherwise
    the conventions could be told apart by scanner.
    The network stops at diseased lung, so it is overruled where the heart cannot lie, and if it
    erred there, what it left out beside the heart is unsure.
    """
    if visible.any():
        far_off = iou(visible > 127, seen > 127) < 0.89
        return seen if far_off else cv2.addWeighted(visible, 0.6, seen, 0.4, 0)
    lungs, found = whole > 127, fill_holes(seen > 127)
    if not lungs.any():
        return visible
    on_left, rim = picture_right(lungs) > 127, len(lungs) // 80
    across = np.where(on_left, _across(lungs & on_left), 1 - _across(lungs & ~on_left))
    outer = grow(lungs, -rim) & (across > np.take(_HEART_NEVER_BEYOND, on_left))
    if (outer & ~found).sum() < 0.015 * outer.sum():
        heart = across < np.take(_HEART_NEVER_BEYOND, on_left)
    else:
        heart = across < _HEART_SURELY_WITHIN
    lung, other = outer | (lungs & found), ~grow(lungs, rim) | (~found & (~lungs | heart))
    return np.select([lung, other], [255, 0], UNSURE).astype(np.uint8)


def picture_right(mask: np.ndarray) -> np.ndarray:
    """255 on the side of the right-hand lung of the picture, 0 on the other."""
    labels, order = components(mask)
    lungs = [labels == label for label in order[:2]]
    if len(lungs) == 2 and lungs[1].sum() > 0.1 * lungs[0].sum():
        left, right = sorted(lungs, key=lambda lung: np.nonzero(lung)[1].mean())
        away = [cv2.distanceTransform(to_bytes(~lung), cv2.DIST_L2, 3) for lung in (left, right)]
        return to_bytes(away[1] < away[0])
    width = mask.shape[1]  # the lungs touch: part them where they are thinnest
    parting = width // 3 + mask.sum(0)[width // 3 : -width // 3].argmin()
    return to_bytes(np.broadcast_to(np.arange(width) > parting, mask.shape))


def _tidied(mask: np.ndarray, pieces: int) -> np.ndarray:
    """An 8-bit mask without stray islands or holes, and with its soft edge."""
    kept = fill_holes(largest(mask > 127, pieces))
    return np.where(grow(kept, -2), 255, mask * grow(kept, 2)).astype(np.uint8)


def _across(lung: np.ndarray) -> np.ndarray:
    """Each pixel's place in its row of the lung, from 0 at the first pixel to 1 at the last."""
    first, last = lung.argmax(1), lung.shape[1] - 1 - lung[:, ::-1].argmax(1)
    return (np.arange(lung.shape[1]) - first[:, None]) / np.maximum(last - first, 1)[:, None]
