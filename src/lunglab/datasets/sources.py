"""Where the public sets come from, whom to credit, and on what terms."""

import tomllib
from pathlib import Path
from typing import NamedTuple


class Origin(NamedTuple):
    credit: str
    terms: str
    how: str  # to get it, or the part that `lunglab fetch` cannot
    url: str = ""  # of its zip file
    checksum: str | None = None  # None where none is published; the size is checked instead
    size: int | None = None


_LISTED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
ORIGINS = {name: Origin(**entry) for name, entry in _LISTED.items()}
_PHANTOM = Origin("Synthetic: drawn by lunglab.", "No restrictions.", "")
_OWN = Origin("Supplied by the study's author.", "Not stated.", "")


def origin(name: str) -> Origin:
    return _PHANTOM if name.startswith("phantom_") else ORIGINS.get(name, _OWN)
