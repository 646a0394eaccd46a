import subprocess
import sys

import cv2
import numpy as np
import pytest

import lunglab
from lunglab import metrics
from lunglab.commands.evaluate import evaluate_files
from lunglab.commands.summary import groupings, summarise


def figures(summary, by="all", group="all"):
    return {line["measure"]: line for line in summary if (line["by"], line["group"]) == (by, group)}


def test_another_tools_masks_get_known_scores(films, lunglab_cli, read_csv, tmp_path):
    reference = np.zeros_like(cv2.imread(films / "a.png", 0))
    reference[100:300, 100:200] = 255
    cv2.imwrite(films / "reference.png", reference)
    (tool := tmp_path / "tool").mkdir()
    for name, shift in {"a": 0, "b": 20, "c": None}.items():
        (films / f"{name}.png").write_bytes((films / "ward/a.png").read_bytes())
        if shift is not None:
            cv2.imwrite(tool / f"{name}_mask.png", np.roll(reference, shift, 1))
    (manifest := films / "list.csv").write_text(
        "image,mask,patient,spacing,Ward Name,name\n"
        "a.png,reference.png,1,0.5,=east,Odalys\nb.png,reference.png,1,0.5,=east,Odalys\n"
        "c.png,reference.png,2,0.5,west,Ida\nward/a.png,,3,0.5,west,Bo\n"
    )
    out = tmp_path / "out"
    done = lunglab_cli("evaluate", manifest, "--masks", tool, "--by", "Ward Name", "--out", out)
    assert done.status == 0
    assert "no reference: 1" in done.out

    rows, summary = read_csv(out / "results.csv"), read_csv(out / "summary.csv")
    assert [float(row["iou"]) for row in rows] == pytest.approx([1, 2 / 3, 0], abs=1e-4)
    assert [float(row["dice"]) for row in rows] == pytest.approx([1, 0.8, 0])
    assert [row["hd95_mm"] for row in rows] == ["0.0", "10.0", ""]
    iou = figures(summary)["iou"]
    # A draw of two patients is the first twice, the second twice, or both.
    expected = {"value": 5 / 9, "low": 0, "high": 5 / 6, "films": 3, "patients": 2}
    assert {name: float(iou[name]) for name in expected} == pytest.approx(expected, abs=1e-4)
    east = figures(summary, "ward_name", "'=east")["iou"]
    assert (float(east["value"]), east["low"]) == (pytest.approx(5 / 6, abs=1e-4), "")
    assert "Odalys" not in (out / "report.html").read_text() + (out / "results.csv").read_text()

    cv2.imwrite(tool / "c.png", reference)
    assert evaluate_files(manifest, out, masks=str(tool))[2]["iou"] == 1
    before = (out / "summary.csv").read_text()
    assert lunglab_cli("evaluate", manifest, "--out", out).status == 2
    assert (out / "summary.csv").read_text() == before


def test_the_models_own_lungs_and_heart(data, read_csv, tmp_path):
    folder = data / "cxr/wingspan"
    [case, *_] = read_csv(folder / "manifest.csv")
    files = [folder / case[column] for column in ("image", "mask", "heart")]
    (tmp_path / "list.csv").write_text("image,mask,heart\n" + ",".join(map(str, files)))
    [row] = evaluate_files(tmp_path / "list.csv", tmp_path / "out")
    lungs, (mask, heart) = lunglab.segment(files[0]), (cv2.imread(f, 0) > 0 for f in files[1:])
    assert row["iou"] == pytest.approx(metrics.iou(lungs.mask, mask), abs=1e-4)
    assert row["heart_iou"] == pytest.approx(metrics.iou(lungs.heart, heart), abs=1e-4)
    assert row["ctr_error"] == pytest.approx(abs(lungs.ctr - float(case["ctr"])), abs=0.003)
    assert str(data) not in (tmp_path / "out/report.html").read_text()


def test_grade_and_evaluate_need_none_of_the_training_libraries(films, true_mask):
    cv2.imwrite(films / "m.png", true_mask)
    (films / "list.csv").write_text("image,mask\na.png,m.png\n")
    script = """
import sys
sys.modules |= dict.fromkeys(["torch", "pandas", "matplotlib"])
from lunglab.cli import main
sys.exit(sum(main([name, "list.csv", "--out", name]) for name in ("grade", "evaluate")))
"""
    subprocess.run([sys.executable, "-c", script], cwd=films, check=True)


def test_how_well_the_grade_predicted():
    cases = [(0.95, 0.94, "accepted"), (0.85, 0.92, "accepted"), (0.7, 0.8, "review")]
    rows = [
        {"iou": iou, "predicted_iou": grade, "status": status, "patient": str(iou), "groups": {}}
        for iou, grade, status in [*cases, (0, 0, "refused"), (0, 0, "error")]
    ]
    found = {
        estimate.measure: estimate.value for estimate in summarise(rows) if estimate.by == "all"
    }
    assert found == pytest.approx(
        {
            "iou": 2.5 / 4,
            "grade_error": 0.06,
            "grade_bias": 0.16 / 3,
            "pearson": np.corrcoef([0.95, 0.85, 0.7], [0.94, 0.92, 0.8])[0, 1],
            "grade_auc": 1,
            "coverage": 0.5,
            "good_accepted": 0.5,
        }
    )


def test_groups_ignore_case_and_band_ages():
    cells = [
        {"sex": sex, "age": age, "view": "PA"}
        for sex, age in [("F", "17.5"), ("f", "065Y"), ("", "18")]
    ]
    assert groupings(cells, []) == {
        "sex": ["F", "F", "unknown"],
        "age": ["0 to 17", "65 and over", "18 to 39"],
    }
    with pytest.raises(ValueError, match="no column 'site'"):
        groupings(cells, ["site"])


def test_references_of_the_other_extent_are_pointed_out(films, lunglab_cli, tmp_path):
    cv2.imwrite(films / "m.png", lunglab.segment(films / "a.png", "whole").mask.view("u1"))
    (manifest := films / "list.csv").write_text("image,mask\na.png,m.png\n")
    assert "--extent whole" in lunglab_cli("evaluate", manifest, "--out", tmp_path / "1").out
    assert "--extent whole" in lunglab_cli("grade", manifest, "--out", tmp_path / "grades").out
    said = lunglab_cli("evaluate", manifest, "--extent=whole", "--out", tmp_path / "2").out
    assert "Mean IoU 1.000 and Dice 1.000, on 1 film of 1 patient." in said
    assert "--extent" not in said
    assert r"IoU & 1.000 & 1 \\" in (tmp_path / "2/summary.tex").read_text()


def test_with_no_patient_column_the_dicom_header_tells(films, true_mask, make_dicom, tmp_path):
    cv2.imwrite(films / "m.png", true_mask)
    for name, person in {"p": "MRN775533", "q": "MRN1", "r": "MRN775533"}.items():
        film = make_dicom(cv2.imread(films / "a.png", 0), PatientID=person)
        film.save_as(films / name, enforce_file_format=True)
    (films / "list.csv").write_text("image,mask\np,m.png\nq,m.png\nr,m.png\n")
    rows = evaluate_files(films / "list.csv", tmp_path / "out")
    assert [row["patient"] for row in rows] == ["p", "q", "p"]
