"""Pairing a folder of masks with films, by their names."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from operator import eq
from pathlib import Path

from lunglab.files import walk
from lunglab.images.formats import is_image, stem

_WORD = "(masks?|seg|segmentation|pred|prediction|labels?|lungs?|corrected)"
_MASK_WORDS = re.compile(rf"^({_WORD}[-_. ])+|([-_. ]{_WORD})+$")


def match_masks(folder: Path, names: Iterable[str]) -> tuple[dict[str, Path], list[Path]]:
    """The mask of each name, and the masks that belong to none.

    A name is a film's path without its suffix, such as "ward/a". Its mask is `a.png`,
    `a_mask.nii.gz` or the like. Subfolders count only where they must tell two films apart.
    """
    ending_in = defaultdict(list)
    for name in names:
        ending_in[_parts(name)[0]].append(name)
    matched: dict[str, Path] = {}
    strays = []
    for file in (file for file in walk(folder) if file.suffix == ".npy" or is_image(file)):
        last, *above = _parts(file.relative_to(folder).with_name(stem(file) or "_").as_posix())
        last = last if last in ending_in else _MASK_WORDS.sub("", last)
        fits = {name: _fit([last, *above], _parts(name)) for name in ending_in.get(last, ())}
        best = [name for name, fit in fits.items() if fit == max(fits.values())]
        if not best:
            strays.append(file)
        elif len(best) > 1:
            raise ValueError(
                f"{file} could be the mask of {best[0]} or of {best[1]}. Put it in a subfolder "
                "like its film's."
            )
        elif (other := matched.setdefault(best[0], file)) != file:
            raise ValueError(f"Both {other} and {file} are masks of {best[0]}. Keep one.")
    return matched, strays


def _parts(name: str) -> list[str]:
    """From the file's own name upwards."""
    return name.casefold().split("/")[::-1]


def _fit(first: list[str], second: list[str]) -> tuple[bool, int]:
    return first == second, sum(takewhile(bool, map(eq, first, second)))
