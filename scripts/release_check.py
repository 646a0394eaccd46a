"""Install the last commit in several ways, each in a new environment, and use it from there.

python scripts/release_check.py [wheel] [git] [conda] [light] [lowest]
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
SCRIPTS = "Scripts" if os.name == "nt" else "bin"
WAYS = ("wheel", "git", "conda", "light", "lowest")
WHEEL_MB, LIGHT_MB = 50, 900


def run(*command: object, cwd: Path) -> None:
    subprocess.run(list(map(str, command)), cwd=cwd, check=True)


def install(way: str, root: Path) -> Path:
    """Returns the folder of the new environment's commands."""
    source, environment = root / "source", root / "environment"
    python = environment / SCRIPTS / "python"
    pip = [python, "-m", "pip", "install", "--quiet"]
    run("git", "clone", "--quiet", REPOSITORY, source, cwd=root)
    if way == "conda":
        run("micromamba", "create", "-yq", "-p", environment, "-f", "environment.yml", cwd=source)
        return environment / SCRIPTS
    run(sys.executable, "-m", "venv", environment, cwd=root)
    if way == "git":
        run(*pip, f"git+{source.as_uri()}", cwd=root)
    elif way == "lowest":
        run(*pip, "uv", cwd=root)
        run(
            python,
            "-m",
            "uv",
            "pip",
            "install",
            "-q",
            "--resolution=lowest-direct",
            ".",
            cwd=source,
        )
    else:
        run(sys.executable, "-m", "build", "--outdir", root / "dist", cwd=source)
        [wheel] = (root / "dist").glob("*.whl")
        require_under(WHEEL_MB, wheel.parent, "*.whl")
        if way == "light":
            run(*pip, "-r", source / "requirements-tools.txt", cwd=root)
        run(*pip, *["--no-deps"] * (way == "light"), wheel, cwd=root)
    return environment / SCRIPTS


def require_under(limit: int, folder: Path, pattern: str) -> None:
    megabytes = sum(file.lstat().st_size for file in folder.rglob(pattern)) / 1e6
    print(f"{folder.name}: {megabytes:.0f} MB")
    if megabytes >= limit:
        raise SystemExit(f"That is not under {limit} MB.")


def use_tools(scripts: Path, folder: Path) -> None:
    draw = (
        "import cv2, numpy; from lunglab.datasets.drawing import ct_volume;"
        "hu = ct_volume(numpy.random.default_rng(0), 9)[0][0];"
        "cv2.imwrite('slice.png', numpy.uint8((hu / 5 + 200).clip(0, 255)))"
    )
    run(scripts / "python", "-c", draw, cwd=folder)
    run(scripts / "lunglab", "segment", "slice.png", "--tb", "--out", "films", cwd=folder)
    run(scripts / "lunglab", "lesion", "slice.png", "--at", "99,99", "--out", "ct", cwd=folder)


def use_studies(lunglab: Path, folder: Path) -> None:
    run(lunglab, "run", "tiny", cwd=folder)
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


if __name__ == "__main__":
    for way in sys.argv[1:] or WAYS:
        with tempfile.TemporaryDirectory() as temporary:
            scripts = install(way, Path(temporary))
            (folder := Path(temporary, "mon étude")).mkdir()
            use_tools(scripts, folder)
            if way == "light":
                require_under(LIGHT_MB, scripts.parent, "*")
            else:
                use_studies(scripts / "lunglab", folder)
        print(f"{way}: works")
