"""Tracing a lesion: a learned prior drives a level set, on one slice and from slice to slice."""

from itertools import islice

import cv2
import numpy as np

from lunglab.ct import level_set
from lunglab.ct.window import MIDDLE, SIDE, Window, levels, prior_input
from lunglab.images.geometry import resize
from lunglab.images.masks import components, deepest, fill_holes
from lunglab.runtime import Session

_ZOOMS = (1, 2, 4)  # the window doubles until the lesion fits, up to about 200 pixels across
_FITS = 44  # pixels of the prior's 64
_FAINTEST = -2.5  # the logit under which there is nothing at the click
_CLICK_BONUS = 1.0  # on the logits; the best on development patients kept from training
_FORCES = level_set.Forces(step=0.5, regularity=0.02, length=0.3)


class NothingThereError(ValueError):
    """The point lies in no lesion."""


Found = tuple[Window, np.ndarray]  # a window, and the lesion's mask within it


class Tracer:
    """Outlines slices whose pixels have these `sizes`, with so many level-set `steps`."""

    def __init__(self, prior: Session, sizes: list[float], steps: int) -> None:
        self.prior, self.steps = prior, steps
        self.shape = np.multiply(SIDE, np.divide(max(sizes), sizes))  # square in millimetres

    def from_click(self, plane: np.ndarray, point: tuple[int, int]) -> Found:
        found = None
        for zoom in _ZOOMS:
            height, width = (2 * np.rint(self.shape * zoom / 2)).astype(int).tolist()
            found = self._centred(plane, Window(point, (height, width))) or found
            if found and _extent(found[1]) <= _FITS / SIDE:
                break
        if found is None:
            raise NothingThereError(
                "There is no lesion at the point: nothing stands out from its surroundings there."
            )
        return found

    def follow(
        self, volume: np.ndarray, start: int, found: Found, direction: int, reach: int
    ) -> dict[int, Found]:
        """Carry the outline from slice to slice until the lesion ends."""
        window, mask = found
        grey, peak, trail = levels(window.for_prior(volume[start])), mask.sum(), {}
        for index in range(start + direction, start + direction * (reach + 1), direction):
            if not 0 <= index < len(volume):
                break
            moved = _centred_on(window, mask)
            within = Window(tuple(moved.centre - window.corner), window.shape)
            before = within.cut(np.pad(mask, (0, 1)))
            neighbour = moved.for_prior(volume[index - direction]), resize(before, (SIDE, SIDE))
            logits = self._logits(prior_input(moved.for_prior(volume[index]), grey, neighbour))
            new = self._contour(logits, moved, volume.shape[1:], neighbour[1] > 0.5)
            # An outline that swells again after tapering has met a vessel or the wall.
            if not new.any() or (mask.sum() < 0.5 * peak and new.sum() > 1.3 * mask.sum()):
                break
            window, mask, peak = moved, new, max(peak, new.sum())
            trail[index] = window, mask
        return trail

    def _centred(self, plane: np.ndarray, window: Window) -> Found | None:
        """Outline again from the lesion's middle, so that it matters little where one clicked."""
        found = self._at(plane, window)
        if found:
            moved = _centred_on(*found)
            if np.hypot(*np.subtract(moved.centre, window.centre)) > 1.5:
                return self._at(plane, moved) or found
        return found

    def _at(self, plane: np.ndarray, window: Window) -> Found | None:
        patch = window.for_prior(plane)
        grey = levels(patch)
        logits = self._logits(prior_input(patch, grey))
        peak = logits[MIDDLE].max()
        if grey[0] == grey[2] or peak < _FAINTEST:
            return None
        seed = np.zeros(logits.shape, bool)
        seed[MIDDLE] = True
        # The click is evidence too, and a doubtful lesion gets the most benefit of it.
        mask = self._contour(logits + max(_CLICK_BONUS, 1.5 - peak), window, plane.shape, seed)
        return (window, mask) if mask.any() else None

    def _logits(self, planes: np.ndarray) -> np.ndarray:
        return self.prior(planes[None])[0][0, 0]

    def _contour(
        self, logits: np.ndarray, window: Window, limits: tuple[int, ...], seed: np.ndarray
    ) -> np.ndarray:
        """The object that overlaps the seed most, at the window's size and within the slice."""
        surface = np.clip(logits, -3, 3)
        if self.steps:
            membership = 0.5 + 0.5 * np.tanh(logits / 2)
            surfaces = level_set.evolve(surface, membership, np.ones_like(surface), _FORCES)
            surface = next(islice(surfaces, self.steps - 1, None))
        labels, _ = components(surface > 0)
        votes = np.bincount(labels[seed & (labels > 0)], minlength=1)
        mask = np.zeros(window.shape, bool)
        if votes.any():
            chosen = fill_holes(labels == votes.argmax())
            if window.shape != chosen.shape:
                signed = np.where(chosen, abs(surface), -abs(surface))
                chosen = cv2.resize(signed, window.shape[::-1]) > 0
            _, inside = window.overlap(limits)
            mask[inside] = chosen[inside]
        return mask


def _centred_on(window: Window, mask: np.ndarray) -> Window:
    row, column = (window.corner + deepest(mask)).tolist()
    return Window((row, column), window.shape)


def _extent(mask: np.ndarray) -> float:
    *_, width, height = cv2.boundingRect(mask.view(np.uint8))
    return max(height / mask.shape[0], width / mask.shape[1])
