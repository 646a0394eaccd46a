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
    """Notes the files that Python opens from now on, and for as long as this object lives.

    A relative path stays relative, to `home`, so that a copy of the folder checks its own files.
    """

    def __init__(self) -> None:
        self.home = Path.cwd()
        self.read: set[str] = set()
        self.written: set[str] = set()
        _watchers().add(self)

    def note(self, path: str | os.PathLike, *, writes: bool = False) -> None:
        name = os.path.normpath(path) if os.path.isabs(path) else os.path.relpath(path, self.home)
        (self.written if writes else self.read).add(name)

    def digests(self, outside: Iterable[Path] = ()) -> dict[str, str]:
        """Each file that was read and not written, unless it lies in one of the folders."""
        places = [*map(Path, _SYSTEM), PACKAGE, *outside]
        written = set(map(self._path, self.written))
        return {
            name: file_digest(file)
            for name in sorted(self.read)
            if (file := self._path(name)) not in written
            and file.suffix not in (".py", ".pyc", ".ipynb")
            and not any(part.startswith(".") for part in self._below_home(file))  # caches
            and not any(map(file.is_relative_to, places))
            and not is_library(file)
            and file.is_file()
        }

    def _path(self, name: str) -> Path:
        return Path(os.path.normpath(self.home / name))

    def _below_home(self, file: Path) -> tuple[str, ...]:
        return file.parts[len(self.home.parts) :] if file.is_relative_to(self.home) else file.parts


@cache
def since_start() -> Reads:
    """What a kernel has read, if it called this before its first cell."""
    return Reads()


def changed(digests: dict[str, str], home: Path = Path()) -> list[Path]:
    """The files that are no longer as `Reads.digests` found them."""
    files = {home / name: digest for name, digest in digests.items()}
    return [file for file, old in files.items() if not file.is_file() or file_digest(file) != old]


@cache
def _watchers() -> WeakSet[Reads]:
    watchers: WeakSet[Reads] = WeakSet()

    def note(event: str, arguments: tuple) -> None:
        if event == "open" and isinstance(arguments[0], str | os.PathLike) and arguments[0]:
            writes = bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
            for watcher in list(watchers):
                watcher.note(arguments[0], writes=writes)

    sys.addaudithook(note)
    return watchers
