"""A study's data sets, in their roles."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from lunglab.datasets import phantoms
from lunglab.datasets.catalogue import Catalogue, set_name
from lunglab.datasets.dataset import Dataset
from lunglab.datasets.labels import has_tb
from lunglab.store import key_of
from lunglab.study.settings.loading import Study

_LEADING = ("train", "slices", "lesions", "findings", "rated")  # each is enough for a study
_FILM_ROLES = ("test", "whole", "refuse", "heart", "unlabelled", "tb_test")


@dataclass(frozen=True)
class Sets:
    """The sets that were found, under the names of the `data` settings."""

    train: Dataset | None
    test: list[Dataset]
    whole: list[Dataset]
    refuse: list[Dataset]
    slices: Dataset | None
    lesions: list[Dataset]
    heart: list[Dataset]
    unlabelled: list[Dataset]
    tb_test: list[Dataset]
    findings: Dataset | None
    rated: Dataset | None
    scans: list[Dataset]
    absent: list[str]

    def roles(self, only: Iterable[str] | None = None) -> list[tuple[str, Dataset]]:
        """Each set with its role, of all roles or `only` these. One set may have several."""
        found = ((role, getattr(self, role)) for role in (vars(self) if only is None else only))
        listed = ((role, sets if isinstance(sets, list) else [sets]) for role, sets in found)
        return [(role, one) for role, sets in listed for one in sets if isinstance(one, Dataset)]

    def identities(self) -> pd.DataFrame:
        """A digest of each case's files, by which two reports can tell that they share it."""
        tables = [
            one.cases.assign(dataset=one.name, digest=list(map(key_of, one.contents)))
            for _, one in self.roles()
        ]
        return pd.concat(tables)[["dataset", "id", "digest"]].drop_duplicates(["dataset", "id"])

    @property
    def tb_tests(self) -> list[Dataset]:
        """The test sets on which TB detection can be scored; none if it cannot be trained."""
        if not self.train or not _has_both_labels(self.train):
            return []
        return [dataset for dataset in self.test + self.tb_test if _has_both_labels(dataset)]


def find_sets(study: Study, work: Path, scratch: Path | None = None) -> Sets:
    """The sets that the settings name. Phantoms that `work` lacks are drawn there, or in
    `scratch` if that is given."""
    data, folder = study.settings.data, study.data
    if data.phantoms:
        if folder:
            raise ValueError(f"The study {study.name} draws phantoms. For real data, run `cpu`.")
        name = Path("phantoms", key_of(phantoms.write_phantoms, data.phantoms)[:10])
        folder = (work if not scratch or phantoms.are_whole(work / name) else scratch) / name
        phantoms.write_phantoms(folder, data.phantoms)
    catalogue = Catalogue(folder)
    listed = data.model_dump(exclude={"phantoms"})
    entries = {role: [e] if isinstance(e, str) else e for role, e in listed.items()}
    found = {e: catalogue.find(e) for e in dict.fromkeys(chain(*entries.values())) if e}
    names = [set_name(entry) for entry in found]
    if twice := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"Two sets are named {min(twice)}. Rename a folder or a manifest.")
    present = {
        role: [dataset for entry in dict.fromkeys(wanted) if (dataset := found.get(entry))]
        for role, wanted in entries.items()
    }
    if not any(listed[role] for role in _LEADING):
        raise ValueError(f"The study {study.name} names no data. Add --set data.train=MANIFEST.")
    if not any(present[role] for role in _LEADING):
        where = f"below {folder}" if folder else "without --data"
        wanted = filter(None, chain(*(entries[role] for role in _LEADING)))
        raise ValueError(
            f"None of {', '.join(wanted)} was found {where}. Each needs a folder of that name "
            "with a manifest.csv, or its published download: see `lunglab fetch --help`."
        )
    ct = {dataset.name for dataset in present["slices"] + present["lesions"]}
    present["refuse"] = [
        replace(dataset, cases=dataset.cases.assign(kind="ct")) if dataset.name in ct else dataset
        for dataset in present["refuse"]
    ]
    if not present["train"]:
        present |= {role: [] for role in _FILM_ROLES}
    roles: dict[str, Any] = {
        role: next(iter(sets), None) if isinstance(listed[role], str) else sets
        for role, sets in present.items()
    }
    return Sets(**roles, absent=[entry for entry, dataset in found.items() if dataset is None])


def _has_both_labels(dataset: Dataset) -> bool:
    try:
        return {0, 1} <= set(dataset.column("tb").map(has_tb))
    except ValueError:  # reported with the data's other faults
        return True
