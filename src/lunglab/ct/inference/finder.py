"""Finding lesions: peaks of a heat map on each slice, confirmed from other directions."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice, takewhile

import cv2
import numpy as np

from lunglab.ct.anatomy import CROP_MM, as_hounsfield, finite, joined_lungs, lung_mask
from lunglab.ct.inference.upright import Index, Upright
from lunglab.ct.window import FINDER_MM, FINDER_STRIDE, finder_input, resampled
from lunglab.images.geometry import resize
from lunglab.runtime import Session

_SLAB_MM = 2.2  # thinner slices are averaged: less noise, less work, and as in training
_MARGIN_MM = 24  # around the lungs, for tumours that grow into the wall
_WIDEST_MM = 1000
_CELL_MM = FINDER_MM * FINDER_STRIDE
_FLOOR = -2.5  # the logit of the lowest peak that counts
_MOST_GAIN = 1.0  # what a second look can add to a peak's logit, so that low ones need none
_MASS_GAIN = 0.4  # a mass is seldom round on every cut, and is the worse thing to miss


@dataclass(frozen=True)
class Candidate:
    """A peak of the heat map. Its logits say how much it looks like a lesion."""

    index: Index  # (slice, row, column)
    radius: float  # mm
    peak: float  # the logit on its slice's heat map
    views: tuple[float, ...] = ()  # a second look: axial, then coronal and sagittal if they fit

    @property
    def score(self) -> float:
        axial, *across = self.views
        logit = (self.peak + 2 * axial) / 3
        if across:  # these two are the blurred cuts, and count as one
            logit = (logit + sum(across) / len(across)) / 2
            logit += np.interp(self.radius, (5, 10), (0, _MASS_GAIN))
        return probability(min(logit, self.peak + _MOST_GAIN))

    def may_hold(self, other: "Candidate", sizes: np.ndarray) -> bool:
        """Whether it is a mass near enough for the `other` to be a part of it."""
        distance = np.linalg.norm(np.subtract(self.index, other.index) * sizes)
        return bool(self.radius > max(7, other.radius) and distance < 3 * self.radius)


def probability(logit: float) -> float:
    return float(0.5 + 0.5 * np.tanh(logit / 2))


class Finder:
    """Looks for lesions in a scan."""

    def __init__(self, network: Session, scan: Upright) -> None:
        self.network, self.sizes = network, scan.likely_sizes
        self.volume = as_hounsfield(scan.volume)
        self.slab = max(1, round(_SLAB_MM / self.sizes[0]))

    def candidates(
        self, min_score: float = 0, threads: int = 1, most: int = 200
    ) -> list[Candidate]:
        """The peaks in or against the lungs that score at least `min_score`, best first.

        Only the `most` highest peaks get a second look.
        """
        if (width := (self.sizes * self.volume.shape)[1:].max()) > _WIDEST_MM:
            raise ValueError(f"Slices {width:.0f} mm wide are not of a chest: check the spacing.")
        count = len(self.volume)
        numbers = range(min(self.slab // 2, count - 1), count, self.slab)
        with ThreadPoolExecutor(threads) as pool:
            peaks = self._apart([*chain(*pool.map(self._peaks, numbers, self.lungs(numbers)))])
            hopeful = takewhile(lambda one: probability(one.peak + _MOST_GAIN) >= min_score, peaks)
            found = pool.map(self._looked_at, islice(hopeful, most))
        return sorted((one for one in found if one.score >= min_score), key=lambda one: -one.score)

    def lungs(self, numbers: Sequence[int]) -> np.ndarray:
        """The lungs on these slices, on a 2 mm grid. All of a crop counts as lung."""
        extent = self.sizes[1:] * self.volume.shape[1:]
        cells = np.maximum(np.rint(extent / _CELL_MM), 1).astype(int)
        if extent.min() < CROP_MM:
            return np.ones((len(numbers), *cells), bool)
        pairs = zip(cells, self.volume.shape[1:], strict=True)
        grid = np.ix_(*((np.arange(count) * 2 + 1) * side // (2 * count) for count, side in pairs))
        planes = (cv2.medianBlur(finite(self.volume[number][grid]), 3) for number in numbers)
        air = np.array([lung_mask(plane, _CELL_MM) for plane in planes])
        # In a few slices, the tip of a lung need not be joined to the rest.
        return joined_lungs(air, _CELL_MM) if len(numbers) > 50 else air

    def heat(self, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For a slice in HU: the logit of a lesion's core, and its radius, on a 2 mm grid."""
        cells = np.maximum(np.rint(self.sizes[1:] * plane.shape / _CELL_MM), 1)
        rows, columns = cells.astype(int).tolist()
        scaled = resize(plane, (rows * FINDER_STRIDE, columns * FINDER_STRIDE))
        padded = np.pad(scaled, [(0, -length % 32) for length in scaled.shape], mode="edge")
        logits, radius = self.network(finder_input(padded[None]))[0][0, :, :rows, :columns]
        return logits, np.exp(np.minimum(radius, 4)) * FINDER_MM

    def views(self, index: Index, radius: float) -> tuple[float, ...]:
        """The logit of a lesion of this radius in mm, on an axial, a coronal and a sagittal cut.

        A vessel is round on one cut only, and a nodule on all three. Where the slices are too few
        for that, there is only the axial cut, which is then seen twice.
        """
        number, row, column = index
        axial, steps = self._slice(number), np.diag(FINDER_MM / self.sizes)
        cuts = [(axial, (row, column), steps[1:, :0:-1])]
        if deep := len(self.volume) * self.sizes[0] > 2 * radius + 20:
            # Mirrored at the scan's end, a vessel stays a tube and half a nodule becomes a ball.
            count, more = len(self.volume), int(80 / self.sizes[0])
            cut_off = min(number, count - 1 - number) * self.sizes[0] < radius
            numbers = np.pad(np.arange(count), more, "symmetric" if cut_off else "edge")
            numbers = numbers[number : number + 2 * more + 1]
            cuts.append((self.volume[numbers, row], (more, column), steps[::2, ::2]))
            cuts.append((self.volume[numbers, :, column], (more, row), steps[:2, :2]))
        else:
            cuts.append((axial, (row, column), -steps[1:, 1:]))
        side = 96 if radius < 12 else 160
        patches = [resampled(finite(plane), np.array(at), axes, side) for plane, at, axes in cuts]
        [maps] = self.network(finder_input(np.stack(patches)))
        middle, reach = side // FINDER_STRIDE // 2, round(1 + radius / 2 / _CELL_MM)
        near = slice(max(0, middle - reach), middle + reach + 1)
        logits = maps[:, 0, near, near].max((1, 2))
        return tuple(logits.tolist()) if deep else (float(logits.mean()),)

    def _slice(self, number: int, box: tuple[slice, ...] = ()) -> np.ndarray:
        first = max(0, number - self.slab // 2)
        return finite(self.volume[first : first + self.slab][:, *box].mean(0, np.float32))

    def _peaks(self, number: int, lungs: np.ndarray) -> list[Candidate]:
        peaks: list[Candidate] = []
        if not lungs.any():
            return peaks
        away = _CELL_MM * cv2.distanceTransform((~lungs).view(np.uint8), cv2.DIST_L2, 3)
        left, top, width, height = cv2.boundingRect((away <= _MARGIN_MM).view(np.uint8))
        scale = np.divide(self.volume.shape[1:], lungs.shape)
        start, stop = np.rint([(top, left), (top + height, left + width)] * scale).astype(int)
        plane = self._slice(number, tuple(map(slice, start, stop)))
        logits, radii = self.heat(plane)
        highest = (logits > _FLOOR) & (logits == cv2.dilate(logits, np.ones((3, 3))))
        padded = np.pad(logits, 1, constant_values=-99)
        for row, column in np.argwhere(highest):
            weights = np.exp(padded[row : row + 3, column : column + 3] - logits[row, column])
            shift = (np.indices((3, 3)) - 1).reshape(2, -1) @ weights.ravel() / weights.sum()
            place = start + (shift + (row, column) + 0.5) * plane.shape / logits.shape
            radius = float(radii[row, column])
            if away[*(place / scale).astype(int)] <= 1.2 * radius + 5:
                index = number, *place.astype(int).tolist()
                peaks.append(Candidate(index, radius, float(logits[row, column])))
        return peaks

    def _looked_at(self, peak: Candidate) -> Candidate:
        return replace(peak, views=self.views(peak.index, peak.radius))

    def _apart(self, peaks: list[Candidate]) -> Iterator[Candidate]:
        """The highest peak of each lesion: one within a higher one's reach is the same lesion."""
        peaks = sorted(peaks, key=lambda peak: -peak.peak)
        places = np.reshape([peak.index for peak in peaks], (-1, 3)) * self.sizes
        free = np.ones(len(peaks), bool)
        while free.any():
            best = int(free.argmax())
            peak, offsets = peaks[best], places - places[best]
            reach = max(1.2 * peak.radius + 2, 1.1 * self.slab * self.sizes[0])
            same = free & (np.linalg.norm(offsets, axis=1) <= reach)
            free &= ~same
            # The highest peak may be on a lesion's cap, so take the slice where it is widest.
            above = np.flatnonzero(same & (np.linalg.norm(offsets[:, 1:], axis=1) <= 3))
            alike = (peaks[other] for other in above if peaks[other].peak > peak.peak - 3)
            yield replace(max(alike, key=lambda one: one.radius), peak=peak.peak)
