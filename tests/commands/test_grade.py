import cv2
import numpy as np
import pytest
import SimpleITK

import lunglab
from lunglab.commands.grade import grade_files


def test_grading_a_manifest(films, film_path, true_mask, lunglab_cli, read_csv, tmp_path):
    masks = {"good": true_mask, "shifted": np.roll(true_mask, 60, 0), "small": true_mask[::2]}
    for name, pixels in masks.items():
        cv2.imwrite(films / f"{name}.png", pixels)
    (films / "list.csv").write_text("Image;Mask\n" + "".join(f"a.png;{m}.png\n" for m in masks))
    assert lunglab_cli("grade", films / "list.csv", "--out", tmp_path / "out").status == 1
    rows = read_csv(tmp_path / "out/results.csv")
    assert [(row["file"], row["mask"], row["status"]) for row in rows] == [
        ("a.png", "good.png", "accepted"),
        ("a.png", "shifted.png", "review"),
        ("a.png", "small.png", "error"),
    ]
    assert float(rows[1]["predicted_iou"]) == pytest.approx(
        lunglab.grade(film_path, films / "shifted.png"), abs=1e-3
    )
    page = (tmp_path / "out/report.html").read_text()
    assert page.index("shifted.png") < page.index("good.png")


def test_a_mask_is_placed_by_its_header(film_path, true_mask, tmp_path):
    film, mask = map(SimpleITK.GetImageFromArray, (cv2.imread(film_path, 0), true_mask))
    film.SetSpacing((0.7, 0.7)), mask.SetSpacing((0.7, 0.7))
    images = {"film": film, "same": mask, "flipped": SimpleITK.Flip(mask, [True, True])}
    for name, image in images.items():
        SimpleITK.WriteImage(image, tmp_path / f"{name}.nii")
    (tmp_path / "list.csv").write_text("image,mask\nfilm.nii,same.nii\nfilm.nii,flipped.nii\n")
    same, flipped = grade_files(tmp_path / "list.csv", tmp_path / "out")
    assert flipped["predicted_iou"] == same["predicted_iou"] > 0.9
