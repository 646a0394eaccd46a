"""A study's data sets, in their roles."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from lunglab.datasets import checks, phantoms
from lunglab.datasets.catalogue import Catalogue, set_name
from lunglab.datasets.dataset import Dataset
from lunglab.datasets.labels import has_tb
from lunglab.store import Store, key_of
from lunglab.study.settings.loading import Study

_CHECKS_VERSION = 1


@dataclass(frozen=True)
class Sets:
    train: Dataset | None
    test: list[Dataset]
    whole: list[Dataset]
    refuse: list[Dataset]
    slices: Dataset | None
    lesions: list[Dataset]
    absent: list[str]

    def roles(self) -> list[tuple[str, Dataset]]:
        """Each set with its role. One set may have several."""
        return [
            (role, dataset)
            for role, found in vars(self).items()
            for dataset in (found if isinstance(found, list) else [found])
            if isinstance(dataset, Dataset)
        ]

    def identities(self) -> pd.DataFrame:
        """A digest of each case's files, by which two reports can tell that they share it."""
        rows = {
            (dataset.name, name): key_of(contents)
            for _, dataset in self.roles()
            for name, contents in zip(dataset.cases.id, dataset.contents, strict=True)
        }
        return pd.DataFrame(
            [(*case, digest) for case, digest in rows.items()], columns=["dataset", "id", "digest"]
        )

    @property
    def tb_tests(self) -> list[Dataset]:
        """The test sets on which TB detection can be scored; none if it cannot be trained."""
        if not self.train or not _has_both_labels(self.train):
            return []
        return [dataset for dataset in self.test if _has_both_labels(dataset)]


def find_sets(study: Study, work: Path) -> Sets:
    """The sets that the settings name. Phantoms are drawn in `work` if they are not there."""
    data, folder = study.settings.data, study.data
    if data.phantoms:
        if folder:
            raise ValueError(f"The study {study.name} draws phantoms. For real data, run `cpu`.")
        folder = work / "phantoms" / f"{phantoms.VERSION}-{data.phantoms}"
        phantoms.write_phantoms(folder, data.phantoms)
    catalogue = Catalogue(folder)
    entries = [data.train, *data.test, *data.whole, *data.refuse, data.slices, *data.lesions]
    found = {entry: catalogue.find(entry) for entry in dict.fromkeys(entries) if entry}
    names = [set_name(entry) for entry in found]
    if twice := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"Two sets are named {min(twice)}. Rename a folder or a manifest.")

    def present(entries: list[str]) -> list[Dataset]:
        return [dataset for entry in dict.fromkeys(entries) if (dataset := found.get(entry))]

    train, slices, lesions = found.get(data.train), found.get(data.slices), present(data.lesions)
    if not (train or slices or lesions):
        where = f"below {folder}" if folder else "without --data"
        raise ValueError(
            f"None of {', '.join(filter(None, [data.train, data.slices, *data.lesions]))} was "
            f"found {where}. Each needs a folder of that name with a manifest.csv, or its "
            "published download: see `lunglab fetch --help`."
        )
    refuse = [
        Dataset(dataset.name, dataset.cases.assign(kind="ct"))
        if dataset is slices or any(dataset is other for other in lesions)
        else dataset
        for dataset in present(data.refuse)
    ]
    films = (present(data.test), present(data.whole), refuse) if train else ([], [], [])
    absent = [entry for entry, dataset in found.items() if dataset is None]
    return Sets(train, *films, slices, lesions, absent)


def require_sound(sets: Sets, store: Store) -> None:
    """Raise one error that lists every fault in the data."""
    contents = {"refuse": "pictures", "slices": "slices", "lesions": "lesions"}
    faults, digests = [], {}
    for role, dataset in sets.roles():
        # Row numbers are part of the messages, and not of the set's fingerprint.
        version = [_CHECKS_VERSION, dataset.cases.row]
        found = store.run(checks.inspect, version, dataset, contents.get(role, "films"))[0]
        faults += found[0]
        digests[dataset.name] = found[1]
    for taught in [sets.train, *sets.whole, *sets.refuse] if sets.train else []:
        for test in sets.test:
            faults += checks.leaks(taught, test, digests[taught.name], digests[test.name])
    if faults := list(dict.fromkeys(faults)):
        raise ValueError("The data has faults. Nothing was trained.\n  " + "\n  ".join(faults))


def _has_both_labels(dataset: Dataset) -> bool:
    try:
        return {0, 1} <= set(dataset.column("tb").map(has_tb))
    except ValueError:  # reported with the data's other faults
        return True
