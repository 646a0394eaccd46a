"""A reviewer's decisions, as the review desk saves them or as someone types them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from lunglab.commands.jobs import Row
from lunglab.datasets.tables import read_table

_WORDS = {"": ""}
_WORDS |= dict.fromkeys(("accept", "accepted", "a", "yes", "y", "true", "1"), "accept")
_WORDS |= dict.fromkeys(("reject", "rejected", "r", "no", "n", "false", "0"), "reject")


class Decision(NamedTuple):
    place: str  # its file and row, for messages
    file: str
    mask: str
    decision: str  # "accept", "reject", or "" to withdraw one
    version: str  # of the mask that the reviewer saw; blank in a typed list


def read_decisions(path: Path) -> list[Decision]:
    """The rows of a table with the columns `file` and `decision`."""
    decisions = []
    for number, cells in read_table(path, "decision"):
        place, word = f"{path.name}, row {number}", cells["decision"]
        if word.casefold() not in _WORDS:
            raise ValueError(f"{place}: {word!r} is no decision. Write accept, reject or nothing.")
        if not {"file", "image"} & set(cells):
            raise ValueError(f"{path.name} has no column named 'file'.")
        file, mask = (
            cell.replace("\\", "/").removeprefix("./")
            for cell in (cells.get("file") or cells.get("image", ""), cells.get("mask", ""))
        )
        version = cells.get("version", "").lower()
        decisions.append(Decision(place, file, mask, _WORDS[word.casefold()], version))
    return decisions


def paired(decisions: list[Decision], rows: Iterable[Row]) -> Iterator[tuple[Decision, Row]]:
    """Each decision with the row that it is about. Raises ValueError if that is in doubt."""
    versions, named, said = {}, defaultdict(list), dict[str, Decision]()
    for row in rows:
        versions[row.get("version")] = row
        named[row["file"]].append(row)
    for given in decisions:
        row = versions.get(given.version) or _named(given, named[given.file])
        if (other := said.setdefault(row["id"], given)).decision != given.decision:
            raise ValueError(f"{given.place} and {other.place} disagree on {row['file']}.")
        yield given, row


def _named(given: Decision, rows: list[Row]) -> Row:
    rows = [row for row in rows if row.get("mask") == given.mask] or rows
    if not rows:
        raise ValueError(f"{given.place}: the output folder has no film named {given.file!r}.")
    if len(rows) > 1:
        raise ValueError(f"{given.place}: {given.file} has several masks. Add a `mask` column.")
    return rows[0]
