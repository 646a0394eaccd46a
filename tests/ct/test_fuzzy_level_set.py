from itertools import islice

import numpy as np
import pytest

from lunglab.ct import level_set
from lunglab.ct.paper import classical, fuzzy
from lunglab.metrics import dice

RADIUS = np.hypot(*np.indices((64, 64)) - 32).astype(np.float32)


def noisy_disc(noise):
    return 60 + 120 * (RADIUS < 12) + np.random.default_rng(0).normal(0, noise, RADIUS.shape)


@pytest.mark.parametrize("clusters", [2, 3])
def test_without_its_spatial_term_it_is_scikit_fuzzy(clusters):
    image = noisy_disc(8) + 50 * (RADIUS > 28)
    ours = fuzzy.spatial_fcm(image, clusters, q=0, tolerance=1e-9)
    np.testing.assert_allclose(ours, fuzzy.fcm(image, clusters, tolerance=1e-8), atol=1e-5)


def test_the_spatial_term_removes_specks():
    wrong = [
        ((method(noisy_disc(30), 2)[1] > 0.5) != (RADIUS < 12)).sum()
        for method in (fuzzy.fcm, fuzzy.spatial_fcm)
    ]
    assert wrong[1] < wrong[0] / 3


def test_a_disc_shrinks_under_curvature_at_the_analytic_rate():
    # The contour moves at dirac(0) * length / r, so d(r^2)/dt = -2 * length / epsilon.
    forces, ones = level_set.Forces(step=0.05, regularity=0, length=1), np.ones_like(RADIUS)
    surfaces = level_set.evolve(20 - RADIUS, ones / 2, ones, forces)
    after_1 = next(islice(surfaces, 19, None))
    radius = np.interp(0, -after_1[32, 32:], np.arange(32))
    assert 20**2 - radius**2 == pytest.approx(2 / level_set.EPSILON, rel=0.05)


@pytest.mark.parametrize("start", [7, 17])
def test_the_contour_moves_toward_the_cluster(start):
    membership, region = 1 / (1 + np.exp(RADIUS - 12)), start > RADIUS
    forces = level_set.Forces.from_region(region, "paper")
    surfaces = level_set.evolve(
        level_set.initial_surface(region), membership, np.ones_like(RADIUS), forces
    )
    assert dice(level_set.settle(surfaces)[-1], RADIUS < 12) > 0.95


@pytest.mark.parametrize("method", classical.METHODS)
def test_every_classical_method_finds_a_plain_disc(method):
    patch = classical.patch_at(noisy_disc(2), (32, 32), 64)
    settings = [{k: v for k, v in c.items() if k != "side"} for c in classical.choices(method)[:4]]
    assert max(dice(classical.METHODS[method](patch, **s), RADIUS < 12) for s in settings) > 0.8
