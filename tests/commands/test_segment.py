import csv
import os
import shutil
import subprocess
import sys

import cv2
import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK
from PIL import Image

import lunglab
from lunglab.commands import inputs, segment
from lunglab.report import batch


@pytest.fixture
def films(tmp_path, film_path):
    folder = tmp_path / "films é"
    (folder / "ward").mkdir(parents=True)
    shutil.copy(film_path, folder / "a.png")
    shutil.copy(film_path, folder / "ward/a.png")
    return folder


@pytest.fixture
def dicom_film(films, film_path, make_dicom):
    film = make_dicom(cv2.imread(film_path, 0), ImagerPixelSpacing=[0.7, 0.8])
    film.save_as(films / "IM0001", enforce_file_format=True)
    return films / "IM0001"


def results(out):
    with (out / "results.csv").open(encoding="utf-8", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def test_a_mixed_folder(films, dicom_film, film_path, lunglab_cli, tmp_path, snapshot):
    Image.open(film_path).save(films / "A.jpg")
    (films / "broken.png").write_text("not a picture")
    (films / "notes.txt").write_text("not an input")
    cv2.imwrite(films / "blank.png", np.zeros((99, 99), "u1"))
    before, out = snapshot(films), tmp_path / "out"
    assert lunglab_cli("segment", films, "--out", out).status == 1

    rows = results(out)
    assert list(rows["a.png"])[:5] == ["file", "status", "reason", "predicted_iou", "mask"]
    assert {name: (row["status"], row["mask"]) for name, row in rows.items()} == {
        "A.jpg": ("accepted", "masks/A.jpg.png"),
        "IM0001": ("accepted", "masks/IM0001.png"),
        "a.png": ("accepted", "masks/a.png.png"),
        "ward/a.png": ("accepted", "masks/ward/a.png"),
        "blank.png": ("refused", ""),
        "broken.png": ("error", ""),
    }
    lungs = lunglab.segment(film_path)
    np.testing.assert_array_equal(Image.open(out / "masks/ward/a.png"), 255 * lungs.mask)
    assert float(rows["IM0001"]["left_cm2"]) == pytest.approx(lungs.left.sum() * 0.0056, abs=0.1)
    assert rows["a.png"]["left_cm2"] == ""
    assert snapshot(films) == before
    for content in snapshot(out).values():
        assert not any(
            secret in content for secret in (b"Quillfeather", b"MRN775533", bytes(tmp_path))
        )


@pytest.mark.parametrize(
    ("age", "spacing", "measured"),
    [("062Y", 0.7, True), ("062Y", 0.3, False), ("002Y", 0.3, True), ("018M", 0.3, True)],
)
def test_no_area_comes_from_a_spacing_too_small_for_the_patient(
    film_path, make_dicom, tmp_path, age, spacing, measured
):
    film = make_dicom(cv2.imread(film_path, 0), PixelSpacing=[spacing] * 2, PatientAge=age)
    film.save_as(tmp_path / "film.dcm", enforce_file_format=True)
    [row] = segment.segment_files([tmp_path / "film.dcm"], tmp_path / "out")
    assert row["status"] == "accepted"
    assert ("left_cm2" in row) == measured == ("spacing" not in row["reason"])


def test_threads_that_load_the_dicom_libraries_together_get_them_whole(data, tmp_path):
    # A new process, in which one thread reaches the writer while another loads the reader.
    command = [sys.executable, "-m", "lunglab", "segment", data / "cxr/formats", "--out", tmp_path]
    subprocess.run([*command, "--format=dicom-seg"], env=os.environ | {"OMP_NUM_THREADS": "2"})
    statuses = {name: row["status"] for name, row in results(tmp_path).items()}
    assert statuses.pop("16745_3_1.png") == "error"
    assert set(statuses.values()) == {"accepted"}


def test_a_batch_goes_on_where_it_stopped_and_redoes_what_changed(films, tmp_path, monkeypatch):
    out, done, real = tmp_path / "out", [], segment._Worker.segment

    def watched(worker, job):
        done.append(job.label)
        if done.count("ward/a.png") == 1 and job.label == "ward/a.png":
            raise KeyboardInterrupt
        return real(worker, job)

    monkeypatch.setattr(segment._Worker, "segment", watched)
    with pytest.raises(KeyboardInterrupt):
        segment.segment_files([films], out)
    segment.segment_files([films], out)
    assert sorted(done) == ["a.png", "ward/a.png", "ward/a.png"]

    cv2.imwrite(films / "a.png", np.zeros((99, 99), "u1"))
    segment.segment_files([films], out)
    assert done[3:] == ["a.png"]
    assert not (out / "masks/a.png").exists()
    segment.segment_files([films], out, extent="whole")
    assert len(done) == 6


def test_files_that_are_not_ours_are_never_replaced(films, lunglab_cli):
    (films / "masks").mkdir()
    (films / "masks/a.png").write_text("drawn by the user")
    for _ in range(2):
        assert lunglab_cli("segment", films, "--out", films).status == 1
        assert list(results(films)) == ["a.png", "masks/a.png", "ward/a.png"]
    assert "not written by lunglab" in results(films)["a.png"]["reason"]
    assert (films / "masks/a.png").read_text() == "drawn by the user"
    (films / "results.csv").write_text("annotated")
    assert lunglab_cli("segment", films, "--out", films).status == 2
    assert (films / "results.csv").read_text() == "annotated"


@pytest.mark.skipif(os.name != "posix", reason="Windows forbids these names")
def test_names_stay_text_and_pictures_can_be_taken_out(films, tmp_path):
    name, out = '=SUM(1)<script>"x.png', tmp_path / "out"
    (films / "a.png").rename(films / name)
    segment.segment_files([films], out)
    assert (films / next(iter(results(out)))).is_file()
    assert next(iter(results(out))) == f"./{name}"
    assert "<script>" not in (out / "report.html").read_text()
    assert "image/jpeg" in (out / "report.html").read_text()
    segment.segment_files([films], out, images=False)
    assert "image/jpeg" not in (out / "report.html").read_text()
    assert not list(out.rglob("*.jpg"))


def test_nifti_overlays_its_source(dicom_film, tmp_path):
    source = SimpleITK.GetImageFromArray(pydicom.dcmread(dicom_film).pixel_array)
    source.SetSpacing((0.8, 0.7))
    source.SetOrigin((5, -9))
    SimpleITK.WriteImage(source, tmp_path / "film.nii")
    segment.segment_files([tmp_path / "film.nii"], tmp_path / "out", form="nifti")
    mask = SimpleITK.ReadImage(tmp_path / "out/masks/film.nii.gz")
    assert mask.GetSpacing() == pytest.approx(source.GetSpacing())
    assert (mask.GetOrigin(), mask.GetDirection()) == (source.GetOrigin(), source.GetDirection())
    np.testing.assert_array_equal(
        SimpleITK.GetArrayFromImage(mask), lunglab.segment(tmp_path / "film.nii").mask
    )


def test_dicom_seg_overlays_its_source_and_alone_holds_its_identity(
    films, dicom_film, data, tmp_path
):
    shutil.copy(next((data / "cxr/formats").glob("c64*.dcm")), films / "real.dcm")
    segment.segment_files([films], out := tmp_path / "out", form="dicom-seg")
    for name, source in ("IM0001", dicom_film), ("real", films / "real.dcm"):
        lungs, path = lunglab.segment(source), out / f"masks/{name}.dcm"
        np.testing.assert_array_equal(pydicom.dcmread(path).pixel_array, [lungs.left, lungs.right])
        [(*_, referenced)] = highdicom.seg.segread(path).get_source_image_uids()
        assert referenced == pydicom.dcmread(source).SOPInstanceUID
    assert "needs a DICOM film" in results(out)["a.png"]["reason"]
    assert "Quillfeather" not in (out / "report.html").read_text()


def test_grading_a_manifest(films, film_path, lunglab_cli, tmp_path):
    mask = cv2.imread(film_path.parents[1] / "masks" / film_path.name, 0)
    for name, pixels in {"good": mask, "shifted": np.roll(mask, 60, 0), "small": mask[::2]}.items():
        cv2.imwrite(films / f"{name}.png", pixels)
    (films / "list.csv").write_text(
        "Image;Mask\na.png;good.png\na.png;shifted.png\na.png;small.png\n"
    )
    assert lunglab_cli("grade", films / "list.csv", "--out", tmp_path / "out").status == 1
    rows = list(csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines()))
    assert [row["status"] for row in rows] == ["accepted", "review", "error"]
    assert float(rows[1]["predicted_iou"]) == pytest.approx(
        lunglab.grade(film_path, films / "shifted.png"), abs=1e-3
    )


def test_a_studys_own_model_is_used(tiny, tmp_path):
    folder = next(tiny.work.glob("phantoms/*/phantom_test/images"))
    rows = segment.segment_files([folder], tmp_path, model=tiny.work)
    model = lunglab.open_study(tiny.work).model()
    theirs = [model.segment(cv2.imread(folder / row["file"], 0)).predicted_iou for row in rows]
    assert [row.get("predicted_iou", 0) for row in rows] == pytest.approx(theirs, abs=1e-3)
    assert any(theirs)


def test_the_report_of_ten_thousand_films_is_small_and_starts_with_the_doubtful(tmp_path):
    (tmp_path / "t.jpg").write_bytes(bytes(10_000))
    row = {"reason": "", "thumbnail": "t.jpg"}
    rows = [
        row
        | {
            "file": f"f{n}.png",
            "status": "review" if n % 3 else "accepted",
            "predicted_iou": 1 - n / 1e4,
        }
        for n in range(10_000)
    ]
    body = batch.report_body("Films", rows, tmp_path)
    assert len(body) < 5e6
    assert body.index("f9998.png") < body.index("f9997.png") < body.index("f9999.png")


@pytest.mark.parametrize("seed", range(10))
def test_no_two_inputs_share_a_mask(seed):
    pieces = ["a", "A", "a.png", ".png", ".jpg", ".nii.gz", " (2)"]
    labels = {"a" + "".join(picks) for picks in np.random.default_rng(seed).choice(pieces, (40, 2))}
    assert len({name.casefold() for name in inputs.output_stems(labels)}) == len(labels)
