"""The training loop."""

import io
import math
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from torch import Tensor, nn

from lunglab.files import write_whole
from lunglab.progress import progress
from lunglab.schedule import Schedule, Trained
from lunglab.training.batches import Arrays, Batches, Drawn
from lunglab.training.devices import device, has_fast_bfloat16, place, precision, to_tensor
from lunglab.training.graphs import Replayed
from lunglab.training.muon import Muon, is_matrix

Weights = dict[str, Tensor]


def fit(
    network: nn.Module,
    examples: Arrays | Drawn,
    batch_loss: Callable[..., Tensor],
    validate: Callable[[], dict[str, float]],
    schedule: Schedule,
    *,
    seed: int,
    label: str,
    checkpoint: Path | None = None,
    replay: bool = True,
) -> Trained:
    """Train a network, which ends with the weights that are returned.

    Args:
        network: It is moved to the device.
        examples: Arrays with a row for each example, or a way to draw such arrays.
        batch_loss: The loss on a batch, from a tensor for each of those arrays.
        validate: Figures for the learning curve. `schedule.patience` watches `validation_loss`,
            or else `validation_iou`, or else the training loss, and keeps the best weights.
        schedule: The optimiser, the learning rate and when to stop.
        seed: All randomness derives from it and the step, so a resumed run ends where an
            unbroken one would.
        label: The name on the progress bar.
        checkpoint: A file written at validations. Training resumes from it if it is sound,
            and starts again if not.
        replay: Whether a GPU may repeat the first step's kernels in place of `batch_loss`. That
            is wrong for code that branches on values, or draws random numbers outside torch.
    """
    batches = Batches(examples, schedule.batch, schedule.epochs, seed)
    per_epoch, total = batches.per_epoch, len(batches)
    interval = schedule.validate_every or per_epoch
    torch.set_flush_denormal(True)
    optimisers = _optimisers(place(network), schedule)
    state = _resume(checkpoint, network, optimisers)
    live, on_gpu = network.state_dict(), device().type == "cuda"
    average = _copy(state.pop("average", live if schedule.average else {}), device())

    def learn(rates: Tensor, *batch: Tensor) -> Tensor:
        network.train()
        with precision(network):
            loss = batch_loss(*batch)
        loss.backward()
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group |= {"lr": rates[0] * group.get("share", 1), "capturable": on_gpu}
            optimiser.step()
        network.zero_grad()
        for name, mean in average.items():
            if mean.is_floating_point():
                mean.lerp_(live[name], rates[1])
        return loss.detach()  # reading it now would make the processor wait for a GPU

    take_step = Replayed(learn) if on_gpu and replay else learn
    losses: list[Tensor] = []
    steps, saved_at = range(state["step"], total), time.monotonic()
    shown = progress(steps, label, per_epoch=per_epoch)
    for step, (torch_seed, arrays) in zip(shown, batches.at(steps), strict=True):
        torch.manual_seed(torch_seed)
        rates = np.array([_learning_rate(schedule, step, total), 1 / (1 + schedule.average * step)])
        losses.append(take_step(*map(to_tensor, [rates, *arrays])))
        if (step + 1) % interval and step + 1 < total:
            continue

        _swap(average, live)
        network.eval()
        with torch.no_grad():
            mean_loss = torch.stack(losses).float().mean().item()
            figures = {"epoch": (step + 1) / per_epoch, "loss": mean_loss, **validate()}
        state["curve"].append({name: float(value) for name, value in figures.items()})
        state["step"], losses = step + 1, []
        curve = pd.DataFrame(state["curve"])
        if schedule.patience and schedule.best_row(curve) == len(curve) - 1:
            state["best"] = _copy(live)
        if step + 1 == total or schedule.has_levelled_off(curve):
            break
        _swap(average, live)
        # A GPU validates so often that writing each time would take longer than training.
        if checkpoint and time.monotonic() - saved_at >= 30 * on_gpu:
            optimising = [optimiser.state_dict() for optimiser in optimisers]
            _save(checkpoint, **state, network=live, optimisers=optimising, average=average)
            saved_at = time.monotonic()
    network.load_state_dict(state["best"] or live)
    weights = {name: value.cpu().contiguous() for name, value in _copy(live).items()}
    return Trained(safetensors.torch.save(weights), pd.DataFrame(state["curve"]))


def _optimisers(network: nn.Module, schedule: Schedule) -> list[torch.optim.Optimizer]:
    """Their groups of weights each take a `share` of the learning rate."""
    encoder: list[Tensor] = []
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for name, weight in network.named_parameters():
        if "encoder" in name.split("."):
            encoder.append(weight)
        elif weight.requires_grad:
            (matrices if schedule.muon and is_matrix(weight) else others).append(weight)
    groups: list[dict] = [{"params": others}, {"params": encoder, "share": schedule.encoder_share}]
    adam = torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, fused=True)
    if not matrices:
        return [adam]
    dtype = torch.bfloat16 if has_fast_bfloat16() else torch.float32
    return [adam, Muon(matrices, schedule.weight_decay, dtype)]


def _learning_rate(schedule: Schedule, step: int, total: int) -> float:
    done = (step + 0.5) / total
    shape = min(done / 0.05, (1 + math.cos(math.pi * done)) / 2) if schedule.anneal else 1
    return schedule.learning_rate * shape * min(1, (step + 1) / (schedule.warm_up + 1))


def _copy(weights: Weights, where: torch.device | str = "cpu") -> Weights:
    return {name: value.to(where, copy=True) for name, value in weights.items()}


def _swap(average: Weights, live: Weights) -> None:
    for name, mean in average.items():
        former = live[name].clone()
        live[name].copy_(mean)
        mean.copy_(former)


def _save(checkpoint: Path, **state: Any) -> None:
    # Through memory, because torch would garble a full disk's error.
    torch.save(state, saved := io.BytesIO())
    write_whole(checkpoint, saved.getvalue())


def _resume(
    checkpoint: Path | None, network: nn.Module, optimisers: list[torch.optim.Optimizer]
) -> dict[str, Any]:
    """Load the checkpoint into the network and the optimisers, and return the rest of it."""
    state = _read(checkpoint) if checkpoint else None
    if state is None:
        return {"step": 0, "curve": [], "best": None}
    network.load_state_dict(state.pop("network"))
    for optimiser, saved in zip(optimisers, state.pop("optimisers"), strict=True):
        optimiser.load_state_dict(saved)
    return state


def _read(checkpoint: Path) -> dict[str, Any] | None:
    """None if the file is missing or damaged."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            if archive.testzip():  # torch does not look at the checksums that it writes
                return None
        return torch.load(checkpoint, map_location="cpu", weights_only=True)
    except Exception:  # what is raised depends on where the damage lies
        return None
