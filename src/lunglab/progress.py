"""Progress that reaches the person who is waiting."""

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from operator import length_hint
from pathlib import Path
from typing import TypeVar

from lunglab.files import write_whole

Item = TypeVar("Item")

# In the kernels of a study run, the file from which the run's one display learns their progress.
PROGRESS_FILE = "LUNGLAB_PROGRESS"


def progress(
    items: Iterable[Item], label: str, total: int | None = None, per_epoch: int = 0
) -> Iterable[Item]:
    """Iterate with a bar that shows the time left. Jobs under a second show none.

    With `per_epoch`, the items are the numbers of training steps, and the epoch is shown.
    """
    if PROGRESS_FILE in os.environ:
        return _reported(items, label, total or length_hint(items), per_epoch)
    return _with_bar(iter(items), label, total or length_hint(items))


def is_watched() -> bool:
    """Whether a line of progress can be drawn over the last, as in a terminal or a notebook."""
    return sys.stderr.isatty() or _in_notebook()


def _in_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


def _with_bar(items: Iterator[Item], label: str, total: int) -> Iterator[Item]:
    pause = 1 if is_watched() else 30  # a log file gets a line now and then, not an animation
    file = sys.stdout if _in_notebook() else sys.stderr  # Jupyter paints stderr as an error
    start = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - start > pause:
            from tqdm import tqdm  # only now, since loading it takes as long as two films

            yield from tqdm(items, label, total, False, file, initial=done, mininterval=pause / 2)


def _reported(items: Iterable[Item], label: str, total: int, per_epoch: int) -> Iterator[Item]:
    file = Path(os.environ[PROGRESS_FILE])
    start = last = time.monotonic()
    try:
        for done, item in enumerate(items):
            if done and (now := time.monotonic()) - last > 0.5:
                last, left, place = now, max(total - done, 0), f"{done} of {total}"
                if per_epoch and isinstance(item, int):
                    place = f"epoch {item // per_epoch + 1} of {(item + left) // per_epoch}"
                    left = min(left, per_epoch)  # training may stop at any validation
                seconds = (now - start) / done * left
                write_whole(
                    file, json.dumps({"text": f"{label}, {place}", "seconds_left": seconds})
                )
            yield item
    finally:
        if last != start:
            file.unlink(missing_ok=True)
