"""The X-ray paper's segmenters, selector and TB detector."""

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from torch import nn

from lunglab.schedule import Schedule
from lunglab.study.settings.loading import PRESETS, Study
from lunglab.xray.films import Films
from lunglab.xray.paper import classifier, fusion, networks, segmenters, selector
from lunglab.xray.paper.atrous import Atrous, with_fast_atrous
from lunglab.xray.paper.options import Candidate, Classifier
from lunglab.xray.paper.tuberculosis import training_roles

DEEPLAB = Candidate(architecture="deeplabv3plus", encoder="tu-test_resnet", pretrained=False)


def squares(count):
    """Films with a dark square at random, and its mask."""
    masks = np.zeros((count, 32, 32), np.uint8)
    for mask, (top, left) in zip(
        masks, np.random.default_rng(0).integers(18, size=(count, 2)), strict=True
    ):
        mask[top : top + 14, left : left + 14] = 255
    return 200 - masks // 2, masks


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_gives_all_seven_one_recipe_and_no_augmentation(preset):
    options = Study.load(preset).settings.segmenters
    assert not options.augment
    assert options.schedule.patience or preset in ("tiny", "demo")
    assert not any(c.epochs or c.batch or c.learning_rate for c in options.chosen.values())


@pytest.mark.parametrize("candidate", [Candidate(depth=1, width=2), DEEPLAB])
@pytest.mark.parametrize("augment", [False, True])
def test_the_setting_alone_decides_on_augmentation(monkeypatch, candidate, augment):
    calls = []
    monkeypatch.setattr(segmenters, "varied", lambda *given: calls.append(1) or np.stack(given[:2]))
    schedule = Schedule(epochs=1, batch=4, learning_rate=0.01)
    segmenters.train_segmenter(squares(4), squares(2), candidate, schedule, 0, augment)
    assert len(calls) == 4 * augment


def test_a_unet_learns_squares_and_stops_when_it_has():
    candidate, (images, masks) = Candidate(depth=2, width=4), squares(32)
    schedule = Schedule(epochs=60, batch=4, learning_rate=0.01, anneal=False, patience=3)
    pairs = (images[:24], masks[:24]), (images[24:], masks[24:])
    trained = segmenters.train_segmenter(*pairs, candidate, schedule, 0)
    assert len(trained.curve) < 60
    maps = segmenters.predict_maps(candidate, trained.weights, images[24:])
    assert ((maps > 127) == (masks[24:] > 127)).mean() > 0.99
    levels = segmenters.unet_levels(candidate, trained.weights, images[0])
    assert [len(level) for level in levels.values()] == [32, 16, 8, 16, 32]


@pytest.mark.parametrize("shape", [(4, 4), (4, 5), (9, 9)])
def test_the_atrous_shortcut_changes_no_value_or_gradient(shape):
    layer = with_fast_atrous(nn.Conv2d(3, 3, 3, padding=4, dilation=4, groups=3, bias=False))
    planes = torch.randn(2, 3, *shape, requires_grad=True)
    ours, theirs = (
        [output, *torch.autograd.grad(output.sin().sum(), [planes, layer.weight])]
        for output in (layer(planes), torch.conv2d(planes, layer.weight, None, 1, 4, 4, 3))
    )
    torch.testing.assert_close(ours, theirs)
    assert sum(isinstance(m, Atrous) for m in networks.build(DEEPLAB, fresh=False).modules()) == 3


def test_a_classifier_finds_the_corner_that_holds_the_label():
    labels, roles = np.arange(24) % 2 == 1, np.repeat(["train", "validation"], [16, 8])
    images = np.random.default_rng(0).integers(40, size=(24, 32, 32), dtype=np.uint8)
    images[labels, :14, 18:] = 255
    design = Classifier(network="test_resnet", pretrained=False, side=32)
    schedule = Schedule(epochs=15, batch=8, learning_rate=0.01)
    weights = classifier.train_classifier(images, labels, roles, design, schedule, 0).weights
    scores = classifier.classify(design, weights, images[16:])
    np.testing.assert_array_equal(scores > 0.5, labels[16:])
    probability, heat = classifier.occlusion_map(design, weights, images[17], cells=2)
    assert probability == pytest.approx(scores[1], abs=0.02)
    assert heat.argmax() == 1
    # This network's configuration gives 0.5 for both, where ImageNet's has 0.485 and 0.229.
    assert (safetensors.torch.load(weights)["0.statistics"] == 0.5).all()


def test_only_the_leaky_split_parts_a_patients_masks():
    patients = np.repeat(np.arange(100).astype(str), 7)
    examples = pd.DataFrame({"id": patients, "patient": patients, "network": list("abcdefg") * 100})
    fair, leaky = (pd.Series(selector.split(examples, leaky=leaky)) for leaky in (False, True))
    assert fair.value_counts().to_dict() == {"train": 504, "test": 140, "validation": 56}
    assert fair.groupby(patients).nunique().max() == 1 < leaky.groupby(patients).nunique().max()


@pytest.mark.parametrize(("accepted", "used"), [(20, 20), (8, 30)])
def test_the_tb_detector_learns_from_accepted_films_and_never_from_test_films(accepted, used):
    role = np.repeat(["train", "test"], [30, 10])
    table = pd.DataFrame({"patient": list(map(str, range(40))), "tb": [0, 1] * 20, "role": role})
    films = Films(table, *np.zeros((3, 40, 1)))
    roles, enough = training_roles(films, (np.arange(40) < accepted) | (role == "test"))
    assert np.flatnonzero(roles != "").tolist() == list(range(used))
    assert enough == (accepted == used)


def test_a_stricter_threshold_trades_coverage_for_iou():
    _, masks = squares(2)
    maps = {"only": masks * np.uint8([1, 0])[:, None, None]}
    curve = fusion.threshold_curve(maps, pd.DataFrame({"only": [0.8, 0.3]}), masks)
    assert curve.set_index("threshold").loc[[0.3, 0.5]].to_numpy().tolist() == [
        [1, 0.5, 0.5],
        [0.5, 1, 0.5],
    ]
