"""`lunglab.segment`, `lunglab.grade` and `lunglab.detect_tb`."""

from functools import lru_cache
from pathlib import Path

from lunglab.images.reading import Source, read_mask, read_picture
from lunglab.runtime import cores, model_file, model_name, trained_on_phantoms
from lunglab.xray.inference.lungs import Lungs
from lunglab.xray.inference.model import LungModel
from lunglab.xray.inference.tuberculosis import FILE, TbModel, Tuberculosis

_THREADS = min(cores(), 4)  # such small networks gain nothing from more


def segment(image: Source, extent: str = "visible", *, model: str | Path | None = None) -> Lungs:
    """Find the lungs and the heart on a frontal chest film.

    Args:
        image: A file, a PIL image, or an array (row, column), with or without colour, in any
            range of values. A file's header says which side is the patient's left.
        extent: "visible", or "whole" to include the lung behind the heart.
        model: A study's work folder, to use in place of the packaged model.

    Returns:
        The masks at the film's size, the cardiothoracic ratio, and whether to trust them. A
        picture that is no frontal chest film has the status "refused", and no masks.

    Raises:
        ValueError: If the image cannot be read, or an argument is wrong.

    >>> lungs = lunglab.segment("film.dcm")
    >>> lungs.status, lungs.predicted_iou, lungs.mask, lungs.left, lungs.heart, lungs.ctr
    """
    return current_model(model).segment(read_picture(image), extent)


def grade(
    image: Source, mask: Source, extent: str = "visible", *, model: str | Path | None = None
) -> float:
    """Predict the IoU that a lung mask from any tool would have with a careful outline.

    Args:
        image, extent, model: As for `segment`.
        mask: A file or an array of the film's size. A file with a header is placed by it.

    Returns:
        From 0 to 1. An empty mask grades 0, as does any mask on a picture that `segment` refuses.

    >>> lunglab.grade("film.dcm", "mask.nii.gz")
    """
    lung_model, film = current_model(model), read_picture(image)
    return lung_model.grade(lung_model.segment(film, extent), read_mask(mask, on=film))


def detect_tb(image: Source, *, model: str | Path | None = None) -> Tuberculosis:
    """Score a frontal chest film for tuberculosis. For research; it is no diagnosis.

    The score ranks films well at other hospitals, but its threshold must be set anew at each.
    It was trained on TB against normal films, so other lung diseases raise it too.

    Args:
        image, model: As for `segment`. A work folder with no TB model of its own, such as an
            adapted one, gives the lungs, and the packaged model the score.

    Returns:
        The `score` from 0 to 1 and its `heat` map; both are None if the film was refused.

    >>> found = lunglab.detect_tb("film.dcm")
    >>> found.score, found.heat, found.status, found.reason
    """
    return current_tb_model(model).detect(segment(image, model=model))


def current_model(work: str | Path | None, threads: int = _THREADS) -> LungModel:
    """The lung model of a work folder, or the packaged one; loaded once until its files change."""
    return _lung_model(work, threads, *(file.stat().st_mtime_ns for file in LungModel.files(work)))


def current_tb_model(work: str | Path | None, threads: int = _THREADS) -> TbModel:
    """As `current_model`, for the TB score."""
    return _tb_model(*tb_version(work), threads)


def tb_version(work: str | Path | None) -> tuple[str | Path | None, int]:
    """Whose TB model serves this work folder, and when it was written."""
    work = work if work and Path(work, "models", FILE).expanduser().exists() else None
    return work, model_file(work, FILE).stat().st_mtime_ns


@lru_cache(maxsize=4)
def _lung_model(work: str | Path | None, threads: int, *_: int) -> LungModel:
    segmenter, grader = (file.read_bytes() for file in LungModel.files(work))
    name = model_name(work, segmenter, grader)
    return LungModel(segmenter, grader, threads, name, trained_on_phantoms(work))


@lru_cache(maxsize=2)
def _tb_model(work: str | Path | None, _: int, threads: int) -> TbModel:
    model = model_file(work, FILE).read_bytes()
    return TbModel(model, threads, model_name(work, model))
