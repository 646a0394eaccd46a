"""Writing files whole or not at all, and never over someone else's."""

import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self


def digest(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        yield partial
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def locked(path: Path, busy: str) -> Iterator[None]:
    """Hold the lock file at `path`, or raise ValueError(busy) if another process does."""
    from filelock import FileLock, Timeout

    try:
        holding = FileLock(path).acquire(timeout=0)
    except Timeout:
        raise ValueError(busy) from None
    with holding:
        yield


class OutputFolder:
    """A folder in which lunglab replaces and removes only what it wrote itself.

    A ledger holds the digest of each file written, so a file that someone has since edited
    counts as theirs.
    """

    LEDGER, _JOB, _LOCK = ".lunglab-files", ".lunglab-job", ".lunglab-lock"

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise ValueError(f"{path} is a file; the output needs a folder.")
        self.path = path
        self._lock = threading.Lock()
        self._written = self._ledger()

    @contextmanager
    def claimed(self, job: str) -> Iterator[Self]:
        """Take the folder for one command, such as "segment".

        Raises ValueError if another command is writing here, or has left its output here.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        busy = f"Another command is writing to {self.path}. Wait, or choose another --out."
        with locked(self.path / self._LOCK, busy):
            self._written = self._ledger()
            self.require_job(job)
            write_whole(self.path / self._JOB, job)
            yield self

    def require_job(self, job: str) -> None:
        """Raise ValueError if the output of another command lies here."""
        names, record = self.ever_written(), self.path / self._JOB
        if not any((self.path / name).exists() for name in names):
            return
        earlier = record.read_text() if record.exists() else _format_1_job(self.path, names)
        if earlier != job:
            raise ValueError(
                f"{self.path} holds the output of `lunglab {earlier}`, which this would "
                "overwrite. Choose another --out, or delete that folder first."
            )

    def ever_written(self) -> set[str]:
        return {name for name, _ in self._written}

    def owns(self, name: str) -> bool:
        inside = not Path(name).anchor and ".." not in Path(name).parts
        return inside and (name, self.stamp(name)) in self._written

    def stamp(self, name: str) -> str | None:
        """The digest of a file as it is now, if there is one."""
        return file_digest(self.path / name) if (self.path / name).is_file() else None

    def require_free(self, *names: str) -> None:
        for name in names:
            if os.path.lexists(self.path / name) and not self.owns(name):
                raise ValueError(
                    f"{name} in the output folder was not written by lunglab, or was edited "
                    "since. Move it away, or choose another --out."
                )

    def write(self, name: str, content: bytes | str) -> None:
        self.write_all({name: content})

    def write_all(self, files: Mapping[str, bytes | str]) -> None:
        """Write these files. None is replaced until all are on disk."""
        self.require_free(*files)
        with ExitStack() as pending:
            for name, content in files.items():
                content = content.encode() if isinstance(content, str) else content
                entry = (name, digest(content))
                with self._lock:
                    if entry not in self._written:
                        # The ledger goes first: a kill between the two leaves no unclaimed file.
                        append_journal(self.path / self.LEDGER, entry)
                        self._written.add(entry)
                if self.stamp(name) != entry[1]:
                    pending.enter_context(replacing(self.path / name)).write_bytes(content)

    def remove(self, name: str) -> None:
        if self.owns(name):
            (self.path / name).unlink()
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):  # it is not empty
                    (self.path / folder).rmdir()

    def _ledger(self) -> set[tuple[str, str]]:
        return {(name, stamp) for name, stamp in read_journal(self.path / self.LEDGER)}


def _format_1_job(folder: Path, names: set[str]) -> str:
    """Format 1 does not record the command, so its files must tell."""
    marks = {"sweep.csv": "run --sweep", "differences.csv": "compare", "step.json": "run"}
    for mark, job in marks.items():
        if any(Path(name).name == mark for name in names):
            return job
    if not (folder / "results.csv").exists():
        return "segment"  # which was interrupted
    columns = (folder / "results.csv").read_bytes().partition(b"\n")[0]
    if b"predicted_iou" not in columns:
        return "lesion"
    return "segment" if b"left_pixels" in columns else "grade"


def append_journal(path: Path, entry: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        # The newline leads, so that a line cut short by a kill cannot swallow the next.
        file.write(b"\n" + json.dumps(entry).encode())


def read_journal(path: Path) -> Iterator[list]:
    """The complete entries of a journal, oldest first."""
    if path.exists():
        with path.open("rb") as file:
            for line in file:
                with suppress(ValueError):
                    yield json.loads(line)


def walk(
    folder: Path,
    last: Callable[[list[str]], bool] = lambda _: False,
    passed: Callable[[Path], object] | None = None,
) -> Iterator[Path]:
    """The files below a folder, in order and without hidden ones. Links are followed once.

    It goes no deeper than a subfolder for whose file names `last` is true. `passed` is told of
    each hidden file or folder, and of each folder that cannot be opened, which without it is a
    ValueError.
    """
    seen = set()

    def unlisted(error: OSError) -> None:
        if not passed:
            raise ValueError(f"The folder {error.filename} cannot be listed: {error.strerror}.")
        passed(Path(error.filename))

    for parent, below, names in os.walk(folder, onerror=unlisted, followlinks=True):
        for name in below + names:
            if passed and name.startswith("."):
                passed(Path(parent, name))
        again = (real := os.path.realpath(parent)) in seen
        seen.add(real)
        stop = again or (Path(parent) != folder and last(names))
        below[:] = [] if stop else sorted(n for n in below if not n.startswith((".", "__MACOSX")))
        if not again:
            yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
