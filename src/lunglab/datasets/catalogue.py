"""Finding a set: by its path, or by its name below a data folder."""

from functools import cached_property
from pathlib import Path

from lunglab.datasets.dataset import Dataset
from lunglab.datasets.layouts import read_published
from lunglab.datasets.manifest import read_manifest
from lunglab.datasets.tables import TABLE_SUFFIXES
from lunglab.files import walk

_MANIFESTS = [f"manifest{suffix}" for suffix in TABLE_SUFFIXES]


def is_path(entry: str) -> bool:
    return any(mark in entry for mark in "/\\") or entry.lower().endswith(TABLE_SUFFIXES)


def set_name(entry: str) -> str:
    """A set is named after its folder, or after its manifest if that has a name of its own."""
    path = Path(entry)
    if path.name.lower() in _MANIFESTS:
        return path.parent.name
    return path.stem if path.suffix.lower() in TABLE_SUFFIXES else path.name


class Catalogue:
    def __init__(self, folder: Path | None) -> None:
        if folder and not folder.is_dir():
            raise ValueError(f"The data folder {folder} does not exist.")
        self.folder = folder

    def find(self, entry: str) -> Dataset | None:
        """The set, or None if it is a name that the folder lacks. A wrong path is an error."""
        name = set_name(entry)
        if not is_path(entry):
            return self._named(name)
        if not Path(entry).is_dir():
            return read_manifest(Path(entry), name)
        if found := Catalogue(Path(entry))._named(name):
            return found
        raise ValueError(f"{entry} holds no manifest.csv.")

    def _named(self, name: str) -> Dataset | None:
        manifests = [
            file
            for file in self._files
            if file.name.lower() in _MANIFESTS and file.parent.name.lower() == name.lower()
        ]
        # A spreadsheet is often kept beside the CSV that was saved from it.
        manifests = [file for file in manifests if file.suffix.lower() != ".xlsx"] or manifests
        if len(manifests) > 1:
            raise ValueError(f"Two sets are named {name}: {manifests[0]} and {manifests[1]}.")
        return read_manifest(manifests[0], name) if manifests else read_published(name, self._files)

    @cached_property
    def _files(self) -> list[Path]:
        def is_set(names: list[str]) -> bool:
            return any(name.lower() in _MANIFESTS for name in names)

        return list(walk(self.folder, last=is_set)) if self.folder else []
