"""Checking a study's candidate segmenters before any training."""

from pathlib import Path

from lunglab.study.settings.loading import PRESETS, Study
from lunglab.study.settings.sets import Sets
from lunglab.xray.paper.imported import MapFolder
from lunglab.xray.paper.options import Candidate


def require_usable(study: Study, sets: Sets) -> None:
    """Raise one error that names every candidate that could not take part."""
    if not sets.train:
        return
    side, faults = study.settings.films.side, []
    presets = [Study.load(name).settings.segmenters.candidates.values() for name in PRESETS]
    known = {
        (c.architecture, c.encoder) for candidates in presets for c in candidates if c.architecture
    }
    for name, candidate in study.settings.segmenters.chosen.items():
        if (candidate.architecture, candidate.encoder) not in known:
            faults += [
                f"Candidate {name}: {fault}." for fault in _faults(candidate, sets, side) if fault
            ]
    if faults:
        raise ValueError("\n".join([*faults, "Nothing was trained."]))


def _faults(candidate: Candidate, sets: Sets, side: int) -> list[str | None]:
    if candidate.depth:
        return [
            f"a side of {side} cannot be halved {candidate.depth} times"
            if side % 2**candidate.depth
            else None
        ]
    if not candidate.folder:
        from lunglab.xray.paper.networks import fault

        return [fault(candidate, side)]
    faults: list[str | None] = []
    for dataset in filter(None, [sets.train, *sets.test]):
        try:
            MapFolder(Path(candidate.folder)).match(dataset)
        except ValueError as error:
            faults.append(str(error))
    return faults
