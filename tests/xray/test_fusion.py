import numpy as np
import pandas as pd
import pytest
import torch

from lunglab.xray.paper import fusion, networks
from lunglab.xray.paper.options import Candidate

MAPS = {
    name: np.full((2, 1, 1), value, np.uint8) for name, value in {"a": 0, "b": 90, "c": 240}.items()
}
SCORES = pd.DataFrame({"a": [0.1, 0.2], "b": [0.5, 0.4], "c": [0.9, 0.3]})


def test_averages():
    assert fusion.average(MAPS, MAPS).ravel().tolist() == [110, 110]
    assert fusion.average(MAPS, ["a", "c"]).ravel().tolist() == [120, 120]


def test_the_selector_fuses_what_passes_or_else_takes_the_best_and_abstains():
    assert fusion.fuse(MAPS, fusion.selection(SCORES, 0.5)).ravel().tolist() == [165, 90]
    assert fusion.accepted(SCORES, 0.5).tolist() == [True, False]


def test_weights_by_grade_all_but_ignore_a_bad_mask():
    grades = pd.DataFrame({"a": [0.5] * 2, "b": [0.95] * 2, "c": [0.95] * 2})
    assert fusion.fuse(MAPS, fusion.by_grade(grades)).ravel().tolist() == [165, 165]


def test_cleaning_fills_holes_and_keeps_two_objects():
    expected = np.zeros((1, 12, 12), np.uint8)
    expected[0, 1:6, 1:5] = expected[0, 1:6, 7:11] = 200
    untidy = expected.copy()
    untidy[0, 3, 2], untidy[0, 9, 9] = 0, 255
    np.testing.assert_array_equal(fusion.cleaned(untidy) > 127, expected > 127)


def test_the_average_of_two_takes_one_of_each_family():
    candidates = {"u1": Candidate(depth=1), "u2": Candidate(depth=2)}
    candidates |= dict.fromkeys(["d1", "d2"], Candidate(architecture="DeepLabV3Plus"))
    ranking = pd.Series({"u1": 0.5, "u2": 0.6, "d1": 0.9, "d2": 0.8})
    assert fusion.best_of_each_family(ranking, candidates) == ["u2", "d1"]


def test_the_plain_unet_has_the_textbook_size():
    # Ronneberger's network, with one output channel.
    assert sum(weight.numel() for weight in networks.PlainUNet(4, 64).parameters()) == 31_030_593


@pytest.mark.parametrize(
    "candidate",
    [
        *(Candidate(depth=depth, width=2) for depth in range(1, 6)),
        Candidate(architecture="deeplabv3plus", encoder="tu-resnet18.a1_in1k"),
        Candidate(architecture="fpn", encoder="resnet18"),
    ],
)
def test_every_network_maps_a_film_to_logits_of_its_size(candidate):
    assert networks.build(candidate, fresh=False)(torch.rand(2, 1, 64, 64)).shape == (2, 1, 64, 64)
