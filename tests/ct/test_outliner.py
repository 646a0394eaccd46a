from contextlib import suppress

import numpy as np
import pytest

import lunglab
from lunglab.ct.inference.tracer import NothingThereError, Tracer
from lunglab.ct.lesions import gather_lesions
from lunglab.datasets.catalogue import Catalogue
from lunglab.metrics import dice


def ball(shape, centre, radius, spacing=None):
    offsets = (np.moveaxis(np.indices(shape), 0, -1) - centre) * (spacing or 1)
    mask = np.linalg.norm(offsets, axis=-1) < radius
    return np.where(mask, 30.0, -850.0) + np.random.default_rng(0).normal(0, 20, shape), mask


@pytest.mark.parametrize("radius", [4, 10, 20, 45, 70])
def test_a_disc_of_any_size(radius):
    image, mask = ball((256, 300), (120, 170), radius)
    outline = lunglab.outline_lesion(image, (120, 170), spacing=(0.5, 0.5))
    assert dice(outline.mask, mask) > 0.9
    assert outline.diameter == pytest.approx(radius, abs=1 + radius / 12)
    assert outline.size == outline.mask.sum() / 4


def test_units_and_types_do_not_matter():
    image, _ = ball((64, 64), (30, 34), 8)
    expected = lunglab.outline_lesion(image, (30, 34)).mask
    for other in (
        image.astype(np.int16),
        (image + 1000) / 2000,
        ((image + 1000) / 5).astype(np.uint8),
        image * 1e4,
    ):
        assert dice(lunglab.outline_lesion(other, (30, 34)).mask, expected) > 0.99


def test_a_lesion_in_the_corner_of_a_small_array():
    image, mask = ball((20, 30), (2, 27), 6)
    found = lunglab.outline_lesion(image, (2, 27))
    assert dice(found.mask, mask) > 0.7
    assert "runs off the edge" in found.reason


def test_a_click_beside_a_lesion_is_not_accepted():
    image, _ = ball((200, 200), (100, 125), 8)
    with suppress(NothingThereError):
        assert lunglab.outline_lesion(image, (100, 100)).status == "review"


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
def test_a_ball_in_any_order_of_axes(order):
    centre, spacing = np.array([8, 40, 30]), np.array([2.5, 0.7, 0.7])
    image, mask = ball((16, 80, 80), centre, 9, tuple(spacing))
    found = lunglab.outline_lesion(
        image.transpose(order), centre[list(order)], spacing=spacing[list(order)]
    )
    assert dice(found.mask, mask.transpose(order)) > 0.85
    assert found.size == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.3)


@pytest.mark.parametrize("slices", [150, 101, 100, 99])
def test_a_mass_on_thin_slices_is_traced_on_some_and_outlined_on_all(slices, monkeypatch):
    spacing, follow, steps = (0.4, 1.0, 1.0), Tracer._next, []
    monkeypatch.setattr(Tracer, "_next", lambda *given: steps.append(1) or follow(*given))
    image, mask = ball((slices, 100, 100), (75, 50, 50), 25, spacing)
    found = lunglab.outline_lesion(image, (75, 50, 50), spacing=spacing)
    assert dice(found.mask, mask) > 0.9
    assert len(steps) < mask.any((1, 2)).sum()
    assert ("last slice" in found.reason) == mask[-1].any()


def test_only_the_neighbourhood_of_the_click_is_read():
    image, mask = ball((64, 64), (32, 32), 8)
    vast = np.pad(image, 500, constant_values=np.nan)
    assert dice(lunglab.outline_lesion(vast, (532, 532)).mask[500:-500, 500:-500], mask) > 0.9


@pytest.mark.parametrize(
    ("array", "point", "spacing", "message"),
    [
        (np.eye(9), (9, 0), None, "outside"),
        (np.eye(9), (-1, 0), None, "outside"),
        (np.eye(9), (1, 1, 1), None, "2 coordinates"),
        (np.eye(9), "ab", None, "numbers"),
        (np.eye(9), (1, 1), (1, 0), "spacing"),
        (np.eye(9), (1, 1), (1, np.nan), "spacing"),
        (np.zeros(9), (1,), None, "2-D or 3-D"),
        (np.full((9, 9), np.nan), (1, 1), None, "NaN"),
        (np.zeros((99, 99)), (50, 50), None, "no lesion"),
        (ball((200, 200), (0, 0), 0)[0], (100, 100), None, "no lesion"),
    ],
)
def test_bad_input_names_the_cause(array, point, spacing, message):
    with pytest.raises(ValueError, match=message):
        lunglab.outline_lesion(array, point, spacing=spacing)


def test_the_worked_example_is_never_trained_on(data):
    table = gather_lesions([Catalogue(data).find("nodules")], 0.01).table
    assert table.held_out[table.patient == "LIDC-IDRI-0001"].item()
