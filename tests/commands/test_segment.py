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
from lunglab.files import OutputFolder, append_journal, digest
from lunglab.runtime import PACKAGED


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
    done = lunglab_cli("segment", films, "--out", out)
    assert done.status == 1
    assert "passed over: 1 .txt" in done.out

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
    assert "detector" in rows["IM0001"]["spacing_source"]
    assert rows["a.png"]["left_cm2"] == ""
    assert {row["model"] for row in rows.values()} == {lungs.model}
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


def test_a_second_run_skips_what_is_done_and_another_extent_is_added(films, tmp_path, monkeypatch):
    out = tmp_path / "out"
    first = segment.segment_files([films], out)
    visible = (out / "masks/a.png").read_bytes()
    segment.segment_files([films], out, extent="whole")
    monkeypatch.setattr(segment.Segmenter, "__call__", None)
    assert segment.segment_files([films], out) == first

    with (out / "results.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["file"] == "a.png"]
    assert [(row["extent"], row["mask"]) for row in rows] == [
        ("visible", "masks/a.png"),
        ("whole", "masks/a_whole.png"),
    ]
    assert int(rows[1]["left_pixels"]) > int(rows[0]["left_pixels"])
    assert (out / "masks/a.png").read_bytes() == visible


def test_another_format_is_written_beside_the_first(films, tmp_path):
    for form, mask in ("png", "a.png"), ("nifti", "a.nii.gz"), ("dicom-seg", ""), ("png", "a.png"):
        segment.segment_files([films / "a.png"], tmp_path, form=form)
        assert [row["mask"].removeprefix("masks/") for row in results(tmp_path).values()] == [mask]
    assert sorted(os.listdir(tmp_path / "masks")) == ["a.nii.gz", "a.png"]


@pytest.mark.parametrize("kept", [0, 0.5], ids=["emptied", "cut short"])
def test_damaged_files_are_made_again(films, tmp_path, snapshot, kept):
    segment.segment_files([films], out := tmp_path / "out", labels=True)
    whole = {path: data for path, data in snapshot(out).items() if not path.name.startswith(".")}
    for path, data in whole.items():
        if not kept or path.suffix in (".png", ".jpg"):
            path.write_bytes(data[: int(kept * len(data))])
    with (out / ".lunglab-batch").open("ab") as journal:
        journal.write(b'\n5\n["a"]\n\xff\0["a", "a.')
    segment.segment_files([films], out, labels=True)
    assert {path: path.read_bytes() for path in whole} == whole


def test_a_folder_of_the_first_release_is_kept_and_brought_up_to_date(films, data, tmp_path):
    old = OutputFolder(out := tmp_path / "out")
    old.write_all({f"masks/{name}.png": f"old {name}" for name in ("a", "b", "ward/a", "c")})
    old.write_all({"pictures/a.jpg": b"thumbnail", "pictures/b.jpg": b"thumbnail"})
    table = "".join(f"{name}.png,accepted,,0.95,masks/{name}.png\n" for name in ("a", "b"))
    old.write("results.csv", "file,status,reason,predicted_iou,mask,left_pixels\n" + table)
    old.write("report.html", "<h1>Lung masks (visible)</h1>")
    recipe = ["visible", "png", "ac66dd1557eade97cb942c4a", "c246c24d1e59bf5e60ac93ae"]
    # The last two are of an earlier batch, which the table no longer lists.
    for name, picture in ("a.png", "pictures/a.jpg"), ("ward/a.png", ""), ("c.png", ""):
        state = (films / name.replace("c", "a")).stat()
        versions = [(state.st_size, state.st_mtime_ns, state.st_ctime_ns)]
        stamp = digest(repr(["0.1.1", recipe, f"masks/{name}", picture, versions]).encode())
        row = {"file": name, "status": "review", "reason": "", "mask": f"masks/{name}"}
        append_journal(out / ".lunglab-done", [name, stamp, row, [row["mask"]]])
    shutil.copy(next((data / "cxr/shenzhen/images").iterdir()), films / "b.png")

    assert segment.segment_files([films], out) == segment.segment_files([films], out)
    with (out / "results.csv").open() as file:
        rows = [(row["mask"], row["model"] == "lunglab 0.1.1") for row in csv.DictReader(file)]
    masks = {"a": False, "b": True, "ward/a": False, "c": True, "b_visible": False}
    assert rows == [(f"masks/{name}.png", is_old) for name, is_old in masks.items()]
    assert [(out / mask).read_bytes()[:3] == b"old" for mask, _ in rows] == list(masks.values())


def test_a_manifest_gives_films_and_their_spacing(films, tmp_path):
    (films / "list.csv").write_text("Image;Spacing\nward\\a.png;0,7\ngone.png;\n")
    found, gone = segment.segment_files([films / "list.csv"], tmp_path / "out")
    assert (found["file"], found["spacing_source"]) == ("ward/a.png", "manifest")
    assert found["left_cm2"] == pytest.approx(found["left_pixels"] * 0.0049, abs=0.1)
    assert gone["status"] == "error"

    (films / "list.csv").write_text("image,spacing\nward/a.png,0.8\n")
    [found] = segment.segment_files([films / "list.csv"], tmp_path / "out")
    assert found["left_cm2"] == pytest.approx(found["left_pixels"] * 0.0064, abs=0.1)
    assert list(results(tmp_path / "out")) == ["ward/a.png"]


def test_a_film_that_its_manifest_marks_ap_has_its_ratio_questioned(films, tmp_path):
    for view, questioned in ("PA", False), ("ap supine", True):
        (films / "list.csv").write_text(f"image,view\na.png,{view}\n")
        [row] = segment.segment_files([films / "list.csv"], tmp_path / "out")
        assert 0.3 < row["ctr"] < 0.7
        assert ("AP film" in row["reason"]) == questioned


def test_notes_named_among_the_films_do_not_stop_the_batch(films, tmp_path):
    (notes := films / "notes.txt").write_text("not an input")
    rows = segment.segment_files([films / "a.png", notes], tmp_path / "out")
    assert [row["status"] for row in rows] == ["accepted", "error"]
    with pytest.raises(ValueError, match="no column named 'image'"):
        segment.segment_files([notes], tmp_path / "out")


def test_a_header_is_read_again_when_its_data_file_changes(films, film_path, tmp_path, capsys):
    SimpleITK.WriteImage(SimpleITK.ReadImage(film_path), tmp_path / "film.mhd")
    for suffix in ".mhd", ".raw":
        shutil.move(tmp_path / f"film{suffix}", films / "ward")
    assert segment.segment_files([films], tmp_path / "out")[-1]["status"] == "accepted"
    assert "passed over" not in capsys.readouterr().out
    (films / "ward/film.raw").write_bytes(bytes((films / "ward/film.raw").stat().st_size))
    assert segment.segment_files([films], tmp_path / "out")[-1]["status"] == "refused"


def test_crops_labels_boxes_zones_and_scores(films, film_path, tmp_path):
    out, film = tmp_path / "out", cv2.imread(film_path, 0)
    cv2.imwrite(films / "a.png", film.astype("u2") * 200)
    cv2.imwrite(films / "blank.png", np.zeros((99, 99), "u1"))
    segment.segment_files([films], out, tb=True, crops=True, labels=True)
    row, lungs = results(out)["ward/a.png"], lunglab.segment(film_path)

    labels = cv2.imread(out / row["labels"], 0)
    np.testing.assert_array_equal(labels, lungs.labels)
    for label, side in enumerate(["right", "left"], 1):
        ys, xs = np.nonzero(labels == label)
        box = [int(row[f"{side}_box_{edge}"]) for edge in ("top", "left", "bottom", "right")]
        assert box == pytest.approx([ys.min(), xs.min(), ys.max() + 1, xs.max() + 1], abs=4)
        zones = sum(int(row[f"{side}_{zone}_pixels"]) for zone in ("upper", "middle", "lower"))
        assert zones == pytest.approx(int(row[f"{side}_pixels"]), rel=0.02)
    np.testing.assert_array_equal(cv2.imread(out / row["crop"], 0), lungs.crop)
    assert cv2.imread(out / "crops/a.png", cv2.IMREAD_UNCHANGED).max() > 255
    assert float(row["ctr"]) == pytest.approx(lungs.ctr, abs=1e-3)
    assert float(row["tb_score"]) == pytest.approx(lunglab.detect_tb(film_path).score, abs=1e-3)
    assert results(out)["blank.png"]["tb_score"] == ""
    assert all(text in (out / "report.html").read_text() for text in ("Heart width", '"heat"'))

    segment.segment_files([films], out, images=False)
    assert {path.relative_to(out).parts[0] for path in out.rglob("*.png")} == {"masks", "labels"}
    del row["crop"]
    assert results(out)["ward/a.png"] == row
    with pytest.raises(ValueError, match="pictures of patients"):
        segment.segment_files([films], out, crops=True, images=False)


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
    assert "(1)<script>" not in (out / "report.html").read_text()
    assert "image/jpeg;" in (out / "report.html").read_text()
    segment.segment_files([films], out, images=False)
    assert "image/jpeg;" not in (out / "report.html").read_text()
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


def test_a_header_that_says_ct_is_believed(film_path, make_dicom, tmp_path):
    slice_ = make_dicom(cv2.imread(film_path, 0), Modality="CT")
    slice_.save_as(tmp_path / "coronal.dcm", enforce_file_format=True)
    lungs = lunglab.segment(tmp_path / "coronal.dcm")
    assert (lungs.status, "modality CT" in lungs.reason) == ("refused", True)


def test_a_model_with_no_tb_score_borrows_the_packaged_one(film_path, tmp_path):
    shutil.copytree(PACKAGED, tmp_path / "models", ignore=shutil.ignore_patterns("tb.*"))
    [row] = segment.segment_files([film_path], tmp_path / "out", model=tmp_path, tb=True)
    packaged = lunglab.detect_tb(film_path)
    assert (row["tb_score"], row["tb_model"]) == (pytest.approx(packaged.score), packaged.model)


def test_a_studys_own_model_is_used(tiny, tmp_path):
    folder = next(tiny.work.glob("phantoms/*/phantom_test/images"))
    rows = segment.segment_files([folder], tmp_path, model=tiny.work)
    model = lunglab.open_study(tiny.work).model()
    theirs = [model.segment(cv2.imread(folder / row["file"], 0)).predicted_iou for row in rows]
    assert [row.get("predicted_iou", 0) for row in rows] == pytest.approx(theirs, abs=1e-3)
    assert any(theirs)


def test_a_model_of_phantoms_refuses_a_real_film(tiny, films, film_path, lunglab_cli, tmp_path):
    opened = lunglab.open_study(tiny.work).model()
    assert "phantoms" in opened.segment(cv2.imread(film_path, 0)).reason
    assert lunglab_cli("segment", films, "--model", tiny.work, "--out", tmp_path / "o").status == 0
    row = results(tmp_path / "o")["a.png"]
    assert (row["status"], row["mask"]) == ("refused", "")
    assert "phantoms" in row["reason"]
    assert row["model"] in (tmp_path / "o/report.html").read_text()


@pytest.mark.parametrize("seed", range(10))
def test_no_two_inputs_share_a_mask(seed):
    pieces = ["a", "A", "a.png", ".png", ".jpg", ".nii.gz", " (2)"]
    labels = {"a" + "".join(picks) for picks in np.random.default_rng(seed).choice(pieces, (40, 2))}
    assert len({name.casefold() for name in inputs.output_stems(labels)}) == len(labels)
