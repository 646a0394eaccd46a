"""The cascade: segment, grade, try harder if the grade is low, and say what came of it."""

from functools import cache
from pathlib import Path

import numpy as np

from lunglab.images.scan import Scan
from lunglab.runtime import Session, model_file
from lunglab.xray.inference import passes, verdict
from lunglab.xray.inference.lungs import Lungs, Status
from lunglab.xray.inference.pose import Pose
from lunglab.xray.inference.prediction import Prediction

FILES = ("segmenter.onnx", "grader.onnx")
TRY_HARDER_BELOW = {"visible": 0.91, "whole": 0.94}  # `whole` gains more from further passes
TRY_POSES_BELOW = 0.8
SMALLEST_SIDE = 48
_NO_RADIOGRAPHS = ("CT", "MR", "NM", "PT", "US")
REAL_FILM = "this model was trained on synthetic phantoms, and this is a real film"


class LungModel:
    """The compact segmenter and its grader. One instance may serve many threads.

    Args:
        segmenter, grader: The two networks, as ONNX.
        threads: How many threads one pass may use.
        name: What each result gives as its `model`.
        synthetic: Whether it was trained on phantoms, and so must refuse real films.
    """

    def __init__(
        self,
        segmenter: bytes,
        grader: bytes,
        threads: int = 1,
        name: str = "this study's",
        synthetic: bool = False,
    ) -> None:
        self.segmenter, self._grader = Session(segmenter, threads), Session(grader)
        self.name, self.synthetic = name, synthetic

    @staticmethod
    def files(work: str | Path | None) -> list[Path]:
        return [model_file(work, name) for name in FILES]

    @property
    def has_heart(self) -> bool:
        return self.segmenter.metadata.get("heart") == "yes"

    @property
    def extents(self) -> list[str]:
        return self.segmenter.metadata["extents"].split()

    def require_extent(self, extent: str) -> None:
        if extent not in (known := self.extents):
            raise ValueError(f"This model gives the extent {' or '.join(known)}, not {extent!r}.")

    def segment(self, film: Scan | np.ndarray, extent: str = "visible") -> Lungs:
        """The lungs of a 2-D array, or of what `read_picture` gives, whose header then counts."""
        self.require_extent(extent)
        film = film if isinstance(film, Scan) else Scan(film)
        picture, orientation = film.pixels, film.film_orientation
        header = Pose.undone_by(orientation.apply) if orientation else None
        if reason := _unfit(film) or (self.synthetic and _is_real(picture) and REAL_FILM):
            return Lungs("refused", reason, 0, picture, model=self.name)
        prediction, grade = self._predict(picture, extent, header)
        # A header that calls the film axial counts only if the anatomy bears it out, as it does
        # after dcm2niix, which stores the rows from the bottom up.
        looks_mirrored = not header and prediction.mirrored > 0.5
        if looks_mirrored and (axial := Pose.undone_by(film.orientation.apply)).mirrored:
            header, (prediction, grade) = axial, self._predict(picture, extent, axial)
        if reason := verdict.refusal(prediction):
            return Lungs("refused", reason, 0, picture, model=self.name)

        doubts = verdict.doubts(prediction, grade, header)
        remarks = verdict.remarks(prediction, header)
        if prediction.has_ratio:
            remarks += verdict.ratio_remarks(prediction, bool(doubts), film.view)
        reason = "; ".join(doubts + remarks)
        status: Status = "review" if doubts else "accepted"
        return Lungs(status, reason, grade, picture, prediction, self.name)

    def grade(self, lungs: Lungs, mask: np.ndarray) -> float:
        """The predicted IoU of any mask on the film that gave `lungs`; 0 on a refused one."""
        if mask.shape != lungs.picture.shape:
            raise ValueError(
                f"The mask's size, {mask.shape}, differs from the image's, {lungs.picture.shape}."
            )
        return self._grade(lungs.prediction, mask) if lungs.prediction and mask.any() else 0.0

    def _predict(
        self, picture: np.ndarray, extent: str, header: Pose | None
    ) -> tuple[Prediction, float]:
        prediction = passes.predict_upright(self.segmenter, picture, extent, header)
        grade = self._grade(prediction)
        if grade < TRY_POSES_BELOW and not verdict.refusal(prediction):
            other = passes.best_pose(self.segmenter, picture, prediction)
            prediction = max(prediction, other, key=self._grade)
        odd = prediction.frontal < verdict.SURE_ABOVE or prediction.mirrored > 0.02
        if odd or grade < TRY_HARDER_BELOW[extent]:
            prediction = passes.predict_augmented(self.segmenter, picture, prediction)
            grade = self._grade(prediction)
        return prediction, grade

    def _grade(self, prediction: Prediction, mask: np.ndarray | None = None) -> float:
        return float(self._grader(prediction.evidence(mask)[None])[0][0])


def _unfit(film: Scan) -> str:
    picture = film.pixels
    if film.modality in _NO_RADIOGRAPHS:
        return f"no radiograph: its header gives the modality {film.modality}"
    if min(picture.shape) < SMALLEST_SIDE:
        return f"too small: under {SMALLEST_SIDE} pixels a side"
    sample = picture[:: len(picture) // SMALLEST_SIDE, :: picture.shape[1] // SMALLEST_SIDE]
    return "blank" if (sample == sample[0, 0]).mean() > 0.99 else ""


def _is_real(picture: np.ndarray) -> bool:
    """The packaged network has learned to tell real chest films from phantoms."""
    return passes.predict_upright(_packaged(), picture, "visible").frontal > 0.5


@cache
def _packaged() -> Session:
    return Session(model_file(None, FILES[0]).read_bytes())
