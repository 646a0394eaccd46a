"""The one training loop, and the torch chores around it."""

import io
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from torch import Tensor, nn

from lunglab.files import write_whole
from lunglab.muon import Muon, is_matrix
from lunglab.progress import progress
from lunglab.runtime import MODEL_FORMAT
from lunglab.schedule import Schedule, Trained

Network = TypeVar("Network", bound=nn.Module)

_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Batch(NamedTuple):
    indices: np.ndarray
    rng: np.random.Generator
    done: float  # the share of the steps that came before


@cache
def device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@cache
def has_fast_bfloat16() -> bool:
    if device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device().type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def precision(network: nn.Module) -> AbstractContextManager:
    """bfloat16 where the hardware has it, unless the network sets `prefers_float32`."""
    wanted = has_fast_bfloat16() and not getattr(network, "prefers_float32", False)
    return torch.autocast("cuda" if device().type == "cuda" else "cpu", torch.bfloat16, wanted)


def to_tensor(array: np.ndarray) -> Tensor:
    """Floats on the device; 8-bit images are scaled to 0..1."""
    tensor = torch.tensor(array, dtype=torch.float32, device=device())  # MPS has no float64
    if array.dtype == np.uint8:
        tensor /= 255
    return tensor.contiguous(memory_format=torch.channels_last) if array.ndim == 4 else tensor


class ImageNetInput(nn.Module):
    """Turns one grey channel in 0..1 into the three that ImageNet networks expect."""

    def __init__(self, side: int | None = None) -> None:
        super().__init__()
        self.side = side

    def forward(self, grey: Tensor) -> Tensor:
        if self.side not in (None, grey.shape[-1]):
            grey = nn.functional.interpolate(grey, self.side, mode="bilinear")
        mean, spread = grey.new_tensor([_IMAGENET_MEAN, _IMAGENET_SPREAD])[..., None, None]
        return ((grey - mean) / spread).contiguous(memory_format=torch.channels_last)


@contextmanager
def building(name: str, pretrained: bool) -> Iterator[None]:
    """Turn a failure to fetch a network into one clear message. It never falls back to random."""
    try:
        yield
    except Exception as error:  # the hub's client raises many unrelated types
        what = "downloaded from huggingface.co" if pretrained else "built"
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"
        raise ValueError(f"{name} could not be {what} ({cause}). Finished work is kept.") from error


def timm_network(name: str, pretrained: bool, **options: Any) -> Any:
    import timm

    with building(name, pretrained):
        return timm.create_model(name, pretrained=pretrained, **options)


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def soft_iou(chance: Tensor, truth: Tensor) -> Tensor:
    """IoU over the last two axes, for probabilities; 1 where both are empty."""
    both = (chance * truth).sum((-2, -1))
    return (both + 1) / ((chance + truth).sum((-2, -1)) - both + 1)


def mask_loss(logits: Tensor, truth: Tensor, pixel_weight: float = 1) -> Tensor:
    """Cross-entropy, plus what the soft IoU lacks of 1."""
    logits = logits.float()
    pixels = nn.functional.binary_cross_entropy_with_logits(logits, truth)
    return pixel_weight * pixels + 1 - soft_iou(logits.sigmoid(), truth).mean()


def place(network: Network) -> Network:
    return network.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def restore(network: Network, weights: bytes) -> Network:
    network.load_state_dict(safetensors.torch.load(weights))
    return place(network).eval()


def predict(network: nn.Module, inputs: np.ndarray, label: str, batch: int = 8) -> np.ndarray:
    """The network's outputs for all inputs, as float32."""
    place(network).eval()
    with torch.no_grad(), precision(network):
        outputs = [
            network(to_tensor(inputs[start : start + batch])).float().cpu().numpy()
            for start in progress(range(0, len(inputs), batch), label)
        ]
    return np.concatenate(outputs)


def fit(
    network: nn.Module,
    batch_loss: Callable[[Batch], Tensor],
    count: int,
    validate: Callable[[], dict[str, float]],
    schedule: Schedule,
    *,
    seed: int,
    label: str,
    checkpoint: Path | None = None,
) -> Trained:
    """Train on `count` samples, resuming from `checkpoint` if it exists.

    `validate` returns figures for the learning curve; with `schedule.patience` it must give
    `validation_loss`, and the best weights are returned in place of the last. All randomness
    derives from the seed and the step, so a resumed run ends where an unbroken one would.
    """
    batch = min(schedule.batch, count)
    per_epoch = count // batch  # a last short batch would upset batch normalisation
    total = per_epoch * schedule.epochs
    interval = schedule.validate_every or per_epoch
    torch.set_flush_denormal(True)
    optimisers = _optimisers(place(network), schedule)
    state: dict[str, Any] = {"step": 0, "curve": [], "best": None}
    if checkpoint and checkpoint.exists():
        state = torch.load(checkpoint, map_location="cpu", weights_only=True)
        network.load_state_dict(state.pop("network"))
        for optimiser, saved in zip(optimisers, state.pop("optimisers"), strict=True):
            optimiser.load_state_dict(saved)

    losses: list[float] = []
    for step in progress(range(state["step"], total), label):
        epoch, position = divmod(step, per_epoch)
        order = np.random.default_rng([seed, epoch]).permutation(count)
        rng = np.random.default_rng([seed, epoch, position + 1])
        torch.manual_seed(int(rng.integers(2**31)))
        network.train()
        indices = order[position * batch : (position + 1) * batch]
        with precision(network):
            loss = batch_loss(Batch(indices, rng, step / total))
        loss.backward()
        rate = _learning_rate(schedule, (step + 0.5) / total)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * group.get("share", 1)
            optimiser.step()
        network.zero_grad()
        losses.append(loss.item())
        if (step + 1) % interval and step + 1 < total:
            continue

        network.eval()
        with torch.no_grad():
            figures = {
                "epoch": (step + 1) / per_epoch,
                "loss": sum(losses) / len(losses),
                **validate(),
            }
        state["curve"].append({name: float(value) for name, value in figures.items()})
        state["step"], losses = step + 1, []
        if schedule.patience:
            setbacks = _validations_since_best(state["curve"])
            if setbacks == 0:
                state["best"] = _weights(network)
            if setbacks >= schedule.patience:
                break
        if checkpoint and step + 1 < total:
            live = {
                "network": network.state_dict(),
                "optimisers": [o.state_dict() for o in optimisers],
            }
            # Through memory, because torch would garble a full disk's error.
            torch.save(state | live, saved := io.BytesIO())
            write_whole(checkpoint, saved.getvalue())
    weights = safetensors.torch.save(state["best"] or _weights(network))
    return Trained(weights, pd.DataFrame(state["curve"]))


def export(network: nn.Module, example: np.ndarray, **metadata: str) -> bytes:
    """The network as an ONNX model for inputs shaped like `example`."""
    import onnx

    buffer = io.BytesIO()
    network = network.cpu().to(memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes a tenth of the time of its successor, and records no paths.
        torch.onnx.export(
            network,
            (torch.tensor(example),),
            buffer,  # type: ignore[arg-type]
            input_names=["input"],
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    onnx.helper.set_model_props(model, {"lunglab_format": str(MODEL_FORMAT), **metadata})
    return model.SerializeToString()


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
    return [adam, Muon(matrices, schedule.weight_decay)] if matrices else [adam]


def _weights(network: nn.Module) -> dict[str, Tensor]:
    return {name: value.cpu().contiguous().clone() for name, value in network.state_dict().items()}


def _validations_since_best(curve: list[dict[str, float]]) -> int:
    return len(curve) - 1 - int(np.argmin([row["validation_loss"] for row in curve]))


def _learning_rate(schedule: Schedule, done: float) -> float:
    if not schedule.anneal:
        return schedule.learning_rate
    return schedule.learning_rate * min(done / 0.05, (1 + math.cos(math.pi * done)) / 2)
