import numpy as np
import pytest
from skimage.draw import ellipse
from skimage.measure import regionprops

from lunglab.ct.inference import measures


@pytest.mark.parametrize("angle", [0, 0.4, 1.1, 2.5])
def test_the_axes_of_a_turned_ellipse(angle):
    mask = np.zeros((120, 120), bool)
    mask[ellipse(60, 60, 40, 15, rotation=angle)] = True
    long, short = measures.axes(mask, np.array([0.5, 0.5]))
    assert (long, short) == pytest.approx((40, 15), abs=0.8)
    assert long == pytest.approx(regionprops(mask.astype(int))[0].feret_diameter_max / 2, abs=0.5)


def test_pixels_that_are_not_square():
    mask = np.zeros((60, 120), bool)
    mask[ellipse(30, 60, 20, 40)] = True
    assert measures.axes(mask, np.array([1, 0.5])) == pytest.approx((40, 40), abs=1.5)
    assert measures.axes(np.ones((1, 1), bool), np.array([0.7, 0.7])) == (0.7, 0.7)


@pytest.mark.parametrize(
    ("core", "expected"), [(12, "solid"), (3, "part-solid"), (0, "ground-glass")]
)
def test_texture(core, expected):
    distance = np.hypot(*(np.indices((40, 40)) - 20))
    assert measures.texture(np.where(distance < core, 20, -600), distance < 14) == expected


def test_the_side_is_from_the_middle_of_the_body_and_not_of_the_picture():
    plane = np.full((50, 200), -1000)
    plane[:, 110:190] = 0
    assert (measures.side(plane, 130), measures.side(plane, 170)) == ("right", "left")
