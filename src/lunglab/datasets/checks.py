"""Everything that is wrong with a study's data, found before any training."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np

from lunglab.datasets.cases import patient_id
from lunglab.datasets.dataset import Dataset
from lunglab.datasets.labels import diagnosis, has_tb
from lunglab.datasets.tables import number
from lunglab.images.ct import require_ct
from lunglab.images.placing import place
from lunglab.images.scan import Scan
from lunglab.progress import progress
from lunglab.store import key_of

Content = Literal["films", "hearts", "pictures", "slices", "lesions", "findings", "rated", "scans"]
_CT = ("slices", "lesions", "findings", "rated", "scans")
# The masks that each kind of set is read for. Some case must have each but `ignore`.
_MASKS = {
    "films": ["masks"],
    "hearts": ["masks", "heart"],
    "lesions": ["masks"],
    "scans": ["masks", "ignore"],
}
_MASK_NAMES = {"masks": "mask", "heart": "heart mask", "ignore": "ignore mask"}


def inspect(dataset: Dataset, content: Content) -> tuple[list[str], list[str]]:
    """The set's faults, each with its row, and a digest of each case's pixels."""
    faults, digests, flat = [], [], False
    repeated = dataset.cases.id.duplicated()
    for index in progress(range(len(dataset)), f"checking {dataset.name}"):
        problems, pixels = _inspect_case(dataset, index, content)
        problems += ["it repeats an earlier row's id or image"] * bool(repeated[index])
        faults += [f"{dataset.name}, {dataset.cases.row[index]}: {problem}" for problem in problems]
        digests.append("" if pixels is None else key_of(pixels))
        flat |= pixels is not None and pixels.ndim == 2
    return faults + [f"{dataset.name}: {p}" for p in _set_faults(dataset, content, flat)], digests


def leaks(
    train: Dataset, test: Dataset, train_digests: list[str], test_digests: list[str]
) -> Iterator[str]:
    """The test cases whose patient or pixels are also in the training set."""
    marks = {"patient": (train.cases.patient, test.cases.patient)}
    if not train.has_patients and not test.has_patients:
        marks["DICOM patient ID"] = (
            train.cases.image.map(patient_id),
            test.cases.image.map(patient_id),
        )
    for what, (ours, theirs) in (marks | {"image": (train_digests, test_digests)}).items():
        rows = dict(zip(ours, train.cases.row, strict=True))
        for value, row in zip(theirs, test.cases.row, strict=True):
            if value and value in rows:
                yield f"{test.name}, {row}: the {what} is also in {train.name}, {rows[value]}"


def _set_faults(dataset: Dataset, content: Content, flat: bool) -> Iterator[str]:
    for column in _MASKS.get(content, []):
        if column != "ignore" and not len(dataset.with_masks(column)):
            yield f"no case has a {_MASK_NAMES[column]}"
    if content in _CT and flat and not dataset.has_patients:
        yield (
            "CT slices need a `patient` column. Without it, one scan's slices would be both "
            "trained and tested on"
        )
    if content == "findings" and dataset.marks is None:
        yield "it needs a findings.csv beside its manifest, with the columns id, x, y, diameter_mm"
    elif content == "findings" and dataset.marks is not None:
        for name in sorted(set(dataset.marks.id) - set(dataset.cases.id)):
            yield f"its findings name {name!r}, which is no id in its manifest"


def _inspect_case(
    dataset: Dataset, index: int, content: Content
) -> tuple[list[str], np.ndarray | None]:
    case, problems = dataset.cases.iloc[index], []

    def attempt(action: Callable[..., Any], *arguments: object, **options: object) -> Any:
        try:
            return action(*arguments, **options)
        except ValueError as error:
            problems.append(str(error).rstrip("."))
            return None

    if not case.patient:
        problems.append("the patient is blank")
    if content in ("films", "hearts", "pictures"):
        attempt(has_tb, case.get("tb", ""))
    if content == "slices" or (content == "rated" and case.get("label")):
        attempt(diagnosis, case.get("label", ""))
    for column in {"hearts": ["ctr"], "rated": ["rating", "diameter_mm"]}.get(content, []):
        attempt(number, case.get(column, ""), column)

    scan = attempt(dataset.scan, index, flat=content not in ("lesions", "scans"))
    if scan and content in _CT:
        attempt(require_ct, scan, "it")
    if scan and content in ("findings", "rated", "scans") and not scan.spacing:
        problems.append(f"it needs a spacing, and {scan.spacing_note}")
    if scan and content == "scans" and scan.pixels.ndim == 2:
        problems.append("it is one slice, not a scan")
    if scan and content == "findings":
        problems += _mark_faults(dataset, case.id, scan.pixels.shape)
    for column in _MASKS.get(content, []):
        mask, name = attempt(dataset.mask, index, column), _MASK_NAMES[column]
        if mask is not None and scan:
            attempt(place, Scan(mask), scan)
        if mask is not None and content not in _CT and not mask.any():
            problems.append(f"the {name} is empty")
    return list(dict.fromkeys(problems)), scan and scan.pixels


def _mark_faults(dataset: Dataset, case: str, shape: tuple[int, ...]) -> Iterator[str]:
    marks = dataset.findings if dataset.marks is None else dataset.marks
    for _, x, y, diameter, kind in marks[marks.id == case].itertuples(index=False):
        if kind not in ("nodule", "ignore"):
            yield f"the kind of a finding is {kind!r}, not nodule or ignore"
        elif kind == "nodule" and not (0 <= x < shape[1] and 0 <= y < shape[0]):
            yield f"its finding at {x:g},{y:g} is outside the picture"
        elif not diameter > 0:
            yield f"its finding at {x:g},{y:g} has no diameter_mm"
