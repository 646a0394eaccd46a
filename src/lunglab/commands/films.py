"""The films that a command is given: in files and folders, or listed in manifests."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from lunglab.commands.inputs import common_folder, survey
from lunglab.datasets.cases import manifest_cases
from lunglab.datasets.tables import TABLE_SUFFIXES, MissingColumn, number
from lunglab.images.reading import read_picture
from lunglab.images.scan import Scan

OTHER_EXTENT = {"visible": "whole", "whole": "visible"}


@dataclass(frozen=True)
class Film:
    """A film's file, and what its manifest says of it, if it is in one."""

    label: str
    image: Path
    masks: tuple[Path, ...] = ()
    heart: tuple[Path, ...] = ()
    cells: dict[str, str] = field(default_factory=dict)  # its whole row
    roots: tuple[Path, ...] = ()  # the folders from which its files are named
    prediction: tuple[Path, ...] = ()  # another tool's mask, to be scored against `masks`

    @property
    def stated(self) -> tuple[str, str]:
        """The spacing and the view that its manifest gives, which overrule its header's."""
        view = re.match(r"[AP]{2}\b", self.cells.get("view", "").upper())
        return self.cells.get("spacing", ""), view[0] if view else ""

    def read(self) -> Scan:
        scan, (spacing, view) = read_picture(self.image), self.stated
        return replace(scan.with_spacing(number(spacing, "spacing")), view=view or scan.view)

    def label_of(self, paths: tuple[Path, ...]) -> str:
        return " + ".join(_label(path, self.roots) for path in paths)


def find_films(inputs: list[Path], without: Path | None = None) -> tuple[list[Film], list[str]]:
    """The films in these files, folders and manifests, and a sentence on any other files.

    `without` is a folder of masks, which may lie among the films.
    """
    films, paths = [], []
    for path in dict.fromkeys(inputs):
        if path.suffix.lower() not in TABLE_SUFFIXES or path.is_dir():
            paths.append(path)
            continue
        try:
            films += listed_films(path)
        except MissingColumn:
            if len(inputs) == 1:
                raise
            paths.append(path)  # `segment films/*` names notes too, which get an error row
    images, skipped = survey(paths) if paths else ({}, Counter())
    masks = without and _normal(without)
    films += [Film(label, path) for label, path in images.items() if masks not in path.parents]
    once: dict[Path, Film] = {}
    for film in films:
        once.setdefault(_normal(film.image), film)
    listed = ", ".join(f"{count} {kind}" for kind, count in skipped.most_common())
    notes = [f"Files passed over: {listed}."] if skipped else []
    if not once:
        names = ", ".join(map(str, inputs))
        raise ValueError(" ".join([f"There are no images in {names}.", *notes]))
    return list(once.values()), notes


def listed_films(manifest: Path, extent: str = "") -> list[Film]:
    """A film for each row of a manifest. With an `extent`, it must list masks of that extent."""
    manifest = manifest.absolute()
    cases = manifest_cases(manifest)
    if extent and not any(case["masks"] for case in cases):
        raise ValueError(f"{manifest.name} names no masks. It needs a `mask` column.")
    stated = {case["cells"].get("extent") for case in cases}
    if extent and (other := OTHER_EXTENT.get(extent)) in stated:
        raise ValueError(f"{manifest.name} lists masks of the {other} lung. Give --extent {other}.")
    paths = [_normal(path) for case in cases for path in (case["image"], *case["masks"])]
    home = _normal(manifest.parent)
    outside = [path for path in paths if not path.is_relative_to(home)]
    roots = tuple(filter(None, [home, common_folder(outside) if outside else None]))
    return [
        Film(
            _label(c["image"], roots), c["image"], c["masks"], c.get("heart", ()), c["cells"], roots
        )
        for c in cases
    ]


def _label(path: Path, roots: tuple[Path, ...]) -> str:
    """Never an absolute path, which could name the user."""
    path = _normal(path)
    root = next((root for root in roots if path.is_relative_to(root)), path.parent)
    return path.relative_to(root).as_posix()


def _normal(path: Path) -> Path:
    return Path(os.path.abspath(path))
