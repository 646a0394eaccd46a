import numpy as np
import pytest
import timm
import torch
from torch import nn

from lunglab import training
from lunglab.runtime import Session
from lunglab.schedule import Schedule


def train(schedule, checkpoint=None, stop_at=None, losses=None):
    torch.manual_seed(0)
    network, steps = nn.Sequential(nn.Linear(9, 8), nn.Dropout(0.3), nn.Linear(8, 1)), []
    inputs = training.to_tensor(np.random.default_rng(0).normal(size=(16, 9)))

    def batch_loss(batch):
        indices, rng, _ = batch
        steps.append(indices)
        if len(steps) == stop_at:
            raise KeyboardInterrupt
        return (network(inputs[indices]).float() - rng.normal()).square().mean()

    def validate():
        return {"validation_loss": next(losses)} if losses else {}

    options = {"seed": 1, "label": "", "checkpoint": checkpoint}
    return training.fit(network, batch_loss, 16, validate, schedule, **options), steps


@pytest.mark.parametrize("muon", [False, True])
def test_an_interrupted_run_goes_on_from_its_last_epoch_to_the_same_weights(tmp_path, muon):
    schedule = Schedule(epochs=5, batch=4, learning_rate=0.01, muon=muon)
    with pytest.raises(KeyboardInterrupt):
        train(schedule, tmp_path / "state", stop_at=15)
    resumed, steps = train(schedule, tmp_path / "state")
    unbroken, _ = train(schedule)
    assert len(steps) == 8
    assert resumed.weights == unbroken.weights
    assert resumed.curve.equals(unbroken.curve)


def test_the_papers_stopping_rule_keeps_the_best_weights():
    schedule = Schedule(epochs=30, batch=4, learning_rate=0.01, anneal=False, patience=3)
    stopped, _ = train(schedule, losses=iter([5, 4, 4.5, 3, 3, 3.5, 4, 0]))
    at_best, _ = train(schedule.model_copy(update={"epochs": 4, "patience": 0}))
    assert len(stopped.curve) == 7
    assert stopped.weights == at_best.weights


def test_the_encoder_takes_its_share_of_the_rate():
    network = nn.ModuleDict({"encoder": nn.Linear(1, 1), "head": nn.Linear(1, 1)})
    before = [layer.bias.item() for layer in network.values()]
    schedule = Schedule(epochs=1, batch=2, learning_rate=0.1, anneal=False, encoder_share=0.25)

    def batch_loss(_):
        return sum(layer.bias.sum() for layer in network.values())

    training.fit(network, batch_loss, 2, dict, schedule, seed=0, label="")
    moved = np.subtract(before, [layer.bias.item() for layer in network.values()])
    assert moved == pytest.approx([0.025, 0.1], rel=1e-4)  # Adam's first step is the rate


def test_weights_that_cannot_be_downloaded_are_an_error_and_not_random(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(timm.models._builder, "load_pretrained", offline)
    with pytest.raises(ValueError, match=r"resnet18.* could not be downloaded"):
        training.timm_network("resnet18.a1_in1k", True)


def test_an_exported_network_gives_the_same_answer_and_states_its_format(monkeypatch):
    network, image = training.convolution(1, 2).eval(), np.ones((1, 1, 4, 4), np.float32)
    model = training.export(network, image)
    np.testing.assert_allclose(
        Session(model)(image)[0], network(torch.tensor(image)).detach(), atol=1e-5
    )
    monkeypatch.setattr(training.onnx_export, "MODEL_FORMAT", 99)
    with pytest.raises(ValueError, match="format 99"):
        Session(training.export(network, image))
