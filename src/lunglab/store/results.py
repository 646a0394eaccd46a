"""The store on disk. A result is a tree of JSON, and each array a `.npy` file named by its
content, so an array that two results share is held once and a damaged one is noticed."""

import inspect
import json
import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from filelock import FileLock

from lunglab.files import digest, replacing, write_whole
from lunglab.store.encoding import Decoder, Encoder
from lunglab.store.keys import array_digest, key_of
from lunglab.store.reads import Reads, changed

_ARRAY = re.compile(rb'\{"(?:array|bytes)": "([0-9a-f]{24})"\}')


class DamagedError(ValueError):
    def __init__(self, file: Path) -> None:
        super().__init__(f"{file} is missing or damaged. `lunglab run` makes it again.")


class Store:
    """Results under `root`. What it lacks is looked for under `beneath`, which is never written."""

    def __init__(self, root: Path, beneath: Path | None = None) -> None:
        self.root = root
        self._roots = [root] if beneath is None else [root, beneath]
        self.seconds: dict[str, float] = {}  # by key, what each result of `run` took to compute
        self.gpus: set[str] = set()  # on which any of those was computed

    def __contains__(self, key: str) -> bool:
        return self._result(key).exists()

    def intact(self, key: str, *, thorough: bool = False) -> bool:
        """Whether a result is here with all its arrays. Unless `thorough`, only arrays that were
        written after it are read."""
        try:
            json.loads(text := self._result(key).read_bytes())
            made = self._result(key).stat().st_mtime_ns
            for name in map(bytes.decode, set(_ARRAY.findall(text))):
                if thorough or self._array(name).stat().st_mtime_ns > made:
                    self._load_array(name)
        except (ValueError, FileNotFoundError):
            return False
        return True

    def save(self, key: str, value: Any) -> None:
        """Raises ValueError for a value that would not come back as it is."""
        write_whole(self.root / f"results/{key}.json", json.dumps(Encoder(self._save_array)(value)))

    def load(self, key: str, part: str | None = None) -> Any:
        """A result; or one `part` of a result that is a dictionary, and None if it has none."""
        tree = self._tree(key)
        return Decoder(self._load_array)(tree if part is None else tree["dict"].get(part))

    def parts(self, key: str) -> dict[str, str]:
        """A digest of each part of a result that is a dictionary."""
        parts = self._tree(key)["dict"]
        return {name: digest(json.dumps(part).encode()) for name, part in parts.items()}

    def run(
        self,
        function: Callable,
        args: tuple = (),
        kwargs: dict | None = None,
        force: bool = False,
        may_compute: bool = True,
    ) -> Any:
        """Call `function` unless its result is stored. Either way, the result is returned.

        With `force` it is called even so, and without `may_compute` never. A function with a
        `checkpoint` parameter is given a path at which to resume.
        """
        call = inspect.signature(function).bind(*args, **kwargs or {})
        key = key_of(function, dict(call.arguments))
        if not force and (found := self._current(key)):
            return found[0]
        if not may_compute:
            raise ValueError("a result that is not stored would have to be computed.")
        checkpoint = self.root / f"unfinished/{key}.pt"
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        if "checkpoint" in call.signature.parameters:
            call.arguments["checkpoint"] = checkpoint
        with FileLock(checkpoint.with_suffix(".lock")):
            if not force and (found := self._current(key)):  # a step beside this one made it
                return found[0]
            # lunglab's own functions read only what their arguments' fingerprints cover.
            reads = None if str(function.__module__).startswith("lunglab.") else Reads()
            start = time.perf_counter()
            value = function(*call.args, **call.kwargs)
            self.seconds[key] = time.perf_counter() - start
            self.gpus.update(_gpus_in_use())
            for argument in call.arguments.values():  # libraries in C open their files unseen
                if reads and isinstance(argument, str | Path) and os.path.isfile(argument):
                    reads.note(argument)
            files = reads.digests([root.parent for root in self._roots]) if reads else {}
            self.save(key, [value, self.seconds[key], files, *_gpus_in_use()])
            checkpoint.unlink(missing_ok=True)
        return self.load(key)[0]

    def _current(self, key: str) -> list:
        """The stored value in a list, which is empty if there is none that holds."""
        with suppress(DamagedError):
            value, seconds, files, *gpus = self.load(key)
            if not changed(files):
                self.seconds[key] = seconds
                self.gpus.update(gpus)
                return [value]
        return []

    def _result(self, key: str) -> Path:
        return self._find(f"results/{key}.json")

    def _array(self, name: str) -> Path:
        return self._find(f"arrays/{name}.npy")

    def _find(self, name: str) -> Path:
        paths = [root / name for root in self._roots]
        return next((path for path in paths if path.exists()), self.root / name)

    def _tree(self, key: str) -> Any:
        try:
            return json.loads(self._result(key).read_bytes())
        except (FileNotFoundError, ValueError):
            raise DamagedError(self._result(key)) from None

    def _load_array(self, name: str) -> np.ndarray:
        with suppress(FileNotFoundError, EOFError, ValueError, SyntaxError, TokenError):
            array = np.asarray(np.load(self._array(name), mmap_mode="c"))
            if array_digest(array) == name:
                return array
        raise DamagedError(self._array(name))

    def _save_array(self, array: np.ndarray) -> str:
        name = array_digest(array)
        try:
            self._load_array(name)
        except DamagedError:
            with replacing(self.root / f"arrays/{name}.npy") as partial, partial.open("wb") as file:
                np.save(file, array, allow_pickle=False)
        return name


def _gpus_in_use() -> list[str]:
    """The name of the GPU on which this process has computed, if any. It never imports torch."""
    if not (torch := sys.modules.get("torch")) or os.getenv("LUNGLAB_DEVICE") == "cpu":
        return []
    if torch.cuda.is_initialized():
        return [torch.cuda.get_device_name()]
    return ["Apple GPU"] if torch.backends.mps.is_available() else []
