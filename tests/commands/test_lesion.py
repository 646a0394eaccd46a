import re
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pandas as pd
import pytest
import SimpleITK

from lunglab import outline_lesion
from lunglab.datasets import drawing
from lunglab.images.masks import deepest
from lunglab.metrics import dice
from lunglab.runtime import PACKAGED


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


def test_a_header_that_may_be_a_default_names_the_way_to_millimetres(lunglab_cli, tmp_path):
    volume, mask = drawing.ct_volume(np.random.default_rng(3), 8, 11)
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(volume), path := tmp_path / "scan.nii")
    (row, column), out = deepest(mask[5]), tmp_path / "out"
    call = "lesion", path, "--at", f"{column},{row},5", "--out", out
    assert re.search("may be true, or only a writer's default.*--spacing", lunglab_cli(*call).out)
    with pytest.warns(UserWarning, match="in pixels.*spacing="):
        outline_lesion(path, (5, row, column))
    assert "--spacing" not in lunglab_cli(*call, "--spacing", "1,1,2.5").out
    known = outline_lesion(volume, (5, row, column), spacing=(2.5, 1, 1))
    assert pd.read_csv(out / "results.csv").volume_mm3.tolist() == [2.5 * known.mask.sum()]


@pytest.mark.parametrize(
    ("at", "message"), [("500,5", "outside"), ("5,5,3", "outside"), ("20,12", "no lesion")]
)
def test_a_wrong_click(picture, lunglab_cli, tmp_path, at, message):
    done = lunglab_cli("lesion", picture[0], "--at", at, "--out", tmp_path / "out")
    assert done.status == 2
    assert message in done.err
    assert not (tmp_path / "out").exists()


@pytest.fixture
def scans(tmp_path):
    """A folder with a scan of two balls, at 30,40,8 and 70,40,8, and a scan of even lung."""
    z, y, x = np.indices((16, 80, 100))
    balls = np.sqrt((2 * z - 16) ** 2 + (y - 40) ** 2 + (abs(x - 50) - 20) ** 2)
    radius, folder = np.where(x < 50, 8, 5), tmp_path / "scans"
    folder.mkdir()
    for name, volume in (
        ("two.mha", np.where(balls < radius, 30, -850)),
        ("none.nii.gz", z * 0 - 850),
    ):
        noisy = volume + np.random.default_rng(0).normal(0, 20, volume.shape)
        image = SimpleITK.GetImageFromArray(noisy.astype(np.int16))
        image.SetSpacing((1, 1, 2))
        image.SetOrigin((-100, 10, 500))
        SimpleITK.WriteImage(image, folder / name)
    return folder


def test_a_folder_of_scans(scans, lunglab_cli, tmp_path, snapshot):
    out = scans / "out"
    assert "2 lesions in 2 scans" in lunglab_cli("lesion", scans, "--out", out).out
    rows = pd.read_csv(out / "results.csv").sort_values("x")
    assert rows.diameter_mm.tolist() == pytest.approx([16, 10], abs=2)
    indices = rows[["x", "y", "slice"]].to_numpy()
    assert np.array_equal(rows[["x_mm", "y_mm", "z_mm"]], indices * (1, 1, 2) + (-100, 10, 500))
    labels = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(out / rows["mask"][0]))
    assert [labels[8, 40, 30], labels[8, 40, 70]] == rows.lesion.tolist()
    assert labels[*indices.T[::-1]].tolist() == rows.lesion.tolist()
    assert rows.volume_mm3.tolist() == [2 * (labels == number).sum() for number in rows.lesion]
    note = pd.read_csv(out / "scans.csv").set_index("file").note
    assert note["none.nii.gz"] == "No lesion was found."

    masks = {file: file.stat().st_mtime_ns for file in (out / "masks").iterdir()}
    assert lunglab_cli("lesion", scans, "--out", out, "--no-images").status == 0
    assert {file: file.stat().st_mtime_ns for file in (out / "masks").iterdir()} == masks
    assert len(pd.read_csv(out / "scans.csv")) == 2
    assert not [file for file, content in snapshot(out).items() if b"image/jpeg" in content]


def test_what_counts_as_a_lesion(scans, lunglab_cli, tmp_path):
    (scans / "none.nii.gz").write_text("damaged")
    done = lunglab_cli(
        "lesion", scans, "--at", "30,40,8", "--at", "31,40,8", "--out", tmp_path / "o"
    )
    assert "1 lesion in 2 scans" in done.out
    counts = pd.read_csv(tmp_path / "o/scans.csv").set_index("file").lesions
    assert counts["two.mha"] == 1
    assert np.isnan(counts["none.nii.gz"])


def test_a_second_lesion_leaves_the_first(scans, lunglab_cli, tmp_path):
    out = tmp_path / "out"
    lunglab_cli("lesion", scans / "two.mha", "--at", "30,40,8", "--out", out)
    first = (out / "mask.nii.gz").read_bytes()
    lunglab_cli("lesion", scans / "two.mha", "--at-mm", "-30,50,516", "--out", out)
    rows = pd.read_csv(out / "results.csv")
    assert rows.x.tolist() == pytest.approx([30, 70], abs=2)
    assert rows["mask"].nunique() == 2
    assert (out / "mask.nii.gz").read_bytes() == first


@pytest.mark.parametrize(
    "table",
    [
        "file,x,y,slice\ntwo.mha,30,40,8\ntwo.mha,70,40,8\ntwo.mha,900,1,1\n",
        "seriesuid,coordX,coordY,coordZ,diameter_mm\n"
        "two,-70,50,516,16\ntwo,-30,50,516,10\ntwo,0,0,0,5\nelsewhere,1,2,3,4\n",
    ],
)
def test_a_table_of_points_with_one_outside(scans, lunglab_cli, tmp_path, table):
    (points := tmp_path / "points.csv").write_text(table)
    done = lunglab_cli("lesion", scans, "--points", points, "--out", tmp_path / "out")
    rows = pd.read_csv(tmp_path / "out/results.csv")
    assert rows.x[:2].tolist() == pytest.approx([30, 70], abs=2)
    assert (done.status, rows.status[2]) == (1, "error")
    assert "outside" in done.err
    assert "1 scans that points.csv does not name" in done.out


def test_a_lesion_that_runs_off_the_scan_keeps_its_measures(scans, lunglab_cli, tmp_path):
    SimpleITK.WriteImage(SimpleITK.ReadImage(scans / "two.mha")[:, :, 7:], cut := scans / "cut.mha")
    lunglab_cli("lesion", cut, "--at", "30,40,1", "--out", tmp_path / "out")
    [row] = pd.read_csv(tmp_path / "out/results.csv").itertuples()
    assert (row.status, row.diameter_mm) == ("review", pytest.approx(16, abs=2))
    assert "first or last slice" in row.reason
    assert 0 < row.malignancy < 1


def test_a_radiograph_is_refused_as_such(film_path, make_dicom, lunglab_cli, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(film_path, tmp_path / "in")
    make_dicom(cv2.imread(film_path, 0)).save_as(tmp_path / "in/a.dcm", enforce_file_format=True)
    for path in (tmp_path / "in").iterdir():
        assert lunglab_cli("lesion", path, "--out", tmp_path / "out").status == 0
    rows = pd.read_csv(tmp_path / "out/results.csv")
    assert rows.status.tolist() == ["refused"] * 2
    assert rows.reason.str.contains("radiograph").all()


def test_a_studys_models(tiny, lunglab_cli, tmp_path):
    path = next(tiny.work.glob("phantoms/*/phantom_scans/images/*"))
    assert lunglab_cli("lesion", path, "--model", tiny.work, "--out", tmp_path).status == 0
    [row] = pd.read_csv(tmp_path / "scans.csv").itertuples()
    assert row.model.startswith("work (")
    assert (tmp_path / row.mask).exists()


def test_a_model_of_phantoms_refuses_a_real_scan(tiny, data, lunglab_cli, tmp_path):
    series = data / "ct/formats/LIDC-IDRI-0001"
    assert lunglab_cli("lesion", series, "--model", tiny.work, "--out", tmp_path).status == 0
    [row] = pd.read_csv(tmp_path / "results.csv").itertuples()
    assert row.status == "refused"
    assert "phantoms" in row.reason


def test_a_study_with_only_an_outliner(scans, lunglab_cli, tmp_path):
    (tmp_path / "work/models").mkdir(parents=True)
    shutil.copy(PACKAGED / "lesion.onnx", tmp_path / "work/models")
    command = "lesion", scans / "two.mha", "--model", tmp_path / "work", "--out", tmp_path / "out"
    assert "run the study again" in lunglab_cli(*command).err
    assert lunglab_cli(*command, "--at", "30,40,8").status == 0
    assert pd.read_csv(tmp_path / "out/results.csv").malignancy.isna().all()


def test_the_command_needs_neither_torch_nor_pandas(scans, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "lunglab", "lesion", scans / "two.mha"]
    done = subprocess.run([*command, "--out", tmp_path / "out"], capture_output=True, text=True)
    assert "2 lesions" in done.stdout
    assert not re.search(r"\| +(torch|pandas)$", done.stderr, re.M)


@pytest.mark.parametrize("phone", [False, True])
def test_the_page_shows_each_slices_sizes(scans, lunglab_cli, tmp_path, visit, phone):
    (scans / "two.mha").rename(scans / "<b>&two.mha")
    lunglab_cli("lesion", scans, "--out", tmp_path / "out")
    page = visit(tmp_path / "out/report.html", phone)
    text = page.inner_text("main")
    assert "<b>&two.mha" in text and "No lesion was found." in text and "not pathology" in text
    page.locator("figure.patient img").first.click()
    sizes = page.get_by_text(re.compile(r"by [\d.]+ mm, area"))
    widest = sizes.inner_text()
    for _ in range(2):
        page.keyboard.press("ArrowUp")
    assert sizes.inner_text() != widest
