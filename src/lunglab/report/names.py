"""Plain names for the identifiers of methods, metrics and sets, and their definitions."""

import re
import tomllib
from pathlib import Path

_ENTRIES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_NAMES = {key: entry[0] for kind in _ENTRIES.values() for key, entry in kind.items()}
_DEFINITIONS = {kind: dict(e for e in _ENTRIES[kind].values() if len(e) > 1) for kind in _ENTRIES}


def plain(identifier: object, column: str = "") -> str:
    """What a page calls a method, metric, set or column. Anything unknown stays as it is.

    An entry "COLUMN.IDENTIFIER" comes first, for an identifier that means two things.

    >>> plain("aoae")
    'Average of all networks'
    """
    return _NAMES.get(f"{column}.{identifier}") or _NAMES.get(str(identifier), str(identifier))


def label(column: object) -> str:
    """A column's or an axis's heading: its plain name, or else its own words."""
    text = str(column)
    if text in _NAMES or not re.fullmatch(r"[a-z]{2,}([_ ][a-z]+)*", text):
        return plain(text)
    return text.replace("_", " ").capitalize()


def definition(name: str) -> str:
    """What a plain name means, or nothing."""
    return next((terms[name] for terms in _DEFINITIONS.values() if name in terms), "")


def glossary(text: str) -> dict[str, dict[str, str]]:
    """By kind, the definition of each plain name that occurs in the text."""
    found = {
        kind: {name: terms[name] for name in sorted(terms, key=str.lower) if name in text}
        for kind, terms in _DEFINITIONS.items()
    }
    return {kind: terms for kind, terms in found.items() if terms}
