"""Finding the images among the paths that a user gives, and naming them."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import count
from pathlib import Path, PurePosixPath

from lunglab.files import OutputFolder, walk
from lunglab.images.formats import files_of, is_image, stem

_STUDY = "lunglab-study.json"  # marks a work folder


def survey(inputs: list[Path]) -> tuple[dict[str, Path], Counter[str]]:
    """The images among these files and folders, by label; and how many others, by kind.

    A label is the path below the inputs, never an absolute one.
    """
    inputs = list(dict.fromkeys(Path(os.path.abspath(path)) for path in inputs))
    if missing := [path for path in inputs if not path.exists()]:
        raise ValueError(f"{missing[0]} does not exist.")
    root, labels, others, skipped = common_folder(inputs), {}, [], Counter[str]()
    for path in inputs:
        for file in files_below(path, skipped) if path.is_dir() else [path]:
            if file == path or is_image(file):
                label = file.relative_to(root or path.parent).as_posix()
                labels[file] = label.encode(errors="replace").decode()  # a name need not be UTF-8
            else:
                others.append(file)
    read = {file for path in labels for file in files_of(path)} if others else set()
    kinds = (file.suffix.lower() or "with no suffix" for file in others if file not in read)
    skipped.update(kind.encode(errors="replace").decode() for kind in kinds)
    return dict(zip(distinct(labels.values()), labels, strict=True)), skipped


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


def common_folder(inputs: list[Path]) -> Path | None:
    """The folder that holds all inputs, unless paths below it could name the user."""
    if len({path.anchor for path in inputs}) > 1:
        return None
    folders = {path if path.is_dir() else path.parent for path in inputs}
    root = Path(os.path.commonpath(folders))
    return None if len(folders) > 1 and root in Path.home().parents else root


def files_below(folder: Path, skipped: Counter[str]) -> Iterator[Path]:
    """A folder's files, but for hidden ones and lunglab's own, which are counted in `skipped`."""

    @cache
    def written(below: Path) -> set[Path]:
        above = set() if below == folder else written(below.parent)
        here = OutputFolder(below).ever_written()
        return above | {below / name for name in here} if here else above

    def passed(path: Path) -> None:
        if not path.name.startswith((".lunglab-", ".DS_Store")):
            skipped["hidden" if path.name.startswith(".") else "folder that cannot be opened"] += 1

    for file in walk(folder, last=lambda names: _STUDY in names, passed=passed):
        if file in written(file.parent):
            skipped["of lunglab's own output"] += 1
        else:
            yield file
