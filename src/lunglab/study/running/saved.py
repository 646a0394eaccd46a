"""A finished step as it lies on disk, in a work folder or in a report."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lunglab.files import file_digest, write_whole
from lunglab.report.html import body_of
from lunglab.study.results.records import RECORD, read_record

BODY, EXECUTED, JOB_FILE, PROGRESS = "body.html", "executed.ipynb", "job.json", "progress.json"
_PRIVATE = (BODY, EXECUTED, JOB_FILE, PROGRESS, RECORD)


@dataclass
class Saved:
    """Its record, `step.json`, is written last and vouches for the rest.

    The record holds the step's `key` and the `inputs` behind it, a digest of each value that it
    `kept` and `loaded` and of each of its `files`, its page's `look`, and if that has `images`.
    """

    folder: Path
    page: Path | None = None  # in a report, the page that holds its body

    @cached_property
    def record(self) -> dict[str, Any]:
        return read_record(self.folder)

    @property
    def key(self) -> str | None:
        return self.record.get("key")

    @property
    def inputs(self) -> dict[str, dict]:
        return self.record.get("inputs", {})  # format 1 has none

    @property
    def body(self) -> str:
        text = (self.page or self.folder / BODY).read_text(encoding="utf-8")
        return body_of(text) if self.page else text

    @cached_property
    def is_whole(self) -> bool:
        if not self.inputs or (self.page and not self.page.is_file()):
            return False
        files = self.record["files"] | ({} if self.page else {BODY: self.record["body"]})
        paths = {self.folder / name: digest for name, digest in files.items()}
        return all(path.is_file() and file_digest(path) == paths[path] for path in paths)

    def differs_from_loaded(self, name: str, earlier: "Saved") -> bool:
        """Whether what this step loaded from the chapter `name` is not what `earlier` kept."""
        loaded = self.record.get("loaded", {}).get(name, {})
        return not loaded.items() <= earlier.record.get("kept", loaded).items()

    def seal(self, **entries: Any) -> None:
        """Complete the record of a step that has just run."""
        paths = (path for path in sorted(self.folder.rglob("*")) if path.is_file())
        files = {path.relative_to(self.folder).as_posix(): file_digest(path) for path in paths}
        public = {name: digest for name, digest in files.items() if name not in _PRIVATE}
        self.record |= entries | {"files": public, "body": files[BODY]}
        write_whole(self.folder / RECORD, json.dumps(self.record, indent=1))
