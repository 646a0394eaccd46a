import functools
import hashlib
import http.server
import shutil
import threading

import cv2
import numpy as np
import pandas as pd
import pytest

from lunglab.datasets import checks, drawing, fetch
from lunglab.datasets.catalogue import Catalogue
from lunglab.datasets.layouts import infer_scans
from lunglab.images.geometry import resize


def write(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(path, image.astype(np.uint8))


def montgomery(root):
    for name in "MCUCXR_0113_1", "MCUCXR_0117_1", "MCUCXR_0001_0":
        write(root / f"MontgomerySet/CXR_png/{name}.png", np.ones((4, 4)))
        write(root / f"MontgomerySet/ManualMask/leftMask/{name}.png", 255 * np.eye(4))
        write(root / f"MontgomerySet/ManualMask/rightMask/{name}.png", 255 * np.eye(4)[::-1])


def test_montgomery_as_unpacked(tmp_path):
    montgomery(tmp_path)
    dataset = Catalogue(tmp_path).find("montgomery")
    assert (len(dataset), dataset.cases.patient.nunique(), dataset.mask(0).sum()) == (3, 2, 8)
    assert list(dataset.cases.tb) == ["0", "1", "1"]


def test_shenzhen_as_unpacked_with_its_masks_elsewhere(tmp_path):
    for name in "CHNCXR_0001_0", "CHNCXR_0400_1":
        write(tmp_path / f"ChinaSet_AllFiles/CXR_png/{name}.png", np.ones((4, 4)))
    write(tmp_path / "archive/mask/CHNCXR_0400_1_mask.png", np.eye(4))
    dataset = Catalogue(tmp_path).find("shenzhen")
    assert (len(dataset), list(dataset.with_masks().cases.id)) == (2, ["CHNCXR_0400_1"])
    assert Catalogue(tmp_path).find("jsrt") is None


@pytest.mark.parametrize("films", ["Lung Segmentation/CXR_png", "images/images"])
def test_the_copies_on_kaggle(tmp_path, films):
    for name in "MCUCXR_0001_0", "CHNCXR_0400_1":
        write(tmp_path / f"{films}/{name}.png", np.ones((4, 4)))
    for name in "MCUCXR_0001_0", "CHNCXR_0400_1_mask":
        write(tmp_path / f"Lung Segmentation/masks/{name}.png", np.eye(4))
    for dataset in map(Catalogue(tmp_path).find, ["montgomery", "shenzhen"]):
        assert (len(dataset), dataset.mask(0).sum()) == (1, 4)


def test_jsrt_goes_through_a_study(tmp_path, tiny, lunglab_cli):
    rng, data = np.random.default_rng(0), tmp_path / "data"
    shutil.copytree(next(tiny.work.glob("phantoms/*/phantom_train")), data / "phantom_train")
    (data / "All247images").mkdir()
    for name in "JPCLN001", "JPCLN002", "JPCLN060", "JPCNN001":
        film, mask, *_ = drawing.film(rng, tb=False, other_scanner=False)
        raw = 4095 - 16 * resize(film, (2048, 2048)).astype(int)
        raw.astype(">u2").tofile(data / f"All247images/{name}.IMG")
        write(data / f"scr/masks/{name}.tif", resize(mask, (1024, 1024)) > 127)
    jsrt = Catalogue(data).find("jsrt")
    assert list(jsrt.cases.id) == ["JPCLN001", "JPCLN002"]
    assert jsrt.picture(0)[jsrt.mask(0)].mean() < jsrt.picture(0)[1500:, 900:1100].mean()
    assert checks.inspect(jsrt, "films")[0] == []

    changes = ["--set", "data.phantoms=0", "--set", "data.test=jsrt", "--only", "04"]
    done = lunglab_cli(
        "run", "tiny", "--data", data, *changes, "--out", tmp_path / "o", "--work", tmp_path / "w"
    )
    assert done.status == 0, done.err
    rows = pd.read_csv(tmp_path / "o/results.csv").query("dataset == 'jsrt' and metric == 'iou'")
    assert {"unet1", "selector"} <= set(rows.method)
    assert set(rows.n) == {2}


def test_iqoth_as_unpacked_groups_alike_slices(tmp_path):
    scans = np.random.default_rng(0).integers(200, size=(3, 32, 32))
    for folder, scan in zip(["Bengin", "Malignant", "Normal"], scans, strict=True):
        for number in 1, 2, 10:
            write(tmp_path / f"IQ/{folder} cases/{folder} case ({number}).jpg", scan + number)
    cases = Catalogue(tmp_path).find("iqoth").cases
    assert cases.groupby("label").patient.nunique().to_dict() == {
        "benign": 1,
        "malignant": 1,
        "normal": 1,
    }
    assert cases.patient.nunique() == 3


def test_inferred_scans_are_about_as_many_as_the_sets_110_cases(data):
    cases = Catalogue(data).find("iqoth").cases
    inferred = pd.Series(infer_scans(list(cases.image)))
    assert 55 <= inferred.nunique() <= 110
    # The manifest joins repeat visits too, which do not look alike.
    together = inferred.groupby(cases.patient).agg(lambda scans: scans.value_counts().max())
    assert together.sum() > 0.7 * len(cases)


class ChoosyHandler(http.server.SimpleHTTPRequestHandler):
    """Refuses the User-Agent of Python's libraries, as Zenodo is reported to."""

    def do_GET(self):
        if self.headers["User-Agent"].startswith("lunglab/"):
            return super().do_GET()
        self.send_error(403)


@pytest.fixture
def served(tmp_path):
    """A zip of a small Montgomery on a local server: its address and its checksum."""
    montgomery(tmp_path / "source")
    archive = shutil.make_archive(tmp_path / "site/set", "zip", tmp_path / "source")
    handler = functools.partial(ChoosyHandler, directory=tmp_path / "site")
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        open(archive, "rb") as file,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield (
            f"http://127.0.0.1:{server.server_port}/set.zip",
            hashlib.sha256(file.read()).hexdigest(),
        )
        server.shutdown()


def test_fetch_downloads_checks_and_unpacks(served, tmp_path, monkeypatch, lunglab_cli):
    monkeypatch.setitem(fetch.ORIGINS, "montgomery", fetch.Origin("", "", "", *served))
    done = lunglab_cli("fetch", "Montgomery", "iqoth", "--data", tmp_path / "data")
    assert done.status == 0
    assert "Mendeley" in done.out
    assert len(Catalogue(tmp_path / "data").find("montgomery")) == 3


@pytest.mark.parametrize(
    ("checksum", "size", "message"), [("0" * 64, None, "does not match"), (None, 5, "not 5")]
)
def test_fetch_refuses_a_wrong_download(served, tmp_path, monkeypatch, checksum, size, message):
    origin = fetch.Origin("", "", "", served[0], checksum, size)
    monkeypatch.setitem(fetch.ORIGINS, "montgomery", origin)
    with pytest.raises(ValueError, match=message):
        fetch.fetch(["montgomery"], tmp_path / "data")
    assert not list((tmp_path / "data").rglob("*.png"))
