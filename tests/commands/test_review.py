import shutil

import cv2
import numpy as np
import pytest

from lunglab.commands.evaluate import evaluate_files
from lunglab.commands.grade import grade_files
from lunglab.commands.segment import segment_files
from lunglab.datasets.manifest import read_manifest


@pytest.fixture
def review(films, tmp_path):
    """Segment the films again with these decisions, and give each film's decision."""

    def run(text=None, inputs=(films,), **options):
        if text:
            (path := tmp_path / "decisions.csv").write_text(text, encoding="utf-8")
            options["decisions"] = path
        rows = segment_files(list(inputs), tmp_path / "out", **options)
        return {row["file"]: row.get("decision") for row in rows}

    return run


def test_accepted_and_corrected_masks_become_a_manifest(review, films, true_mask, tmp_path):
    shutil.copy(films / "a.png", films / "b.png"), shutil.copy(films / "a.png", films / "c.png")
    (fixed := films / "fixed").mkdir()
    cv2.imwrite(fixed / "b_mask.png", true_mask)
    typed = "File;Decision\na.png;Accept\nward\\a.png;reject\nb.png;reject\n"
    decided = {"a.png": "accept", "b.png": "accept", "c.png": "", "ward/a.png": "reject"}
    assert review(typed, corrected=fixed) == decided
    assert review(corrected=fixed) == decided
    shutil.rmtree(fixed)
    assert review() == decided

    dataset = read_manifest(tmp_path / "out/manifest.csv")
    assert list(dataset.cases.id) == ["a", "b"]
    np.testing.assert_array_equal(dataset.picture(0), cv2.imread(films / "a.png", 0))
    np.testing.assert_array_equal(dataset.mask(0), cv2.imread(tmp_path / "out/masks/a.png", 0) > 0)
    np.testing.assert_array_equal(dataset.mask(1), true_mask > 0)


def test_a_corrected_mask_is_measured_anew(review, true_mask, read_csv, tmp_path):
    mask = np.zeros_like(true_mask)
    mask[100:250, 50:130] = mask[100:220, -110:-50] = 1
    (fixed := tmp_path / "fixed/ward").mkdir(parents=True)
    np.save(fixed / "mask_a.npy", mask)
    review(corrected=fixed.parent), review(labels=True, crops=True), review()
    row = read_csv(tmp_path / "out/results.csv")[1]
    expected = {"right_pixels": 12000, "left_pixels": 7200, "left_upper_pixels": 2400}
    expected |= {"right_box_top": 100, "right_box_left": 50, "left_box_bottom": 220}
    assert {name: int(row[name]) for name in expected} == expected
    saved = {c: cv2.imread(tmp_path / "out" / row[c], 0) for c in ("mask", "labels", "crop")}
    np.testing.assert_array_equal(saved["mask"] > 0, mask)
    np.testing.assert_array_equal(np.isin(saved["labels"], [1, 2]), mask)
    assert len(saved["crop"]) == pytest.approx(150 * 1.1, abs=1)


def test_no_images_keeps_a_correction_whatever_its_folder(review, films, true_mask, tmp_path):
    (films / "ward").rename(films / "crops")
    (fixed := tmp_path / "fixed/crops").mkdir(parents=True)
    cv2.imwrite(fixed / "a.png", true_mask)
    review(corrected=fixed.parent, crops=True)
    assert review(images=False)["crops/a.png"] == "accept"
    assert not (tmp_path / "out/crops").exists()


def test_a_manifest_has_one_extent_and_is_no_reference_for_its_model(review, read_csv, tmp_path):
    review("file,decision\na.png,accept\n")
    review(extent="whole")
    assert [line["mask"] for line in read_csv(tmp_path / "out/manifest.csv")] == ["masks/a.png"]
    review("file,mask,decision\na.png,masks/a_whole.png,accept\n", extent="whole")
    [line] = read_csv(manifest := tmp_path / "out/manifest.csv")
    assert (line["mask"], line["extent"]) == ("masks/a_whole.png", "whole")
    for extent, message in ("visible", "Give --extent whole"), ("whole", "its own reference"):
        with pytest.raises(ValueError, match=message):
            evaluate_files(manifest, tmp_path / "scores", extent=extent)


def test_a_mask_edited_in_place_counts_as_corrected(review, true_mask, read_csv, tmp_path):
    review()
    cv2.imwrite(tmp_path / "out/masks/ward/a.png", true_mask)
    shutil.copytree(tmp_path / "out/masks", tmp_path / "copies")
    assert review(corrected=tmp_path / "copies") == {"a.png": "", "ward/a.png": "accept"}
    [line] = read_csv(tmp_path / "out/manifest.csv")
    assert line["drawn_by"] == "reviewer"
    np.testing.assert_array_equal(cv2.imread(tmp_path / "out" / line["mask"], 0) > 0, true_mask > 0)

    (tmp_path / "out/masks/a.png").write_text("no mask")
    assert review(labels=True) == {"a.png": "", "ward/a.png": "accept"}
    np.testing.assert_array_equal(cv2.imread(tmp_path / "out/masks/ward/a.png", 0), true_mask)
    assert review("file,decision\nward/a.png,reject\n")["ward/a.png"] == "reject"


def test_a_decision_holds_only_for_the_mask_that_was_seen(review, films, tmp_path, capsys):
    version = segment_files([films], tmp_path / "out")[0]["version"]
    saved = f"file,decision,version\na.png,accept,{version}\n"
    assert review(saved)["a.png"] == "accept"
    cv2.imwrite(films / "a.png", cv2.imread(films / "a.png", 0)[9:])
    for text in None, saved:
        assert review(text)["a.png"] == ""
        assert "have changed since: 1" in capsys.readouterr().out
    assert len((tmp_path / "out/manifest.csv").read_text().splitlines()) == 1


def test_a_patients_films_stay_together_and_unnamed(
    review, films, make_dicom, read_csv, snapshot, tmp_path
):
    for name, person in {"p": "MRN775533", "q": "MRN1", "r": "MRN775533"}.items():
        (folder := tmp_path / name).mkdir()
        film = make_dicom(cv2.imread(films / "a.png", 0), PatientID=person)
        film.save_as(folder / f"{name}.dcm", enforce_file_format=True)
        review(f"file,decision\n{name}.dcm,accept\n", [folder])
    patients = [line["patient"] for line in read_csv(tmp_path / "out/manifest.csv")]
    assert patients == ["out/p", "out/q", "out/p"]
    assert not any(b"MRN775533" in content for content in snapshot(tmp_path / "out").values())


def test_graded_masks_keep_their_manifests_labels(films, true_mask, read_csv, tmp_path):
    cv2.imwrite(films / "m.png", true_mask)
    (films / "list.csv").write_text("image,mask,patient,tb,name\na.png,m.png,007,yes,Odalys\n")
    (tmp_path / "d.csv").write_text("file,decision\na.png,yes\n")
    grade_files(films / "list.csv", tmp_path / "out", decisions=tmp_path / "d.csv")
    [line] = read_csv(tmp_path / "out/manifest.csv")
    assert (line["patient"], line["tb"], line["mask"]) == ("007", "yes", "../films é/m.png")
    assert "name" not in line


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a.png,maybe", "row 2: 'maybe' is no decision"),
        ("z.png,accept", "no film named 'z.png'"),
        ("a.png,accept\na.png,reject", "disagree"),
    ],
)
def test_a_bad_list_of_decisions_changes_nothing(review, lines, message):
    with pytest.raises(ValueError, match=message):
        review(f"file,decision\n{lines}\nward/a.png,accept\n")
    assert review() == {"a.png": "", "ward/a.png": ""}
