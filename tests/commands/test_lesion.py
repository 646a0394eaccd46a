import cv2
import numpy as np
import pandas as pd
import pytest
import SimpleITK

from lunglab.datasets import drawing
from lunglab.images.masks import deepest
from lunglab.metrics import dice


def test_the_dicom_series_from_two_clicks(data, lunglab_cli, tmp_path):
    series = data / "ct/formats/LIDC-IDRI-0001"
    reference, masks = SimpleITK.ReadImage(f"{series}_mask.nii.gz"), []
    for click in "316,367,6", "320,364,6":
        out = tmp_path / click
        assert lunglab_cli("lesion", series, "--at", click, "--out", out).status == 0
        mask = SimpleITK.ReadImage(out / "mask.nii.gz")
        masks.append(SimpleITK.GetArrayFromImage(mask) > 0)
    for geometry in "GetOrigin", "GetSpacing", "GetDirection":
        assert getattr(mask, geometry)() == pytest.approx(getattr(reference, geometry)(), abs=1e-3)
    assert dice(masks[0], SimpleITK.GetArrayFromImage(reference) > 0) > 0.75
    assert dice(*masks) > 0.95
    [row] = pd.read_csv(out / "results.csv").itertuples()
    assert row.volume_mm3 == pytest.approx(masks[1].sum() * 0.703125**2 * 2.5, abs=0.01)
    assert 20 < row.diameter_mm < 45


@pytest.fixture
def picture(tmp_path):
    [plane], [mask] = drawing.ct_volume(np.random.default_rng(3), 8)
    cv2.imwrite(tmp_path / "slice.png", ((plane + 1200) / 6).astype("u1"))
    return tmp_path / "slice.png", mask


def test_a_picture_gives_a_png_and_sizes_in_pixels(picture, lunglab_cli, tmp_path):
    (path, mask), out = picture, tmp_path / "out"
    row, column = deepest(mask)
    assert "no spacing" in lunglab_cli("lesion", path, "--at", f"{column},{row}", "--out", out).out
    assert dice(cv2.imread(out / "mask.png", 0) == 255, mask) > 0.8
    assert "image/jpeg" in (out / "report.html").read_text()


@pytest.mark.parametrize(
    ("at", "message"), [("500,5", "outside"), ("5,5,3", "outside"), ("20,12", "no lesion")]
)
def test_a_wrong_click(picture, lunglab_cli, tmp_path, at, message):
    done = lunglab_cli("lesion", picture[0], "--at", at, "--out", tmp_path / "out")
    assert done.status == 2
    assert message in done.err
    assert not (tmp_path / "out").exists()
