"""One job's files in an output folder: whether they still stand, and replacing them."""

import errno
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from lunglab.commands.jobs import Entry, Job, Row
from lunglab.files import OutputFolder, digest
from lunglab.images.reading import read_mask

EDITED = "its mask was edited after lunglab wrote it"
_IMAGE_STARTS = (b"\x89PNG", b"\xff\xd8", b"\x1f\x8b", bytes(128) + b"DICM")


class Outcome(NamedTuple):
    """What a job gives: rows of values that JSON can hold, and files by their names."""

    rows: list[Row]
    files: Mapping[str, bytes] = {}


class Attempt(NamedTuple):
    """A job's sources as they were read, and its outcome or why there is none."""

    state: str
    content: str
    outcome: Outcome | str


def whole_files(entry: Entry, folder: OutputFolder) -> dict[str, str]:
    """The digest of each of an entry's files that is as written, or that the user has edited."""
    stamps = {name: stamp for name in entry.files if (stamp := folder.stamp(name))}
    return {
        name: stamp
        for name, stamp in stamps.items()
        if stamp == entry.files[name] or not (folder.owns(name) or remove_if_damaged(name, folder))
    }


def remove_if_damaged(name: str, folder: OutputFolder) -> bool:
    """A crash or a broken copy leaves a file empty, or an image cut short. No edit does."""
    path = folder.path / name
    if not path.is_file() or folder.owns(name):
        return False
    content = path.read_bytes()
    with suppress(ValueError):
        if content.startswith(_IMAGE_STARTS):
            read_mask(path)
        if content.strip(b"\0"):
            return False
    path.unlink()
    return True


def save(earlier: Entry, job: Job, recipe: str, attempt: Attempt, folder: OutputFolder) -> Entry:
    """Put an attempt's files in the place of the earlier ones, and give the job's new entry."""
    same, outcome = attempt.content == earlier.content, attempt.outcome
    if isinstance(outcome, Outcome):
        outcome = _write(outcome, set(earlier.files) if same else set(), folder)
    if isinstance(outcome, Outcome):
        files = {name: digest(data) for name, data in outcome.files.items()}
        entry = replace(earlier, recipe=recipe, extras=sorted(job.extras), files=files)
        rows = outcome.rows
    else:
        # A failure on the same bytes, or on a drive that is away, costs no earlier file.
        files = earlier.files if same or not attempt.content else {}
        entry = replace(earlier, recipe="", files=files)
        rows = [{"status": "error", "reason": outcome}]
    for name in earlier.files.keys() - entry.files.keys():
        folder.remove(name)
    content = attempt.content or (earlier.content if entry.files else "")
    return replace(entry, state=attempt.state, content=content, rows=[job.cells | r for r in rows])


def rows_of(entry: Entry, found: dict[str, str]) -> list[Row]:
    """An entry's rows as they stand, given the digests of its files."""
    rows = [{"file": entry.label, "id": entry.name} | row for row in entry.rows]
    for row in rows:
        written, stamp = entry.files.get(row.get("mask", "")), found.get(row.get("mask", ""))
        row |= {"content": entry.content, "mask_digest": stamp or written}
        if stamp and stamp != written:
            row |= {"edited": True, "reason": joined(row.get("reason"), EDITED)}
        if "crop" in row and row["crop"] not in found:
            del row["crop"]
    return rows


def joined(*reasons: str | None) -> str:
    """Several reasons as one cell."""
    return "; ".join(filter(None, reasons))


def _write(outcome: Outcome, editable: set[str], folder: OutputFolder) -> Outcome | str:
    """Any of the `editable` files that the user has edited stays, in place of the new one."""
    edited = {name for name in editable if (folder.path / name).exists() and not folder.owns(name)}
    try:
        folder.write_all({name: data for name, data in outcome.files.items() if name not in edited})
    except ValueError as error:
        return str(error)
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise
        return f"Its mask cannot be written: {error.strerror}."
    return outcome
