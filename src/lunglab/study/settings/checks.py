"""Checking a study's data and its candidate segmenters, before any training."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from lunglab.datasets import checks
from lunglab.datasets.dataset import Dataset
from lunglab.store import Store
from lunglab.study.settings.loading import Study, preset_values
from lunglab.study.settings.sets import Sets
from lunglab.xray.paper.imported import MapFolder
from lunglab.xray.paper.options import Candidate

# What each role's cases must hold, where that is not a film with its mask.
_CONTENTS = {
    **dict.fromkeys(["refuse", "unlabelled", "tb_test"], "pictures"),
    **{role: role for role in ("slices", "lesions", "findings", "rated", "scans")},
    "heart": "hearts",
}


def require_sound(sets: Sets, store: Store) -> None:
    """Raise one error that lists every fault in the data."""
    faults, digests = [], {}
    for role, dataset in sets.roles():
        arguments = dataset, _CONTENTS.get(role, "films"), dataset.cases.row
        found, digests[dataset.name] = store.run(_inspect, arguments)
        faults += found
    others = [*sets.whole, *sets.refuse, *sets.heart, *sets.unlabelled]
    for taught in [sets.train, *others] if sets.train else []:
        for test in sets.test + sets.tb_test:
            faults += checks.leaks(taught, test, digests[taught.name], digests[test.name])
    if faults := list(dict.fromkeys(faults)):
        raise ValueError("The data has faults. Nothing was trained.\n  " + "\n  ".join(faults))


def require_usable(study: Study, sets: Sets) -> None:
    """Raise one error that names every candidate segmenter that could not take part."""
    faults = [
        f"Candidate {name}: {fault}."
        for name, candidate in study.settings.segmenters.chosen.items()
        for fault in (_faults(candidate, sets, study.settings.films.side) if sets.train else [])
    ]
    if faults:
        raise ValueError("\n".join([*faults, "Nothing was trained."]))


def _inspect(dataset: Dataset, contents: Any, rows: pd.Series) -> Any:
    """`rows` are for the key: they are part of the messages, and not of the set's fingerprint."""
    return checks.inspect(dataset, contents)


def _faults(candidate: Candidate, sets: Sets, side: int) -> Iterator[str]:
    known = [*preset_values("paper").values(), *preset_values("demo").values()]
    if candidate.depth:
        if side % 2**candidate.depth:
            yield f"a side of {side} cannot be halved {candidate.depth} times"
    elif candidate.folder:
        for dataset in filter(None, [sets.train, *sets.test]):
            try:
                MapFolder(Path(candidate.folder)).match(dataset)
            except ValueError as error:
                yield str(error)
    elif not (candidate.is_deeplab and candidate.encoder in known):  # which spares torch's import
        from lunglab.xray.paper.networks import fault

        yield from filter(None, [fault(candidate, side)])
