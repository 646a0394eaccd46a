"""Which of the user's files a piece of code reads, so that editing one makes its result stale."""

import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from weakref import WeakSet

from lunglab.files import file_digest
from lunglab.store.source import PACKAGE, is_library

_SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr", sys.prefix, sys.base_prefix)


class Reads:
    """Notes the files that Python opens from now on, and for as long as this object lives."""

    def __init__(self) -> None:
        self.read: set[str] = set()
        self.written: set[str] = set()
        _watchers().add(self)

    def digests(self, outside: Iterable[Path] = ()) -> dict[str, str]:
        """Each file that was read and not written, unless it lies in one of the folders."""
        places = [*map(Path, _SYSTEM), PACKAGE, *outside]
        return {
            str(file): file_digest(file)
            for file in map(Path, sorted(self.read - self.written))
            if file.suffix not in (".py", ".pyc", ".ipynb")
            and not any(part.startswith(".") for part in file.parts)  # settings and caches
            and not any(map(file.is_relative_to, places))
            and not is_library(file)
            and file.is_file()
        }


@cache
def since_start() -> Reads:
    """What a kernel has read, if it called this before its first cell."""
    return Reads()


def changed(digests: dict[str, str]) -> list[Path]:
    """The files that are no longer as `Reads.digests` found them."""
    files = {Path(name): digest for name, digest in digests.items()}
    return [file for file, old in files.items() if not file.is_file() or file_digest(file) != old]


@cache
def _watchers() -> WeakSet[Reads]:
    watchers: WeakSet[Reads] = WeakSet()

    def note(event: str, arguments: tuple) -> None:
        if event == "open" and isinstance(arguments[0], str | os.PathLike):
            writes = arguments[2] & (os.O_WRONLY | os.O_RDWR)
            for watcher in list(watchers):
                (watcher.written if writes else watcher.read).add(os.path.abspath(arguments[0]))

    sys.addaudithook(note)
    return watchers
