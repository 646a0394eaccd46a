"""`lunglab.segment` and `lunglab.grade`."""

from functools import lru_cache
from pathlib import Path

from lunglab.images.reading import Source, read_mask, read_picture
from lunglab.runtime import cores
from lunglab.xray.inference.model import LungModel, Lungs

_THREADS = min(cores(), 4)  # so small a network gains nothing from more


def segment(image: Source, extent: str = "visible", *, model: str | Path | None = None) -> Lungs:
    """Find the lungs on a frontal chest film, given as a file or an array.

    `extent` is "visible", or "whole" to include the lung behind the heart. `model` is a
    study's work folder, to use in place of the packaged model. Raises ValueError on bad input.

    >>> lungs = lunglab.segment("film.dcm")
    >>> lungs.status, lungs.predicted_iou, lungs.mask, lungs.left, lungs.right
    """
    return current_model(model).segment(read_picture(image).pixels, extent)


def grade(
    image: Source, mask: Source, extent: str = "visible", *, model: str | Path | None = None
) -> float:
    """Predict the IoU that a mask from any tool would have with a careful outline.

    An empty mask grades 0, as does any mask on a picture that `segment` refuses.
    """
    return current_model(model).grade(segment(image, extent, model=model), read_mask(mask))


def current_model(work: str | Path | None, threads: int = _THREADS) -> LungModel:
    # A study that is run again replaces its models; the times of change notice that.
    return _load(work, threads, *(file.stat().st_mtime_ns for file in LungModel.files(work)))


@lru_cache(maxsize=4)
def _load(work: str | Path | None, threads: int, *_: int) -> LungModel:
    return LungModel.load(work, threads)
