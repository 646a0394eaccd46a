"""Finding the images among the paths that a user gives, and naming them."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import count
from pathlib import Path, PurePosixPath

from lunglab.files import OutputFolder, walk
from lunglab.images.reading import SUFFIXES, is_dicom, stem


def find_images(inputs: list[Path]) -> dict[str, Path]:
    """Each image by its label: its path below the inputs, never an absolute one.

    A folder gives its files with an image's suffix, and DICOM files whatever their name. What
    lunglab wrote in or below it is left out.
    """
    inputs = list(dict.fromkeys(Path(os.path.abspath(path)) for path in inputs))
    if missing := [path for path in inputs if not path.exists()]:
        raise ValueError(f"{missing[0]} does not exist.")
    root, labels = _common_folder(inputs), {}
    for path in inputs:
        for file in _images_below(path) if path.is_dir() else [path]:
            label = file.relative_to(root or path.parent).as_posix()
            labels[file] = label.encode(errors="replace").decode()  # a name need not be UTF-8
    if not labels:
        raise ValueError(f"There are no images in {', '.join(map(str, inputs))}.")
    return dict(zip(distinct(labels.values()), labels, strict=True))


def output_stems(labels: Iterable[str]) -> list[str]:
    """Labels without their suffix, which stays on where two would otherwise share a name."""
    paths = list(map(PurePosixPath, labels))
    bare = [str(path.with_name(stem(Path(path.name)) or path.name)) for path in paths]
    uses = Counter(name.casefold() for name in bare)
    return distinct(
        name if uses[name.casefold()] == 1 else str(path)
        for name, path in zip(bare, paths, strict=True)
    )


def distinct(names: Iterable[str]) -> list[str]:
    """With numbers added to repeats, even those that only some file systems see as repeats."""
    taken: dict[str, str] = {}
    for name in names:
        tries = (name if number == 1 else f"{name} ({number})" for number in count(1))
        free = next(text for text in tries if text.casefold() not in taken)
        taken[free.casefold()] = free
    return list(taken.values())


def _common_folder(inputs: list[Path]) -> Path | None:
    """The folder that holds all inputs, unless paths below it could name the user."""
    if len({path.anchor for path in inputs}) > 1:
        return None
    folders = {path if path.is_dir() else path.parent for path in inputs}
    root = Path(os.path.commonpath(folders))
    return None if len(folders) > 1 and root in Path.home().parents else root


def _images_below(folder: Path) -> Iterator[Path]:
    @cache
    def written(below: Path) -> set[Path]:
        above = set() if below == folder else written(below.parent)
        here = OutputFolder(below).ever_written()
        return above | {below / name for name in here} if here else above

    for file in walk(folder):
        if file in written(file.parent):
            continue
        try:
            if file.name.lower().endswith(SUFFIXES) or (file.name != "DICOMDIR" and is_dicom(file)):
                yield file
        except OSError:
            yield file  # it gets an error row
