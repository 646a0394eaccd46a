import shutil
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pydicom
import pytest
from filelock import FileLock

from lunglab.cli import main

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("needs the real images in ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def film_path(data):
    """A real film that the packaged model never learned from."""
    return data / "cxr/montgomery/images/MCUCXR_0002_0.png"


@pytest.fixture
def lunglab_cli(capfd):
    """Call the command in this process."""

    def call(*arguments):
        status = main(list(map(str, arguments)))
        out, err = capfd.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call


@pytest.fixture(scope="session")
def tiny(pytestconfig):
    """A finished tiny study, under an awkward path. Tests that change it take `tiny_copy`.

    It lies in pytest's cache, so that workers share it and a second session runs only what is due.
    """
    root = pytestconfig.cache.mkdir("study") / "étude 1"
    study = SimpleNamespace(out=root / "out", work=root / "work")
    with FileLock(root.with_suffix(".lock")):
        places = ["--out", str(study.out), "--work", str(study.work)]
        assert main(["run", "tiny", *places, "--allow-shrink", "--jobs", "2"]) == 0
    return study


@pytest.fixture
def tiny_copy(tiny, tmp_path):
    copy = SimpleNamespace(out=tmp_path / "out", work=tmp_path / "work")
    shutil.copytree(tiny.out, copy.out)
    shutil.copytree(tiny.work, copy.work)
    copy.places = ["--out", copy.out, "--work", copy.work]
    return copy


@pytest.fixture(scope="session")
def snapshot():
    return lambda folder: {f: f.read_bytes() for f in folder.rglob("*") if f.is_file()}


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.02)
        return found

    return wait


@pytest.fixture
def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def spawn():
    """Start `python -m ...` in the background; whatever is left is killed afterwards."""
    started = []

    def start(*arguments, **options):
        command = [sys.executable, "-m", *map(str, arguments)]
        # A test run in the background would pass on that Ctrl-C is ignored.
        earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
        started.append(psutil.Popen(command, **options))
        signal.signal(signal.SIGINT, earlier)
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            for victim in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    victim.kill()
        process.communicate()


@pytest.fixture(scope="session")
def make_dicom():
    def make(pixels, photometric="MONOCHROME2", bits=None, **tags):
        film = pydicom.Dataset()
        film.file_meta = pydicom.dataset.FileMetaDataset()
        film.SOPClassUID = pydicom.uid.DigitalXRayImageStorageForPresentation
        film.StudyInstanceUID, film.SeriesInstanceUID = "1.2.3", "1.2.3.4"
        film.Modality, film.PatientName, film.PatientID = "DX", "Quillfeather^Odalys", "MRN775533"
        film.set_pixel_data(np.ascontiguousarray(pixels), photometric, bits or 8 * pixels.itemsize)
        film.update(tags)
        return film

    return make
