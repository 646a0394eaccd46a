"""The CT paper's classifiers, and the crops on which they are tested."""

import cv2
import numpy as np
import pandas as pd
import pytest

from lunglab.ct.paper import crops, vgg
from lunglab.ct.paper.boosting import boost, by_size
from lunglab.ct.paper.options import Boosting, Vgg
from lunglab.datasets.manifest import read_manifest
from lunglab.datasets.splits import hold_out
from lunglab.metrics import accuracy
from lunglab.schedule import Schedule


def write_set(folder, images, **columns):
    names = [f"case{number}" for number in range(len(images))]
    for name, image in zip(names, images, strict=True):
        cv2.imwrite(str(folder / f"{name}.png"), image)
    table = pd.DataFrame({"id": names, "patient": names, "image": [f"{n}.png" for n in names]})
    table.assign(**columns).to_csv(folder / "manifest.csv", index=False)
    return read_manifest(folder / "manifest.csv")


def disc(side, radius):
    return np.uint8(200) * (np.hypot(*np.indices((side, side)) - (side - 1) / 2) <= radius)


def test_folds_keep_patients_whole_and_begin_with_our_models_test_patients():
    patients = pd.Series(np.random.default_rng(0).integers(100, size=400).astype(str))
    fold = crops.patient_folds(patients, 3, 0.3)
    np.testing.assert_array_equal(fold == 0, hold_out(patients, 0.3))
    assert pd.Series(fold).groupby(patients).nunique().max() == 1
    assert np.bincount(fold) == pytest.approx([120, 140, 140], abs=20)
    with pytest.raises(ValueError, match="5 folds need 4 patients"):
        crops.patient_folds(pd.Series(list("abc")), 5, 0.3)


def test_a_nodule_has_one_size_whatever_the_spacing_and_unrated_ones_are_left_out(tmp_path):
    columns = {"spacing": [1, 0.5, 1, 1], "label": ["Malignant", "benign", "", "benign"]}
    images = [disc(71, 9), disc(71, 18), disc(71, 9), disc(71, 9)]
    found = crops.rated_crops(write_set(tmp_path, images, **columns), 2, 0.3)
    assert found.labels.tolist() == [[True], [False], [False]]
    assert "diameter_mm" not in found.table
    area_mm = (found.images > 100).mean((1, 2)) * crops.WIDTH_MM**2
    assert area_mm == pytest.approx(np.pi * 9**2, rel=0.06)


def test_a_decoy_is_a_bright_spot_in_the_lung_that_shows_no_mark(tmp_path):
    image = np.full((256, 256), 20, np.uint8)
    cv2.ellipse(image, (128, 120), (110, 85), 0, 0, 360, 200, -1)
    for column in 80, 176:
        cv2.ellipse(image, (column, 120), (36, 62), 0, 0, 360, 50, -1)
    # The nodule, a vessel beside it, an ignored mark, the table, and the one fit to be a decoy.
    spots = {(80, 90): 250, (85, 105): 240, (176, 90): 230, (128, 235): 220, (176, 150): 180}
    for place, grey in spots.items():
        cv2.circle(image, place, 3, grey, -1)
    marks = [
        (f"case{number}", x, 90, 6, kind)
        for number in range(4)
        for x, kind in ((80, "nodule"), (176, "ignore"))
    ]
    table = pd.DataFrame(marks, columns=["id", "x", "y", "diameter_mm", "kind"])
    table.to_csv(tmp_path / "findings.csv", index=False)
    found = crops.lesion_crops(write_set(tmp_path, [image] * 4, spacing=1), 2, 0.3)
    assert found.table.ct_lesion.tolist() == [True, False] * 4
    assert found.images[:, 32, 32].tolist() == [250, 180] * 4
    assert found.table.id.is_unique


def test_the_first_tree_takes_the_textbook_step_on_the_feature_that_matters():
    labels, test = np.arange(42)[:, None] % 2 == 1, np.arange(42) >= 40
    features = np.column_stack([np.zeros(42), np.arange(42) // 21, labels])
    options = Boosting(trees=3, depth=1, learning_rate=0.5, feature_share=1)
    found = boost(features, labels, test, options, 0)
    leaf = 20 * 0.5 / (20 * 0.25 + 1)  # minus the slopes, over the curvatures plus 1
    assert found["stages"][0, :, 0] == pytest.approx(1 / (1 + np.exp([leaf / 2, -leaf / 2])))
    assert found["stages"].shape == (3, 2, 1)
    assert np.flatnonzero(found["gain"]).tolist() == [2]


def test_size_alone_is_undecided_midway_between_the_classes():
    diameters, labels = np.array([4, 5, 20, 25, 10, 30.0]), np.array([[0, 0, 1, 1, 0, 0]], bool).T
    found = by_size(diameters, labels, np.arange(6) >= 4)[:, 0]
    assert found == pytest.approx([0.5, 1], abs=0.02)


def test_vgg_learns_discs_and_nothing_of_the_test_labels():
    design = Vgg(pretrained=False, width=4, side=32, dense=16, dropout=0)
    labels, test = np.arange(24)[:, None] % 2 == 1, np.arange(24) >= 16
    images = np.stack([disc(32, 11 if large else 3) for large in labels[:, 0]])
    start = vgg.starting_weights(design)
    early = vgg.early_features(design, start, images)
    frozen = vgg.frozen_features(design, start, early)
    schedule = Schedule(epochs=6, batch=4, learning_rate=3e-3, patience=3)

    def scores(labels):
        head, _ = vgg.train_head(design, frozen, labels, test, schedule, 0)
        return vgg.tune(design, start, head.weights, early, labels, test, schedule, 0)["scores"]

    found = scores(labels)
    assert accuracy(labels[test], found[test]) == 1
    np.testing.assert_array_equal(found, scores(labels ^ test[:, None]))
    shapes = [block.shape for block in vgg.block_outputs(design, start, images[0])]
    assert shapes == [(4, 32, 32), (8, 16, 16), (16, 8, 8), (32, 4, 4), (32, 2, 2)]
