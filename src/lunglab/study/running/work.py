"""The work folder: stored results, executed notebooks and exported models. Not for sharing."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from lunglab.files import OutputFolder, write_whole
from lunglab.runtime import require_format
from lunglab.store import Store
from lunglab.study.running.plan import Plan, Task
from lunglab.study.settings.loading import Study

FORMAT = 1


class Work:
    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.expanduser(path)).absolute()
        self.store = Store(self.path / "store")
        self._index = self.path / "lunglab-study.json"

    def has_study(self) -> bool:
        return self._index.exists()

    def index(self) -> dict[str, Any]:
        """The study that last ran here: `study`, its `out` folder, and the keys of its `steps`."""
        if not self.has_study():
            raise ValueError(
                f"{self.path} is not a study's work folder. Make one with `lunglab run`."
            )
        index = json.loads(self._index.read_bytes())
        require_format("work folder", index.get("format"), FORMAT)
        return index

    def study(self) -> Study:
        return Study.from_json(self.index()["study"])

    def step_folder(self, task: Task) -> Path:
        """Its executed notebook, and its tables and figures before they go to the report."""
        return self.path / "steps" / f"{task.folder}-{task.key[:10]}"

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / "lunglab.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise ValueError(
                f"Another run is using {self.path}. Wait, or choose another --work."
            ) from None
        try:
            if self.has_study():
                self.index()
            yield
        finally:
            lock.release()

    def record(self, plan: Plan, out: Path) -> None:
        steps = [[task.chapter.name, task.trial, task.key] for task in plan.tasks]
        index = {"format": FORMAT, "study": plan.study.to_json(), "out": str(out), "steps": steps}
        write_whole(self._index, json.dumps(index, indent=1))

    def export_models(self, plan: Plan) -> None:
        """Put the first trial's models where `--model` looks, and take outdated ones away."""
        files: dict[str, bytes] = {}
        for task in plan.tasks:
            if task.trial == 1 and task.key in self.store:
                files |= self.store.load(task.key, "files") or {}
        folder = OutputFolder(self.path / "models")
        for name in set(folder.names()) - set(files):
            folder.remove(name)
        for name, content in files.items():
            folder.write(name, content)
