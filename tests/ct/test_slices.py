import cv2
import numpy as np

from lunglab.ct.slices import lung_view, sharp_view


def chest_slice(mass=False, table=0):
    image = np.full((256, 256), 30, np.uint8)
    cv2.ellipse(image, (128, 120), (100, 75), 0, 0, 360, 200, -1)
    for column in 85, 171:
        cv2.ellipse(image, (column, 120), (32, 52), 0, 0, 360, 50, -1)
    if mass:
        cv2.circle(image, (85, 120), 8, 200, -1)
    image[230:234] += np.uint8(table)
    return image


def test_the_table_does_not_reach_the_lung_view():
    np.testing.assert_array_equal(
        sharp_view(chest_slice())[0], sharp_view(chest_slice(table=170))[0]
    )


def test_the_disguise_is_repeatable_and_leaves_a_mass_plain():
    image = chest_slice(mass=True)
    mass = sharp_view(image)[0] > sharp_view(chest_slice())[0].astype(int) + 100
    disguised = lung_view(image)[0]
    np.testing.assert_array_equal(disguised, lung_view(image)[0])
    assert disguised[mass].mean() > lung_view(chest_slice())[0][mass].mean() + 120
    assert lung_view(image, mirrored=True)[0][np.fliplr(mass)].mean() > 150
