"""The finder, the outliner and the rater of the package or of a study, working together."""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path

import numpy as np

from lunglab.ct.anatomy import is_tissue_window
from lunglab.ct.inference.finder import Candidate, Finder, probability
from lunglab.ct.inference.outline import Outline
from lunglab.ct.inference.tracer import Region, Tracer
from lunglab.ct.inference.upright import Upright
from lunglab.images.ct import RefusedError
from lunglab.runtime import Session, model_file, model_name, trained_on_phantoms

OUTLINER, FINDER, RATER = "lesion.onnx", "finder.onnx", "rater.onnx"
_NEARLY = 0.2  # a candidate this far under the threshold may still widen a listed outline


class LesionModels:
    """A finder, an outliner and a rater.

    Args:
        files: Each ONNX model by its file name. Only the outliner must be there.
        work: The study's work folder, if they come from one.
    """

    def __init__(self, files: dict[str, bytes], work: Path | None = None) -> None:
        self._files, self._work = files, work
        self.synthetic = trained_on_phantoms(work)

    @classmethod
    def load(cls, work: str | Path | None = None) -> "LesionModels":
        """The packaged models, or those in a study's `work` folder. Read again if they change."""
        folder = model_file(work, OUTLINER).parent
        paths = filter(Path.exists, (folder / name for name in (OUTLINER, FINDER, RATER)))
        versions = tuple((path, path.stat().st_mtime_ns) for path in paths)
        return _loaded(versions, None if work is None else folder.parent)

    @cached_property
    def name(self) -> str:
        return model_name(self._work, *self._files.values())

    @cached_property
    def outliner(self) -> Session:
        return Session(self._files[OUTLINER])

    @cached_property
    def finder(self) -> Session:
        if FINDER not in self._files:
            raise ValueError(
                "This study has an outliner but no finder. Give a point with --at, or run "
                "the study again."
            )
        return Session(self._files[FINDER])

    @cached_property
    def rater(self) -> Session | None:
        return Session(self._files[RATER]) if RATER in self._files else None

    @property
    def threshold(self) -> float:
        """The score from which the finder lists a lesion."""
        return float(self.finder.metadata["threshold"])

    def outline(self, scan: Upright, point: Sequence[float], restarts: int = 3) -> Outline:
        """The lesion at `point`, which is in the order of the scan's own axes."""
        region = Tracer(self.outliner, scan, restarts).trace(scan.index(point))
        judge = partial(self._click_score, scan, region)
        return Outline(scan, region.middle, lambda: region, judge, 0.5, self.rater)

    def _click_score(self, scan: Upright, region: Region) -> float | None:
        """The outliner knows best what is a vessel, and the finder what is the wall or heart."""
        if not np.isfinite(region.logit):
            return None
        if FINDER not in self._files:
            return probability(region.logit)
        area = region.mask[region.widest].sum() * scan.likely_sizes[1:].prod()
        views = Finder(self.finder, scan).views(region.middle, np.sqrt(area / np.pi))
        return probability(region.logit + np.mean(views))

    def find(
        self, scan: Upright, min_score: float | None = None, threads: int = 1
    ) -> list[Outline]:
        """The lesions that score at least `min_score`, or else the threshold, best first."""
        min_score = self.threshold if min_score is None else min_score
        if not 0 <= min_score <= 1:
            raise ValueError(f"min_score must be from 0 to 1, not {min_score}.")
        if scan.scan.spacing and not scan.has_scale:
            raise ValueError(f"No chest CT has pixels of {scan.sizes[2]:g} mm: check the spacing.")
        if is_tissue_window(scan.volume):
            raise RefusedError(
                "Its values are clipped to a soft-tissue window, in which the lungs show nothing. "
                "Give the scan in its full range of HU."
            )
        lowest = min(min_score, self.threshold - _NEARLY)
        outlines = self.listed(scan, Finder(self.finder, scan).candidates(lowest, threads))
        return [outline for outline in outlines if (outline.score or 0) >= min_score]

    def listed(self, scan: Upright, candidates: list[Candidate]) -> list[Outline]:
        """One outline for each lesion among the finder's `candidates`."""
        tracer, sizes = Tracer(self.outliner, scan, sure=True), scan.likely_sizes
        traced = cache(lambda one: tracer.trace(one.index, 2 * one.radius / sizes[2]))
        likely = [one for one in candidates if one.score >= self.threshold - _NEARLY]
        listed: list[Region] = []

        @cache
        def whole(found: Candidate) -> Region:
            """A peak may lie on a tumour's spur, which a wider peak's outline then takes in."""
            own = traced(found)
            for other in likely:
                # Tracing a mass is slow, and one that is outlined already has nothing to add.
                outlined = any(region.holds(other.index) for region in (own, *listed))
                if other.may_hold(found, sizes) and not outlined and traced(other).takes_in(own):
                    return traced(other)
            return own

        outlines = []
        for found in candidates:
            if any(region.holds(found.index) for region in listed):
                continue
            index, trace, score = found.index, partial(whole, found), partial(float, found.score)
            # A large tumour has several peaks, and only its outline shows that they are one.
            if found.score >= self.threshold:
                region = trace()
                if any(other.holds(region.middle) for other in listed):
                    continue
                listed.append(region)
                index = index if region.holds(index) else region.middle
            outlines.append(Outline(scan, index, trace, score, self.threshold, self.rater))
        return outlines


@lru_cache(maxsize=4)
def _loaded(versions: tuple[tuple[Path, int], ...], work: Path | None) -> LesionModels:
    return LesionModels({path.name: path.read_bytes() for path, _ in versions}, work)
