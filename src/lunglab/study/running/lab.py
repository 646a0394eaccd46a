"""`lunglab lab`: JupyterLab on the user's own copies of the notebooks."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from pathlib import Path

from ipykernel.kernelspec import write_kernel_spec

from lunglab.files import append_journal, digest, read_journal, write_whole
from lunglab.study.running.chapters import LAB, NOTEBOOKS, WORK
from lunglab.study.running.notebooks import Notebook
from lunglab.study.running.work import Work

_COPIED = ".lunglab-copies"  # a digest of the cells of each notebook that was ever copied here
_COPIED_BY_FORMAT_1 = {
    "2dec0c86f55fbc6bdf769af6",
    "e835fd5827c7c1a7459cc415",
    "c55604ef2366226837cd39b9",
    "a841f63c6798bce3d14eb9a3",
    "8dbcd0be7e06db015fd5e8b3",
    "3171ac1a70a5fc2c8c318594",
    "a565d884ef1c5f5249725b21",
    "ae368962c1ac263aa4316b9b",
    "5d515b9f79305d04732da915",
}


def copy_notebooks(folder: Path) -> list[str]:
    """Copy the notebooks, and refresh the copies whose cells are as an earlier release had them.

    Running and saving a copy is no edit. Returns the names of the edited ones, which are kept.
    """
    known = _COPIED_BY_FORMAT_1.union(*read_journal(folder / _COPIED))
    for copy in folder.glob("08_summary.ipynb"):  # it has another number now
        if _cells(copy) in known:
            copy.unlink()
    kept = []
    for original in sorted(NOTEBOOKS.glob("*.ipynb")):
        copy, cells = folder / original.name, _cells(original)
        if cells not in known:
            append_journal(folder / _COPIED, [cells])
        if not copy.exists() or _cells(copy) in known - {cells}:
            write_whole(copy, original.read_bytes())
        elif _cells(copy) != cells:
            kept.append(copy.name)
    return kept


def _cells(notebook: Path) -> str | None:
    with suppress(ValueError):
        texts = [text.strip() for text in Notebook(notebook).sources if text.strip()]
        return digest(json.dumps(texts).encode())
    return None


def start_lab(folder: Path, work: Path | None, extra: list[str]) -> int:
    programs = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    environment = os.environ | {"PATH": programs, LAB: str(folder.absolute())}
    # Relative paths start where the user did, and modules beside the copies are still found.
    start = f"import os, sys; sys.path.append(os.getcwd()); os.chdir({os.getcwd()!a})"
    source = Work(work or Path("runs/demo"))
    if work or source.has_study():
        source.index()
        environment[WORK] = str(source.path)
    if kept := copy_notebooks(folder):
        print(f"Kept as you left them: {', '.join(kept)}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as data:
        # First on Jupyter's path, so that "python3" is this interpreter whatever else is installed.
        write_kernel_spec(
            Path(data, "kernels", "python3"),
            overrides={"display_name": "Python 3 (lunglab)"},
            extra_arguments=[f"--IPKernelApp.exec_lines={start}"],
        )
        searched = [data, *filter(None, [os.environ.get("JUPYTER_PATH")])]
        environment["JUPYTER_PATH"] = os.pathsep.join(searched)
        command = [
            *(sys.executable, "-m", "jupyterlab", "--ip=127.0.0.1"),
            "--allow-root",  # as in a container
            f"--ServerApp.root_dir={folder.absolute()}",
            "--LabApp.default_url=/lab/tree/00_start_here.ipynb",
            f"--ServerApp.terminado_settings={ {'shell_command': _shell()}!a}",
        ]
        with subprocess.Popen([*command, *extra], env=environment, cwd=folder) as server:
            # Ctrl-C reaches the server too, which asks before it stops.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, lambda *_: server.terminate())
            return server.wait()


def _shell() -> list[str]:
    """It starts where the user did. Jupyter's own is a login shell, which sets PATH anew."""
    if os.name == "nt":
        return ["cmd", "/k", "cd", "/d", os.getcwd()]
    return ["/bin/sh", "-c", 'cd "$0" && exec "${SHELL:-sh}"', os.getcwd()]
