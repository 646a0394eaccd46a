from itertools import islice

import numpy as np
import pandas as pd
import pytest

from lunglab.ct import level_set
from lunglab.ct.lesions import Lesions
from lunglab.ct.paper import classical, fuzzy, tuning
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


def test_each_term_of_the_speed_on_a_cone():
    ones = np.ones_like(RADIUS)
    terms = level_set.speeds(20 - RADIUS, ones, ones, level_set.Forces(1, 1, 3))
    on_contour = {name: speed[32, 52] for name, speed in terms.items()}
    dirac = 1 / level_set.EPSILON
    expected = {"regularity": 0, "length": -3 * dirac / 20, "balloon": dirac}
    assert on_contour == pytest.approx(expected, abs=1e-3)


def test_the_search_reaches_an_optimum_away_from_its_start():
    tried = []

    def score(x, y):
        tried.append((x, y))
        return -((x - 1) ** 2) - (y - 8) ** 2

    grid = {key: list(range(10)) for key in "xy"}
    assert tuning.coordinate_search(score, grid) == {"x": 1, "y": 8}
    assert len(tried) == len(set(tried)) < 40


def test_every_method_is_tuned_to_a_plain_disc_and_scores_the_same_each_time():
    table = pd.DataFrame({"dataset": ["discs"], "id": "a", "patient": "a", "held_out": False})
    lesions = Lesions(table, [noisy_disc(2)[None]], [RADIUS[None] < 12])
    chosen = tuning.choose_settings(lesions, 1)
    first, second = (tuning.score_classical(lesions, chosen) for _ in range(2))
    assert list(first.method) == list(classical.METHODS)
    assert first.dice.min() > 0.8
    assert first.dice.equals(second.dice)
