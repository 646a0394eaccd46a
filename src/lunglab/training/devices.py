"""Where a network runs, in which precision and with which layout in memory."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from lunglab.progress import progress

Network = TypeVar("Network", bound=nn.Module)


def device() -> torch.device:
    """The device that LUNGLAB_DEVICE names: cpu, cuda, mps, or auto for the best one here.

    A study sets that variable from its `device` setting. A device that is not there is a
    ValueError, because the processor in its place could take a hundred times as long.
    """
    wanted = os.environ.get("LUNGLAB_DEVICE") or "auto"
    present: dict[str, Callable[[], bool]] = {
        "cuda": torch.cuda.is_available,
        "mps": torch.backends.mps.is_available,
        "cpu": lambda: True,
    }
    for name, is_present in present.items():
        if wanted in (name, "auto") and is_present():
            return torch.device(name)
    found = ", ".join(name for name, is_present in present.items() if is_present())
    raise ValueError(f"The device {wanted} is not available. Choose auto, or one of: {found}.")


def has_fast_bfloat16() -> bool:
    """Whether the device multiplies bfloat16 in hardware; emulated, it is slower than float32."""
    if device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device().type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def precision(network: nn.Module) -> AbstractContextManager:
    """bfloat16 where the hardware has it, unless the network sets `prefers_float32`."""
    wanted = has_fast_bfloat16() and not getattr(network, "prefers_float32", False)
    return torch.autocast("cuda" if device().type == "cuda" else "cpu", torch.bfloat16, wanted)


def layout(where: torch.device) -> torch.memory_format:
    """Channels last, but for MPS, where BatchNorm's backward pass fails on it (pytorch#175189)."""
    return torch.contiguous_format if where.type == "mps" else torch.channels_last


def to_tensor(array: np.ndarray) -> Tensor:
    """The array as float32 on the device. 8-bit images are scaled to 0..1."""
    if array.dtype == np.uint8:  # converted on the device, so that a quarter as much travels
        tensor = torch.tensor(array, device=device()) / 255
    else:
        tensor = torch.tensor(array, dtype=torch.float32, device=device())  # MPS has no float64
    return tensor.contiguous(memory_format=layout(tensor.device)) if array.ndim == 4 else tensor


def place(network: Network) -> Network:
    """Move the network to the device, and return it."""
    return network.to(device(), memory_format=layout(device()))  # type: ignore[call-overload]


def restore(network: Network, weights: bytes) -> Network:
    """The network on the device and ready to predict, with the `weights` that `fit` gave."""
    network.load_state_dict(safetensors.torch.load(weights))
    return place(network).eval()


def predict(network: nn.Module, inputs: np.ndarray, label: str, batch: int = 8) -> np.ndarray:
    """The network's outputs for all `inputs` (sample, ...), as float32.

    `label` names the progress bar, and `batch` samples pass through at a time.
    """
    place(network).eval()
    with torch.no_grad(), precision(network):
        outputs = [
            network(to_tensor(inputs[start : start + batch])).float().cpu().numpy()
            for start in progress(range(0, len(inputs), batch), label)
        ]
    return np.concatenate(outputs)
