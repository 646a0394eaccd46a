"""One lesion: its mask, its measures, and whether to trust them."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lunglab.ct.anatomy import as_hounsfield, finite
from lunglab.ct.inference import measures
from lunglab.ct.inference.finder import probability
from lunglab.ct.inference.tracer import Region
from lunglab.ct.inference.upright import Index, Upright
from lunglab.ct.window import RATER_MM, RATER_SIDE, rater_input, resampled
from lunglab.runtime import Session

if TYPE_CHECKING:
    from lunglab.report.pictures import Stack

OPINION = "The malignancy rating imitates radiologists' opinions. It is not pathology."
_LARGEST_RATED = 30  # mm; a larger lesion is shown to the rater at this size, the most it knows


class Outline:
    """A lesion, as `find_lesions` and `outline_lesion` give it.

    Sizes are in millimetres if the scan has a spacing, and otherwise in pixels. Each value is
    computed when it is first read.

    Attributes:
        point: indices of a voxel inside the lesion, in the array's order.
    """

    def __init__(
        self,
        upright: Upright,
        index: Index,
        trace: Callable[[], Region],
        judge: Callable[[], float | None],
        threshold: float,
        rater: Session | None,
    ) -> None:
        self.point, self._upright, self._trace = upright.point(index), upright, trace
        self._judge, self._threshold, self._rater = judge, threshold, rater

    def measured(self) -> "Outline":
        """Compute now all that rests on the scan's values, and return the outline."""
        _ = self.score, self.malignancy, self.mean_hu, self.texture, self.side
        return self

    @cached_property
    def score(self) -> float | None:
        """From 0 to 1, how much it looks like a lesion. None from a study of release 0.1.1."""
        return self._judge()

    @cached_property
    def mask(self) -> np.ndarray:
        """A bool array of the scan's shape."""
        mask = np.zeros(self._upright.scan.pixels.shape, bool)
        self.paint(mask, True)
        return mask

    def paint(self, labels: np.ndarray, label: int) -> None:
        """Set the lesion's voxels that are still 0 to `label`, in an array of the scan's shape."""
        box = self._upright.view(labels)[self._region.box]
        box[self._region.mask & (box == 0)] = label

    @cached_property
    def diameter(self) -> float:
        """The longest diameter on any axial slice."""
        sections = filter(np.any, self._region.mask)
        return max(measures.axes(section, self._upright.sizes[1:])[0] for section in sections)

    @cached_property
    def axes(self) -> tuple[float, float]:
        """The long and the short axis on the largest axial slice."""
        return measures.axes(self._region.mask[self._region.widest], self._upright.sizes[1:])

    @property
    def size(self) -> float:
        """The area, or in 3-D the volume."""
        return float(self._region.mask.sum() * self._upright.sizes.prod())

    @cached_property
    def mean_hu(self) -> float | None:
        """The mean density. None unless the scan is in HU."""
        values = self._values[self._region.mask]
        return float(values.mean()) if self._upright.in_hounsfield else None

    @cached_property
    def texture(self) -> str | None:
        """By density: "solid", "part-solid" or "ground-glass". None unless the scan is in HU."""
        widest = self._region.widest
        section = self._values[widest], self._region.mask[widest]
        return measures.texture(*section) if self._upright.in_hounsfield else None

    @cached_property
    def side(self) -> str | None:
        """The patient's "right" or "left". None unless a header and the whole chest show it."""
        upright, (number, _, column) = self._upright, self._region.middle
        wide = upright.volume.shape[2] * upright.likely_sizes[2] > 220
        if wide and {"L", "R"} & {*upright.scan.axes}:
            return measures.side(as_hounsfield(upright.volume[number]), column)
        return None

    @cached_property
    def malignancy(self) -> float | None:
        """From 0 to 1, how likely radiologists would be to rate it as malignant.

        This imitates opinions, not pathology. None without HU and a spacing.
        """
        upright, region = self._upright, self._region
        if not (self._rater and upright.has_scale and upright.in_hounsfield):
            return None
        centre = region.corner[1:] + np.argwhere(region.mask[region.widest]).mean(0)
        sizes = upright.sizes[1:] / max(1, np.mean(self.axes) / _LARGEST_RATED)
        plane = finite(upright.volume[region.middle[0]])
        patch = resampled(plane, centre, np.diag(RATER_MM / sizes), RATER_SIDE)
        views = [np.rot90(one, turns) for one in (patch, patch.T) for turns in range(4)]
        return probability(self._rater(rater_input(np.stack(views)))[0][:, 0].mean())

    @property
    def status(self) -> str:
        """It is "accepted", or "review" if there is a `reason`."""
        return "review" if self.reason else "accepted"

    @cached_property
    def reason(self) -> str:
        """Why a person should look at it; empty if it is accepted."""
        region, shape = self._region, self._upright.volume.shape
        room = np.minimum(region.corner, shape - region.corner - region.mask.shape)
        limits = {
            "it is too large to outline whole": not region.whole,
            "it runs off the first or last slice": room[0] == 0 and shape[0] > 1,
            "it runs off the edge of the slice": room[1:].min() <= 1,
        }
        cut = " and ".join(limit for limit, reached in limits.items() if reached)
        reasons = {
            "this study's outliner cannot tell a lesion from other things": self.score is None,
            "its score is low, so it may not be a lesion": (
                self.score is not None and self.score < self._threshold
            ),
            f"{cut}, so it may be larger": cut,
            "it is much longer than wide, so the outline may follow a vessel": not region.ends,
        }
        return "; ".join(reason for reason, holds in reasons.items() if holds)

    def pictures(self, side: int = 256) -> "Stack":
        """Each slice of the lesion, and one more either way, with its outline and its sizes."""
        from lunglab.ct.inference.pictures import lesion_stack

        return lesion_stack(self._upright, self._region, side)

    def describe(self) -> str:
        """Its axes, its status and its rating, in words."""
        unit = "mm" if self._upright.scan.spacing else "pixels"
        text = f"{self.axes[0]:.1f} by {self.axes[1]:.1f} {unit}: {self.reason or self.status}."
        return text if self.malignancy is None else f"{text} Malignancy {self.malignancy:.2f}."

    def __repr__(self) -> str:
        return f"Outline(point={self.point}, score={self.score and round(self.score, 3)})"

    def _repr_html_(self) -> str:
        from lunglab.ct.inference.pictures import lesion_gallery

        return lesion_gallery([self])._repr_html_()

    @cached_property
    def _region(self) -> Region:
        return self._trace()

    @property
    def _values(self) -> np.ndarray:
        return finite(self._upright.volume[self._region.box])
