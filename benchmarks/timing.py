import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

Row = tuple[str, str, str, str]  # what, lunglab, the peer, their ratio


def seconds(action: Callable[[], object], repeats: int = 3) -> float:
    """The median of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def against(what: str, ours: tuple[float, float], peer: str, theirs: float) -> Row:
    """A row for a command's seconds and megabytes, beside a peer's seconds."""
    taken, megabytes = ours
    ratio = f"{taken / theirs:.2f}x the time"
    return what, f"{taken:.1f} s, {megabytes:.0f} MB", f"{peer}: {theirs:.1f} s", ratio


def fresh(scratch: Path, *arguments: object) -> tuple[float, float]:
    """Seconds and peak megabytes of a lunglab command with a new output folder."""
    return python("-m", "lunglab", *arguments, "--out", tempfile.mkdtemp(dir=scratch))


def python(*arguments: object) -> tuple[float, float]:
    """Seconds, and peak megabytes with its children, of a new interpreter."""
    start, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([sys.executable, *map(str, arguments)], **quiet)
    while process.poll() is None:
        try:
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(True)]))
            process.wait(0.2)
        except (psutil.TimeoutExpired, psutil.NoSuchProcess):
            continue
    if process.returncode:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - start, peak / 1e6


def repeated(files: list[Path], count: int, folder: Path) -> list[Path]:
    """`count` links to the files, in turn."""
    folder.mkdir()
    links = [folder / f"{number:05}{''.join(files[0].suffixes)}" for number in range(count)]
    for number, link in enumerate(links):
        os.symlink(files[number % len(files)].resolve(), link)
    return links
