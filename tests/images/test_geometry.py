import numpy as np
import pytest
from scipy import ndimage

from lunglab.images import masks
from lunglab.images.geometry import Box, content_box, resize
from lunglab.images.reading import read_mask
from lunglab.metrics import iou


def test_padding_is_symmetric_and_zero():
    assert Box.square((2, 6)).crop(np.ones((2, 6), int))[:, 0].tolist() == [0, 0, 1, 1, 0, 0]


@pytest.mark.parametrize("seed", range(15))
def test_pasting_undoes_cutting(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(150, 900, 2))
    rows, columns = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    mask = np.hypot(rows - rng.uniform(0.3, 0.7), columns - rng.uniform(0.3, 0.7)) < 0.25
    for box in Box.square(shape), Box.around(mask, 0.1):
        assert iou(box.paste(box.cut(mask, 256), shape) > 127, mask) > 0.985
    square = Box.square(shape)
    np.testing.assert_array_equal(square.paste(square.crop(rows), shape), rows)


def test_a_part_of_a_part():
    assert Box(0.2, 0, 0.6, 0.5).part(Box(0.5, 0.5, 1, 1)) == pytest.approx((0.4, 0.25, 0.6, 0.5))


def test_a_frame_and_the_border_within_it_are_trimmed():
    film = np.random.default_rng(0).integers(50, 200, (60, 50))
    framed = np.pad(np.pad(film, 10), [(5, 20), (30, 8)], constant_values=255)
    np.testing.assert_array_equal(content_box(framed).crop(framed), film)


@pytest.mark.parametrize("seed", range(10))
def test_mask_operations_match_scipy(seed):
    mask = np.random.default_rng(seed).random((20, 25)) < 0.6
    np.testing.assert_array_equal(masks.fill_holes(mask), ndimage.binary_fill_holes(mask))
    np.testing.assert_array_equal(masks.edge(mask), mask & ~ndimage.binary_erosion(mask))
    distances = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    np.testing.assert_allclose(masks.depth(mask), distances, atol=1e-4)


@pytest.mark.parametrize(
    "values",
    [(0, 1, 1), (0, 255, 255), (0, 1, 2), (0, 65535, 65535), (0.2, 0.6, 1.0), (0, 128, 255)],
)
def test_masks_in_any_coding(values):
    coded = np.repeat(values, 3)[None].repeat(3, 0)
    assert read_mask(coded)[0, ::3].tolist() == [False, True, True]


@pytest.mark.parametrize("side", [1024, 1500, 2021, 3001])
@pytest.mark.parametrize("period", [2.1, 2.5, 2.9, 3.7])
def test_grid_lines_do_not_alias(side, period):
    lines = np.tile(np.sin(2 * np.pi * np.arange(side, dtype=np.float32) / period), (side, 1))
    assert resize(lines, (256, 256)).std() < 0.04 * lines.std()


@pytest.mark.parametrize("shape", [(700, 901), (2021, 1777), (3000, 300)])
def test_shrinking_moves_nothing(shape):
    def centres(size):
        return (np.indices(size, np.float32) + 0.5) / np.float32(size)[:, None, None]

    for ramp, expected in zip(centres(shape), centres((200, 200)), strict=True):
        np.testing.assert_allclose(
            resize(ramp, (200, 200))[2:-2, 2:-2], expected[2:-2, 2:-2], atol=1e-4
        )
