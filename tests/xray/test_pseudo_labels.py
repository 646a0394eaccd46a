import numpy as np
import pytest

from lunglab.xray.training.pseudo_labels import UNSURE, visible_label

HEART, BESIDE_HEART, LEFT_BASE = (120, 88), (120, 112), (120, 130)


@pytest.fixture
def masks():
    whole = np.zeros((160, 160), np.uint8)
    whole[20:140, 20:75] = whole[20:140, 85:140] = 255
    visible = whole.copy()
    visible[90:, 70:120] = 0
    return np.zeros_like(whole), visible, whole


def test_a_good_first_mask_is_believed(masks):
    none, visible, whole = masks
    np.testing.assert_array_equal(visible_label(none, whole, visible), visible)


def test_a_white_base_that_the_first_network_missed_is_lung_and_the_heart_is_not(masks):
    none, seen, whole = masks
    seen[90:, 85:] = 0
    label = visible_label(none, whole, seen)
    assert [label[HEART], label[BESIDE_HEART], label[LEFT_BASE]] == [0, UNSURE, 255]
    assert not label[whole == 0].any()


def test_a_published_mask_is_replaced_only_when_far_off(masks):
    none, visible, whole = masks
    near = np.roll(visible, 1, 0)
    np.testing.assert_array_equal(visible_label(near, none, visible) > 127, near > 127)
    np.testing.assert_array_equal(visible_label(whole, none, visible), visible)
