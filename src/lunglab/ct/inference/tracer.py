"""Tracing a lesion from a point: on its slice, and then from slice to slice."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from lunglab.ct.inference.upright import Index, Upright
from lunglab.ct.window import MIDDLE, SIDE, Window, levels, prior_input
from lunglab.images.geometry import resize
from lunglab.images.masks import components, deepest, depth, fill_holes
from lunglab.runtime import Session

_ZOOMS = (1, 2, 4)  # the window doubles until the lesion fits, up to about 200 pixels across
_FITS, _FULL = 44, 58  # pixels of the network's 64: with room to spare, and with none
_FAINTEST = -2.5  # the logit under which there is nothing at the click
_CLICK_BONUS = 0.5  # on the logits
_END_PENALTY = 0.5  # on those of further slices, where outlines tend to run on
_CENTRAL = 0.3  # of a section's greatest depth
_SHRINKS = 0.85  # a new start that keeps less of the area has settled on a part of the lesion
_REACH = 0.8  # of its width, each way: lesions are not much longer than wide
_STEPS = 30  # to a lesion's width are enough, however thin the slices
_OVERLAP = 0.6  # with the first section, below which the outline has wandered off


class NothingThereError(ValueError):
    """The point lies in no lesion."""


@dataclass(frozen=True)
class Section:
    """A lesion on one slice: a window, and the mask within it."""

    window: Window
    mask: np.ndarray
    logit: float = 0  # that it is a lesion; infinite from a network that cannot say
    at_click: float = 0  # the same, before the window moved to its middle
    goes_on: bool = False  # past the last slice that may be followed

    @cached_property
    def middle(self) -> tuple[int, int]:
        row, column = (self.window.corner + deepest(self.mask)).tolist()
        return row, column

    @cached_property
    def area(self) -> int:
        return int(self.mask.sum())

    @cached_property
    def extent(self) -> float:
        """Its longer side, in the network's pixels."""
        *_, width, height = cv2.boundingRect(self.mask.view(np.uint8))
        return SIDE * max(height / self.mask.shape[0], width / self.mask.shape[1])

    def is_around(self, point: tuple[int, ...]) -> bool:
        """Whether a point on another slice may belong to the same lesion."""
        offset = np.subtract(point, self.middle) * SIDE / self.window.shape
        return bool(np.hypot(*offset) <= 0.75 * self.extent + 3)

    def is_centred(self) -> bool:
        """Whether the window's centre lies deep within it."""
        inward = depth(self.mask)
        return bool(inward[*np.floor_divide(inward.shape, 2)] >= _CENTRAL * inward.max())

    def within(self, window: Window) -> np.ndarray:
        """Its mask in another window of the same size, as 0 and 1."""
        moved = replace(window, centre=tuple(window.centre - self.window.corner + 1))
        return moved.cut(np.pad(self.mask, 1))

    def is_near(self, point: tuple[int, ...], reach: int) -> bool:
        row, column = np.maximum(point - self.window.corner - reach, 0)
        return bool(self.mask[row : row + 2 * reach + 1, column : column + 2 * reach + 1].any())


@dataclass(frozen=True)
class Region:
    """A lesion's voxels, as a mask of the box in the volume that starts at `corner`."""

    corner: np.ndarray
    mask: np.ndarray
    logit: float
    whole: bool  # False if it outgrew the largest window
    ends: bool  # False if it went on from slice to slice for too long

    @property
    def box(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.corner, self.corner + self.mask.shape))

    @cached_property
    def widest(self) -> int:
        """Its largest slice, counted within the box."""
        return int(self.mask.sum((1, 2)).argmax())

    @cached_property
    def middle(self) -> tuple[int, ...]:
        """The deepest voxel of its largest slice, in the volume."""
        within = self.widest, *deepest(self.mask[self.widest])
        return tuple((self.corner + within).tolist())

    def holds(self, index: Index) -> bool:
        return self._share(np.array([index])) == 1

    def takes_in(self, other: "Region") -> bool:
        """Whether it is the larger, and shares so much of the `other` that they are one lesion."""
        voxels = np.argwhere(other.mask) + other.corner
        return bool(self.mask.sum() > len(voxels) and self._share(voxels) > 0.25)

    def _share(self, voxels: np.ndarray) -> float:
        within = voxels - self.corner
        within = within[((within >= 0) & (within < self.mask.shape)).all(1)]
        return int(self.mask[*within.T].sum()) / len(voxels)


class Tracer:
    """Outlines lesions in a scan.

    It starts again from the middle of what it found, up to `restarts` times, so that it matters
    little where one clicked. With `sure`, even the faintest thing at the point is outlined.
    """

    def __init__(self, network: Session, scan: Upright, restarts: int = 3, sure: bool = False):
        self.network, self.volume, self.sizes = network, scan.volume, scan.sizes
        self.restarts, self.sure, self.in_hu = restarts, sure, scan.in_hounsfield

    def trace(self, index: Index, across: float = 0) -> Region:
        """The lesion at `volume[index]`, which is known to be at least `across` pixels wide."""
        zooms = [zoom for zoom in _ZOOMS if across <= _FITS * zoom] or list(_ZOOMS[-1:])
        section = self._from_click(index, zooms)
        if section is None:
            raise NothingThereError(
                "There is no lesion at the point: nothing stands out from its surroundings there."
            )
        # Any round organ looks like a lesion from its middle, so it is the click that is judged.
        sections, tried, logit = self._followed(index[0], section), {index[0]}, section.at_click
        for _ in range(self.restarts):
            areas = [one.area**2 for one in sections.values()]
            middle = round(np.average(list(sections), weights=areas))
            if middle in tried:
                break
            tried.add(middle)
            again = self._from_click((middle, *sections[middle].middle), zooms)
            if not (again and again.is_around(index[1:]) and again.logit >= min(0, section.logit)):
                break
            others = self._followed(middle, again)
            if min(abs(number - index[0]) for number in others) > 1:
                break
            section, sections = again, others
        return _joined(sections, logit)

    def _from_click(self, index: Index, zooms: list[int]) -> Section | None:
        """In the smallest window that holds a lesion whole, or else the most convincing one."""
        plane, found = self.volume[index[0]], []
        square = SIDE * self.sizes[1:].max() / self.sizes[1:]  # in millimetres
        for zoom in zooms:
            height, width = (2 * np.rint(square * zoom / 2)).astype(int).tolist()
            section = self._centred(plane, Window((index[1], index[2]), (height, width)))
            # A large window reaches far, and must not snap to a small lesion beside the click.
            if section and (
                self.sure or section.extent >= _FITS / 4 or section.is_near(index[1:], 4)
            ):
                found.append(section)
                if section.extent <= _FITS and section.logit > 0:
                    break
        fitting = [section for section in found if section.extent < _FULL or section is found[-1]]
        return max(fitting, key=lambda section: section.logit, default=None)

    def _centred(self, plane: np.ndarray, window: Window) -> Section | None:
        section, tried = self._at(plane, window), [window.centre]
        if section and len(self.volume) == 1 and section.is_centred():
            return section  # where an edge is hidden, the click is the best evidence of it
        while section and len(tried) <= self.restarts and section.middle not in tried:
            tried.append(section.middle)
            again = self._at(plane, replace(window, centre=section.middle))
            if not (again and again.is_near(window.centre, max(window.shape) // SIDE * 3)):
                break
            if again.area < _SHRINKS * section.area or again.logit < 0 < section.logit:
                break
            section = replace(again, at_click=section.at_click)
        return section

    def _at(self, plane: np.ndarray, window: Window) -> Section | None:
        patch = window.for_prior(plane, self.in_hu)
        grey = levels(patch)
        logits, logit = self._predict(prior_input(patch, grey))
        peak = logits[MIDDLE].max()
        if not self.sure and (grey[0] == grey[2] or peak < _FAINTEST):
            return None
        seed = np.zeros(logits.shape, bool)
        seed[MIDDLE] = True
        # The click is evidence too, and a doubtful lesion gets the most benefit of it.
        mask = self._object(logits + max(_CLICK_BONUS, 1.5 - peak), window, seed)
        mask[window.shape[0] // 2, window.shape[1] // 2] |= self.sure and not mask.any()
        return Section(window, mask, logit, logit) if mask.any() else None

    def _followed(self, start: int, first: Section) -> dict[int, Section]:
        """Carry the outline from slice to slice, both ways, until the lesion ends."""
        volume, sections = self.volume, {start: first}
        if len(volume) == 1:
            return sections
        grey = levels(first.window.for_prior(volume[start], self.in_hu))
        across = first.extent / SIDE * first.window.shape[0] * self.sizes[1]
        stride = max(1, int(across / _STEPS / self.sizes[0]))
        reach = int((_REACH * across + 5) / self.sizes[0] / stride) + 1
        for step in -stride, stride:
            last, peak = first, first.area
            for number in range(start + step, start + step * (reach + 1), step):
                if not 0 <= number - step + np.sign(step) < len(volume):
                    break
                plane = volume[min(max(number, 0), len(volume) - 1)]
                section = self._next(last, volume[number - step], plane, grey)
                # An outline that swells again after tapering has met a vessel or the wall.
                swells = last.area < 0.5 * peak and section.area > 1.3 * last.area
                shared = first.within(section.window)[section.mask].sum()
                if swells or shared <= _OVERLAP * min(section.area, first.area):
                    break
                sections[number], last, peak = section, section, max(peak, section.area)
            else:
                sections[number] = replace(last, goes_on=last.area > 0.3 * peak)
        # A slice that was stepped over takes the nearest section.
        nearest = {z: start + stride * round((z - start) / stride) for z in range(len(volume))}
        return {z: sections[number] for z, number in nearest.items() if number in sections}

    def _next(
        self, last: Section, before: np.ndarray, plane: np.ndarray, grey: tuple[float, float, float]
    ) -> Section:
        """The section on `plane`, prompted by the `last` one, which is on the slice `before`."""
        window = replace(last.window, centre=last.middle)
        outline = resize(last.within(window), (SIDE, SIDE))
        prompt = window.for_prior(before, self.in_hu), outline
        logits, _ = self._predict(prior_input(window.for_prior(plane, self.in_hu), grey, prompt))
        return Section(window, self._object(logits - _END_PENALTY, window, outline > 0.5))

    def _predict(self, planes: np.ndarray) -> tuple[np.ndarray, float]:
        logits, *judged = self.network(planes[None])
        return logits[0, 0], float(judged[0][0]) if judged else np.inf

    def _object(self, logits: np.ndarray, window: Window, seed: np.ndarray) -> np.ndarray:
        """The object that overlaps the seed most, at the window's size and within the slice."""
        labels, _ = components(logits > 0)
        votes = np.bincount(labels[seed & (labels > 0)], minlength=1)
        mask = np.zeros(window.shape, bool)
        if votes.any():
            chosen = fill_holes(labels == votes.argmax())
            if window.shape != chosen.shape:
                margin = np.minimum(abs(logits), 3)
                chosen = cv2.resize(np.where(chosen, margin, -margin), window.shape[::-1]) > 0
            _, inside = window.overlap(self.volume.shape[1:])
            mask[inside] = chosen[inside]
        return mask


def _joined(sections: dict[int, Section], logit: float) -> Region:
    corners = {number: np.array([number, *one.window.corner]) for number, one in sections.items()}
    voxels = np.vstack([np.argwhere(sections[z].mask[None]) + corners[z] for z in sections])
    corner = voxels.min(0)
    mask = np.zeros(voxels.max(0) - corner + 1, bool)
    mask[*(voxels - corner).T] = True
    whole = max(one.extent for one in sections.values()) < _FULL
    return Region(corner, mask, logit, whole, not any(one.goes_on for one in sections.values()))
