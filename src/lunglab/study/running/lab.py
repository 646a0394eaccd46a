"""`lunglab lab`: JupyterLab on the user's own copies of the notebooks."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from ipykernel.kernelspec import write_kernel_spec

from lunglab.files import OutputFolder
from lunglab.study.running.chapters import NOTEBOOKS, WORK
from lunglab.study.running.work import Work


def copy_notebooks(folder: Path) -> list[str]:
    """Copy or refresh the notebooks. Returns those left alone because they are the user's."""
    copies, kept = OutputFolder(folder), []
    for notebook in sorted(NOTEBOOKS.glob("*.ipynb")):
        if (folder / notebook.name).exists() and not copies.owns(notebook.name):
            kept.append(notebook.name)
        else:
            copies.write(notebook.name, notebook.read_bytes())
    return kept


def start_lab(folder: Path, work: Path | None, extra: list[str]) -> int:
    environment = dict(os.environ)
    source = Work(work or Path("runs/demo"))
    if work or source.has_study():
        source.index()
        environment[WORK] = str(source.path)
    if kept := copy_notebooks(folder):
        print(f"Kept as you left them: {', '.join(kept)}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as data:
        # First on Jupyter's path, so that "python3" is this interpreter whatever else is installed.
        write_kernel_spec(
            Path(data, "kernels", "python3"), overrides={"display_name": "Python 3 (lunglab)"}
        )
        environment["JUPYTER_PATH"] = os.pathsep.join(
            filter(None, [data, os.environ.get("JUPYTER_PATH")])
        )
        command = [
            sys.executable,
            "-m",
            "jupyterlab",
            "--ip=127.0.0.1",
            f"--ServerApp.root_dir={folder.absolute()}",
        ]
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in a container
            command.append("--allow-root")
        with subprocess.Popen([*command, *extra], env=environment, cwd=folder) as server:
            # Ctrl-C reaches the server too, which asks before it stops.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, lambda *_: server.terminate())
            return server.wait()
