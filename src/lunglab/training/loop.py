"""The training loop."""

import io
import math
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import safetensors.torch
import torch
from torch import Tensor, nn

from lunglab.files import write_whole
from lunglab.progress import progress
from lunglab.schedule import Schedule, Trained
from lunglab.training.batches import Batches, Draw
from lunglab.training.devices import device, has_fast_bfloat16, place, precision
from lunglab.training.muon import Muon, is_matrix

Weights = dict[str, Tensor]


def fit(
    network: nn.Module,
    batch_loss: Callable[[Any], Tensor],
    count: int,
    validate: Callable[[], dict[str, float]],
    schedule: Schedule,
    *,
    seed: int,
    label: str,
    checkpoint: Path | None = None,
    draw: Draw | None = None,
) -> Trained:
    """Train a network, which ends with the weights that are returned.

    Args:
        network: It is moved to the device.
        batch_loss: The loss on the samples at `Batch.indices`, with randomness from `Batch.rng`.
        count: The number of training samples.
        validate: Figures for the learning curve. `schedule.patience` watches `validation_loss`,
            or else `validation_iou`, or else the training loss, and keeps the best weights.
        schedule: The optimiser, the learning rate and when to stop.
        seed: All randomness derives from it and the step, so a resumed run ends where an
            unbroken one would.
        label: The name on the progress bar.
        checkpoint: A file written at each validation. Training resumes from it if it is sound,
            and starts again if not.
        draw: Turns a `Batch` into arrays, which `batch_loss` then gets in its place. It may run
            in other processes, so it must pickle.
    """
    batches = Batches(count, min(schedule.batch, count), schedule.epochs, seed, draw)
    per_epoch, total = batches.per_epoch, len(batches)
    interval = schedule.validate_every or per_epoch
    torch.set_flush_denormal(True)
    optimisers = _optimisers(place(network), schedule)
    state = _resume(checkpoint, network, optimisers)
    live = network.state_dict()
    average = _copy(state.pop("average", live if schedule.average else {}), device())

    losses: list[Tensor] = []
    steps = range(state["step"], total)
    shown = progress(steps, label, per_epoch=per_epoch)
    for step, (torch_seed, batch) in zip(shown, batches.at(steps), strict=True):
        torch.manual_seed(torch_seed)
        network.train()
        with precision(network):
            loss = batch_loss(batch)
        loss.backward()
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = _learning_rate(schedule, step, total) * group.get("share", 1)
            optimiser.step()
        network.zero_grad()
        for name, mean in average.items():
            if mean.is_floating_point():
                mean.lerp_(live[name], 1 / (1 + schedule.average * step))
        losses.append(loss.detach())  # reading it now would make the processor wait for a GPU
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
        if checkpoint:
            optimising = [optimiser.state_dict() for optimiser in optimisers]
            _save(checkpoint, **state, network=live, optimisers=optimising, average=average)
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
        average[name] = live[name].clone()
        live[name].copy_(mean)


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
