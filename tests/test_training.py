import numpy as np
import pandas as pd
import pytest
import timm
import torch
from torch import nn

from lunglab import training
from lunglab.runtime import Session
from lunglab.schedule import Schedule
from lunglab.training import batches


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


@pytest.mark.parametrize("options", [{}, {"muon": True}, {"average": 0.5, "patience": 9}])
def test_an_interrupted_run_goes_on_from_its_last_epoch_to_the_same_weights(tmp_path, options):
    schedule = Schedule(epochs=5, batch=4, learning_rate=0.01, **options)
    with pytest.raises(KeyboardInterrupt):
        train(schedule, tmp_path / "state", stop_at=15)
    resumed, steps = train(schedule, tmp_path / "state")
    unbroken, _ = train(schedule)
    assert len(steps) == 8
    assert resumed.weights == unbroken.weights
    assert resumed.curve.equals(unbroken.curve)


def noisy(batch):
    return batch.indices + batch.rng.random()


@pytest.mark.filterwarnings("ignore:.*pin_memory")
def test_batches_drawn_ahead_beside_a_gpu_are_those_drawn_in_turn(monkeypatch):
    drawn, steps = batches.Batches(count=9, size=4, epochs=3, seed=1, draw=noisy), range(1, 6)
    in_turn = list(drawn.at(steps))
    monkeypatch.setattr(batches, "device", lambda: torch.device("cuda"))
    monkeypatch.setattr(batches, "cores", lambda: 2)
    np.testing.assert_equal(list(drawn.at(steps)), in_turn)


def test_the_papers_stopping_rule_keeps_the_best_weights():
    schedule = Schedule(epochs=30, batch=4, learning_rate=0.01, anneal=False, patience=3)
    stopped, _ = train(schedule, losses=iter([5, 4, 4.5, 3, 3, 3.5, 4, 0]))
    at_best, _ = train(schedule.model_copy(update={"epochs": 4, "patience": 0}))
    assert len(stopped.curve) == 7
    assert stopped.weights == at_best.weights


@pytest.mark.parametrize("damage", ["emptied", "cut short", "one weight changed"])
def test_a_damaged_checkpoint_is_trained_again(tmp_path, damage):
    schedule, file = Schedule(epochs=3, batch=4, learning_rate=0.01), tmp_path / "state"
    with pytest.raises(KeyboardInterrupt):
        train(schedule, file, stop_at=7)
    content, weight = file.read_bytes(), torch.load(file)["network"]["0.bias"].cpu().numpy()
    changed = content.replace(weight.tobytes(), (weight + 1).tobytes())
    file.write_bytes({"emptied": b"", "cut short": content[:-99]}.get(damage, changed))
    again, steps = train(schedule, file)
    assert len(steps) == 12
    assert again.weights == train(schedule)[0].weights


@pytest.mark.parametrize(
    ("scores", "stops_at"),
    [
        ([0.8, 0.9, 0.901, 0.899, 0.9015, 0.95], 5),
        ([0.9, 0.9015, 0.903, 0.9045, 0.906, 0.906, 0.906, 0.906], 8),  # small gains add up
        ([float("nan")] * 4, 3),
    ],
)
def test_iou_has_levelled_off_after_three_validations_without_a_gain(scores, stops_at):
    schedule = Schedule(epochs=9, batch=2, learning_rate=1, patience=3, min_gain=0.002)
    curve = pd.DataFrame({"loss": 1.0, "validation_iou": scores})
    ends = [end for end in range(1, len(scores) + 1) if schedule.has_levelled_off(curve[:end])]
    assert ends[0] == stops_at


def test_the_running_mean_is_validated_and_kept_and_does_not_steer_training():
    network, seen = nn.Linear(1, 1), []
    nn.init.zeros_(network.bias)
    schedule = Schedule(epochs=4, batch=2, learning_rate=1, anneal=False, average=1)

    def validate():
        seen.append(network.bias.item())
        return {}

    training.fit(network, lambda _: -network.bias.sum(), 2, validate, schedule, seed=0, label="")
    # Adam moves the bias to 1, 2, 3 and 4.
    assert [*seen, network.bias.item()] == pytest.approx([1, 1.5, 2, 2.5, 2.5], rel=1e-4)


def test_the_device_can_be_chosen_and_one_that_is_missing_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    for wanted, found in ("auto", "cuda"), ("cpu", "cpu"):
        monkeypatch.setenv("LUNGLAB_DEVICE", wanted)
        assert training.device().type == found
    monkeypatch.setenv("LUNGLAB_DEVICE", "mps")
    with pytest.raises(ValueError, match=r"mps is not available.*cuda, cpu"):
        training.device()


def test_mps_does_not_get_channels_last():
    assert training.devices.layout(torch.device("mps")) == torch.contiguous_format
    assert training.devices.layout(torch.device("cpu")) == torch.channels_last


def test_a_networks_own_mean_and_spread_travel_with_its_weights():
    own, white = (
        training.ImageNetInput(config={"mean": [0.5], "std": [0.25]}),
        torch.ones(1, 1, 1, 1),
    )
    loaded = training.ImageNetInput()
    loaded.load_state_dict(own.state_dict())
    assert loaded(white).ravel().tolist() == [2, 2, 2]
    loaded.load_state_dict({})  # as release 0.1.1 saved it
    assert loaded(white)[0, 0].item() == pytest.approx((1 - 0.485) / 0.229)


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
