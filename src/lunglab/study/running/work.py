"""The work folder: stored results, executed notebooks and exported models. Not for sharing."""

import json
import os
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any

from lunglab.files import digest, file_digest, locked, replacing, write_whole
from lunglab.runtime import require_format
from lunglab.store import DamagedError, Store
from lunglab.study.running.plan import Plan, Task
from lunglab.study.settings.loading import Study

FORMAT = 2


class Work:
    """A work folder. Results that it lacks are read from the one `beneath` it."""

    def __init__(self, path: Path, beneath: "Work | None" = None) -> None:
        self.path, self.beneath = Path(os.path.expanduser(path)).absolute(), beneath
        self.store = Store(self.path / "store", beneath.path / "store" if beneath else None)
        self._index = self.path / "lunglab-study.json"

    def has_study(self) -> bool:
        """Whether a study has run here. Raises ValueError if a newer lunglab ran it."""
        with suppress(DamagedError):
            return self._index.exists() and bool(self.index())
        return False

    def index(self) -> dict[str, Any]:
        """The study that last ran here: `study`, its `out` folder, and the keys of its `steps`."""
        if not self._index.exists():
            raise ValueError(f"{self.path} is not a study's work folder. `lunglab run` makes one.")
        try:
            index = json.loads(self._index.read_bytes())
            found = index["format"]
        except (ValueError, KeyError, TypeError):
            raise DamagedError(self._index) from None
        if found != 1:
            require_format("work folder", found, FORMAT)
        return index

    def study(self) -> Study:
        return Study.from_json(self.index()["study"])

    def step_folder(self, task: Task, key: str) -> Path:
        """Its executed notebook, and its tables and figures before they go to the report."""
        return self.path / "steps" / f"{task.folder}-{key[:10]}"

    def step_folders(self, task: Task) -> list[Path]:
        """Those of the step under any key, the latest first."""
        name = self.step_folder(task, "")
        found = [path for path in name.parent.glob("*") if path.name[:-10] == name.name]
        return sorted(found, key=os.path.getmtime, reverse=True)

    def locked(self) -> AbstractContextManager:
        self.path.mkdir(parents=True, exist_ok=True)
        busy = f"Another run is using {self.path}. Wait, or choose another --work."
        return locked(self.path / "lunglab.lock", busy)

    def record(self, plan: Plan, out: Path) -> None:
        """From now on the folder stands for this study."""
        index = {"format": FORMAT, "study": plan.study.to_json(), "out": str(out)}
        steps = [[task.chapter.name, task.trial, plan.key(task)] for task in plan.tasks]
        kept = [task.folder for task in plan.tasks if task in plan.kept]
        write_whole(self._index, json.dumps(index | {"steps": steps, "kept": kept}, indent=1))

    def export_models(self, plan: Plan, remove_others: bool) -> list[str]:
        """Put the first trial's models where `--model` looks, all or none.

        Returns the names of the other models that stay there.
        """
        models: dict[Path, bytes] = {}
        for task in plan.tasks:
            if task.trial == 1 and self.store.intact(key := plan.key(task)):
                files = self.store.load(key, "files") or {}
                models |= {self.path / "models" / name: file for name, file in files.items()}
        with ExitStack() as pending:
            for path, content in models.items():
                if not path.is_file() or file_digest(path) != digest(content):
                    pending.enter_context(replacing(path)).write_bytes(content)
        others = sorted(set(self.path.glob("models/[!.]*")) - set(models))
        for path in others * remove_others:
            path.unlink()
        return [path.name for path in others if path.exists()]
