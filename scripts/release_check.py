"""Install the last commit in several ways, and use it from there.

python scripts/release_check.py [light] [wheel] [git] [conda] [lowest]
"""

import csv
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from functools import cache
from pathlib import Path

from pydicom.data import get_testdata_file

from lunglab.datasets.phantoms import write_sample_scan

REPOSITORY = Path(__file__).resolve().parents[1]
SCRIPTS = "Scripts" if os.name == "nt" else "bin"
# Each group gets a new environment. The first three ways only add to each other's libraries, so
# they share one, and PyTorch's gigabytes are unpacked once.
GROUPS = ("light", "wheel", "git"), ("conda",), ("lowest",)
WHEEL_MB, LIGHT_MB = 50, 900


def run(*command: object, cwd: Path) -> None:
    subprocess.run(list(map(str, command)), cwd=cwd, check=True)


def install(way: str, source: Path, environment: Path) -> None:
    root, python = source.parent, environment / SCRIPTS / "python"
    if way == "conda":
        run("micromamba", "create", "-yq", "-p", environment, "-f", "environment.yml", cwd=source)
        return
    pip = [python, "-m", "pip", "--quiet"]
    if environment.exists():
        run(*pip, "uninstall", "--yes", "lunglab", cwd=root)
    else:
        run(sys.executable, "-m", "venv", environment, cwd=root)
    if way == "light":
        run(*pip, "install", "-r", source / "requirements-tools.txt", cwd=root)
        run(*pip, "install", "--no-deps", wheel(source), cwd=root)
        require_under(LIGHT_MB, environment, "*")
    elif way == "lowest":
        run(*pip, "install", "uv", cwd=root)
        uv = [python, "-m", "uv", "--quiet"]
        run(*uv, "pip", "install", "--resolution=lowest-direct", source, cwd=root)
    else:
        target = f"git+{source.as_uri()}" if way == "git" else wheel(source)
        run(*pip, "install", "--no-compile", target, cwd=root)


@cache
def wheel(source: Path) -> Path:
    """Built from the source distribution, so that a file which that lacks is missed here too."""
    folder = source.with_name("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, cwd=source)
    require_under(WHEEL_MB, folder, "*.whl")
    return next(folder.glob("*.whl"))


def require_under(limit: int, folder: Path, pattern: str) -> None:
    megabytes = sum(file.lstat().st_size for file in folder.rglob(pattern)) / 1e6
    print(f"{folder.name}: {megabytes:.0f} MB")
    if megabytes >= limit:
        raise SystemExit(f"That is not under {limit} MB.")


def use_tools(lunglab: Path, folder: Path, way: str) -> None:
    """Each packaged model, and the DICOM codec and writer, on the manual's first examples."""
    options = "--tb", "--format", "dicom-seg"
    run(lunglab, "segment", "film.dcm", *options, "--out", f"{way}/films", cwd=folder)
    run(lunglab, "lesion", "scan.nii.gz", "--out", f"{way}/ct", cwd=folder)
    for job, column in ("films", "tb_score"), ("ct", "malignancy"):
        text = (folder / way / job / "results.csv").read_text(encoding="utf-8")
        row = next(csv.DictReader(text.splitlines()))
        if row["status"] != "accepted" or not row[column]:
            raise SystemExit(f"The {way} install gave a wrong result: {row}")


def use_studies(lunglab: Path, folder: Path) -> None:
    run(lunglab, "run", "tiny", "--force", "01", cwd=folder)  # an earlier way may have run it
    [films] = folder.glob("runs/tiny/phantoms/*/phantom_test/images")
    run(lunglab, "segment", films, "--model", "runs/tiny", "--out", "masks", cwd=folder)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [lunglab, "lab", "--work", "runs/tiny", "--no-browser", f"--port={port}"]
    environment = os.environ | {"JUPYTER_TOKEN": "check"}
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL) as lab:
        try:
            wait_for(f"http://127.0.0.1:{port}/api/contents/01_data.ipynb?token=check")
        finally:
            lab.terminate()


def wait_for(address: str) -> None:
    for _ in range(60):
        try:
            urllib.request.urlopen(address).close()
            return
        except OSError:
            time.sleep(1)
    raise SystemExit("JupyterLab did not serve the notebooks.")


def check(ways: list[str]) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        source, environment, folder = root / "source", root / "environment", root / "mon étude"
        run("git", "clone", "--quiet", REPOSITORY, source, cwd=root)
        write_sample_scan(folder / "scan.nii.gz")
        shutil.copy(get_testdata_file("RG1_J2KI.dcm", download=False), folder / "film.dcm")
        lunglab = environment / SCRIPTS / "lunglab"
        for way in ways:
            install(way, source, environment)
            use_tools(lunglab, folder, way)
            if way != "light":
                use_studies(lunglab, folder)
            print(f"{way}: works", flush=True)


if __name__ == "__main__":
    known = [way for group in GROUPS for way in group]
    asked = sys.argv[1:] or known
    if unknown := set(asked) - set(known):
        raise SystemExit(f"There is no way {min(unknown)}. There are {', '.join(known)}.")
    os.environ.pop("PYTHONPATH", None)  # which could hide the copy that was installed
    for group in GROUPS:
        if ways := [way for way in group if way in asked]:
            check(ways)
