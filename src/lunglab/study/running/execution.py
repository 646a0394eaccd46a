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
from lunglab.progress import IN_RUN
from lunglab.report.html import notebook_body
from lunglab.study.results.records import RECORD
from lunglab.study.running.chapters import JOB
from lunglab.study.running.publishing import BODY

_TUNING = {
    # Freed memory is kept for the next batch, or glibc's page faults slow training by a fifth.
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "MALLOC_MMAP_THRESHOLD_": str(2**28),
    # Threads that spin while they wait make training crawl once anything else needs a core.
    "GOMP_SPINCOUNT": "5000",
}


class StepError(ChildProcessError):
    """A notebook did not run to its end."""


def execute(notebook: Path, folder: Path, job: dict[str, Any]) -> None:
    """Run the notebook for `job`, leaving its files and its page's body in `folder`."""
    shutil.rmtree(folder, ignore_errors=True)
    write_whole(folder / "job.json", json.dumps(job))
    executed = folder / "executed.ipynb"
    environment = {JOB: str(folder / "job.json"), IN_RUN: "1", **_TUNING}
    if job["threads"]:
        environment["OMP_NUM_THREADS"] = str(job["threads"])
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory(prefix="lunglab") as sockets:
        try:
            papermill.execute_notebook(
                notebook,
                executed,
                {"trial": job["trial"]} if job["trial"] else {},
                kernel_name="python3",
                language="python",
                progress_bar=False,
                start_timeout=300,
                shutdown_kernel="immediate",  # its files are written; unloading torch takes seconds
                kernel_manager_class=_kernel(environment, Path(sockets), job["study"]["home"]),
            )
        except papermill.PapermillExecutionError as error:
            cause = (
                error.evalue if error.ename == "ValueError" else f"{error.ename}: {error.evalue}"
            )
            raise _failure(job, executed, cause) from None
        except DeadKernelError:
            cause = "its kernel died. Most often the system killed it for lack of memory."
            raise _failure(job, executed, cause) from None
    if not (folder / RECORD).exists():
        raise StepError(f"{job['label']} ran, but its last cell must call step.finish().")
    write_whole(folder / BODY, notebook_body(executed))


def _kernel(environment: dict[str, str], sockets: Path, home: str) -> type[AsyncKernelManager]:
    class OwnKernel(AsyncKernelManager):
        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            # With no kernel folders to search, "python3" can only be this interpreter.
            self.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
            if os.name == "posix":  # kernels that start together race for TCP ports
                self.transport, self.ip = "ipc", str(sockets / "kernel")
            options["extra_arguments"] = [
                "--IPKernelApp.capture_fd_output=False",  # progress bars go to the terminal
                "--IPKernelApp.log_level=CRITICAL",
                "--HistoryManager.enabled=False",
                # Frequent collections slow the import of torch and timm.
                "--IPKernelApp.exec_lines=import gc; gc.set_threshold(100_000)",
            ]
            await super().start_kernel(**options | {"env": os.environ | environment, "cwd": home})

    return OwnKernel


def _failure(job: dict[str, Any], executed: Path, cause: str) -> StepError:
    if shutil.disk_usage(executed.parent).free < 2**29:
        cause += " The disk is almost full."
    cells = [c for c in nbformat.read(executed, 4).cells if c.cell_type == "code"]
    reached = [c for c in cells if c.metadata.get("papermill", {}).get("start_time")]
    return StepError(
        f"{job['label']} failed in cell [{len(reached)}]: {cause}\n"
        f"The notebook as far as it ran: {executed}\n"
        "Finished work is kept, and the same command goes on from there."
    )
