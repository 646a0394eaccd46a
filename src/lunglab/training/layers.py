"""Pretrained networks, and the layers that several of ours share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from lunglab.training.devices import layout

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


class ImageNetInput(nn.Module):
    """Turns one grey channel in 0..1 into the three that a pretrained network expects.

    Args:
        side: The size in pixels to which pictures are resized. None leaves them as they are.
        config: The network's own `mean` and `std` for each channel, as in a timm network's
            `pretrained_cfg`. They are saved with the weights. None means ImageNet's.
    """

    statistics: Tensor

    def __init__(self, side: int | None = None, config: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        self.side = side
        self.register_buffer("statistics", _statistics(config or _IMAGENET))

    def forward(self, grey: Tensor) -> Tensor:
        if self.side not in (None, grey.shape[-1]):
            grey = nn.functional.interpolate(grey, self.side, mode="bilinear")
        mean, spread = self.statistics[0, :, None, None], self.statistics[1, :, None, None]
        return ((grey - mean) / spread).contiguous(memory_format=layout(grey.device))

    def _load_from_state_dict(self, state: dict, prefix: str, *rest: Any) -> None:  # type: ignore[override]
        # Release 0.1.1 trained every network with ImageNet's, and did not save them.
        state.setdefault(f"{prefix}statistics", _statistics(_IMAGENET))
        super()._load_from_state_dict(state, prefix, *rest)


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
    """`timm.create_model`, with a ValueError if it cannot be built or downloaded."""
    import timm

    with building(name, pretrained):
        return timm.create_model(name, pretrained=pretrained, **options)


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    """A padded convolution between these numbers of channels, batch normalisation and ReLU."""
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _statistics(config: Mapping[str, Any]) -> Tensor:
    return torch.tensor([config["mean"], config["std"]], dtype=torch.float32).expand(2, 3).clone()
