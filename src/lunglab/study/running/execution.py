"""Executing one notebook with papermill, in a kernel of this interpreter."""

import json
import logging
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient.exceptions import DeadKernelError

from lunglab.files import write_whole
from lunglab.progress import PROGRESS_FILE
from lunglab.report.notebook import to_html
from lunglab.study.results.records import RECORD
from lunglab.study.running.chapters import JOB
from lunglab.study.running.saved import BODY, EXECUTED, JOB_FILE, PROGRESS, Saved

_ENVIRONMENT = {
    # A cluster's profile often sets Agg, under which plots would not reach the page.
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    # Or the bar of a first download would end up on the page.
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    # Freed memory is kept for the next batch, or glibc's page faults slow training by a fifth.
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "MALLOC_MMAP_THRESHOLD_": str(2**28),
    # Threads that spin while they wait make training crawl once anything else needs a core.
    "GOMP_SPINCOUNT": "5000",
}
_START = "import gc; gc.set_threshold(100_000)"  # frequent collections slow torch's import
_WATCH = "; __import__('lunglab.store.reads').store.reads.since_start()"
# A socket's path may have about 100 characters, which leaves no room for a long TMPDIR.
_SOCKETS = "/tmp" if os.name == "posix" else None


def execute(folder: Path, job: dict[str, Any]) -> None:
    """Run the job's notebook, leaving its files and its page's body in `folder`.

    Raises ChildProcessError if it does not run to its end.
    """
    shutil.rmtree(folder, ignore_errors=True)
    write_whole(folder / JOB_FILE, json.dumps(job))
    executed = folder / EXECUTED
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory(prefix="lunglab", dir=_SOCKETS) as sockets:
        try:
            papermill.execute_notebook(
                _as_template(job["notebook"]),
                _as_template(executed),
                {"trial": job["trial"]} if job["trial"] else {},
                kernel_name="python3",
                language="python",
                progress_bar=False,
                start_timeout=300,
                shutdown_kernel="immediate",  # its files are written; unloading torch takes seconds
                kernel_manager_class=_kernel(folder, Path(sockets), job),
            )
        except papermill.PapermillExecutionError as error:
            cause = f"{error.ename}: {error.evalue}".removeprefix("ValueError: ")
            raise _failure(job, executed, cause) from None
        except DeadKernelError:
            cause = "its kernel died. Most often the system killed it for lack of memory."
            raise _failure(job, executed, cause) from None
    if not (folder / RECORD).exists():
        raise ChildProcessError(f"{job['label']} ran, but its last cell must call step.finish().")
    write_whole(folder / BODY, to_html(executed, [Path(job["study"]["home"])]))
    Saved(folder).seal(**{name: job[name] for name in ("inputs", "look", "images")})


def _as_template(path: Path | str) -> str:
    """papermill fills parameters into the braces of a path."""
    return str(path).replace("{", "{{").replace("}", "}}")


def _kernel(folder: Path, sockets: Path, job: dict) -> type[AsyncKernelManager]:
    files = {JOB: str(folder / JOB_FILE), PROGRESS_FILE: str(folder / PROGRESS)}
    threads = {"OMP_NUM_THREADS": str(job["threads"])} if job["threads"] else {}

    class OwnKernel(AsyncKernelManager):
        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            # With no kernel folders to search, "python3" can only be this interpreter.
            self.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
            if os.name == "posix":  # kernels that start together race for TCP ports
                self.transport, self.ip = "ipc", str(sockets / "kernel")
            options["extra_arguments"] = [
                "--IPKernelApp.log_level=CRITICAL",
                "--HistoryManager.enabled=False",
                f"--IPKernelApp.exec_lines={_START}{_WATCH * job['own']}",
            ]
            options["env"] = os.environ | _ENVIRONMENT | files | threads
            await super().start_kernel(**options | {"cwd": job["study"]["home"]})

    return OwnKernel


def _failure(job: dict[str, Any], executed: Path, cause: str) -> ChildProcessError:
    cells = [c for c in nbformat.read(executed, 4).cells if c.cell_type == "code"]
    reached = [c for c in cells if c.metadata.get("papermill", {}).get("start_time")]
    if cause.endswith(": ") and reached:  # IPython only prints what is wrong with a magic
        cause = "".join(out.get("text", "") for out in reached[-1].outputs).strip() or cause
    if shutil.disk_usage(executed.parent).free < 2**29:
        cause += " The disk is almost full."
    return ChildProcessError(
        f"{job['label']} failed in cell [{len(reached)}]: {cause}\n"
        f"The notebook as far as it ran: {executed}\n"
        "Finished work is kept, and the same command goes on from there."
    )
