"""What is measured on a prediction, on maps whose answers are known."""

from itertools import product

import numpy as np
import pytest

from lunglab.images.geometry import Box
from lunglab.xray.inference import outputs, verdict
from lunglab.xray.inference.lungs import Lungs
from lunglab.xray.inference.pose import Pose
from lunglab.xray.inference.prediction import Prediction

POSES = [Pose(turns, mirrored=flag) for turns, flag in product(range(4), (False, True))]
SHAPE = 200, 400  # of the upright film: 4 rows and 8 columns to a pixel of the maps


def predicted(pose=POSES[0], top=5, joined=False, mirrored=-9):
    """Lungs that span columns 5 to 45 of 50, and a heart that spans 18 to 36."""
    maps = np.full((outputs.MAPS, 50, 50), -6, np.float32)
    maps[0, top:35, 5:18] = maps[0, top:35, 36:45] = maps[outputs.HEART, 20:35, 18:36] = 6
    maps[0, 20:35, 18:36] = 6 if joined else -6
    maps[outputs.SIDE, :, 25:] = 6
    attributes = np.full(outputs.ATTRIBUTES, -9, np.float32)
    attributes[[outputs.KIND.start, outputs.TURNS.start, outputs.MIRRORED]] = 9, 9, mirrored
    return Prediction("visible", Box(), pose, pose.as_it_lies(maps), attributes)


def lungs_of(prediction):
    return Lungs("accepted", "", 1, prediction.pose.as_it_lies(np.zeros(SHAPE)), prediction)


@pytest.mark.parametrize("pose", POSES)
def test_measures_are_the_patients_however_the_film_lies(pose):
    lungs = lungs_of(predicted(pose))
    assert lungs.ctr == pytest.approx(18 / 40, abs=1e-3)
    lengths = {name: np.hypot(*np.subtract(*ends)) for name, ends in lungs.widths.items()}
    assert lengths == pytest.approx({"heart": 18 * 8, "chest": 40 * 8}, abs=0.5)
    labels = pose.upright(lungs.labels)
    assert [labels[100, column] for column in (10, 80, 200, 320)] == [0, 1, 3, 2]
    for side, width in ("right", 13 * 8), ("left", 9 * 8):
        thirds = [lungs.zones[f"{side}_{zone}"] for zone in ("upper", "middle", "lower")]
        assert thirds == pytest.approx([40 * width] * 3, rel=0.01)


def test_boxes_and_the_crop_hold_the_lungs():
    lungs = lungs_of(predicted())
    assert lungs.boxes == {"right": (20, 40, 140, 144), "left": (20, 288, 140, 360)}
    assert lungs.crop.shape == (132, 352)


def test_a_mask_that_is_meant_to_cover_the_heart_does_not_erase_it():
    joined, apart = lungs_of(predicted(joined=True)), lungs_of(predicted())
    assert not (apart.heart & apart.mask).any()
    assert joined.heart.sum() == pytest.approx(apart.heart.sum(), rel=0.01)
    assert joined.ctr == apart.ctr


@pytest.mark.parametrize("pose", POSES)
def test_a_pose_is_found_from_what_undoes_it(pose):
    assert Pose.undone_by(pose.upright) == pose


def test_lungs_that_meet_the_edge_are_cut_off():
    assert verdict.doubts(predicted(), 0.95, None) == []
    assert "cut off" in verdict.doubts(predicted(top=0), 0.95, None)[0]


@pytest.mark.parametrize(
    ("pose", "mirrored", "header", "doubt"),
    [
        (Pose(), 3, None, "mirrored film"),
        (Pose(1), -2, None, "may be flipped"),
        (Pose(1), -9, None, None),
        (Pose(1), -2, Pose(1), None),
        (Pose(), 3, Pose(), "header's orientation disagrees"),
        (Pose(2), -9, Pose(), "header's orientation disagrees"),
    ],
)
def test_doubts_about_left_and_right(pose, mirrored, header, doubt):
    found = verdict.doubts(predicted(pose, mirrored=mirrored), 0.95, header)
    assert [doubt in text for text in found] == ([True] if doubt else [])
