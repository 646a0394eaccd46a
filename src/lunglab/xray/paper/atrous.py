"""A shortcut for DeepLabv3+'s atrous (dilated) convolutions, which gives the same result.

Its pyramid has rates of 12, 24 and 36, and a 128-pixel film reaches it as 8 by 8 features.
"""

from torch import Tensor, nn


class Atrous(nn.Conv2d):
    """A dilated 3x3 filter for each channel. It skips the taps that see nothing but padding."""

    def forward(self, planes: Tensor) -> Tensor:
        if self.dilation[0] < max(planes.shape[2:]):
            return super().forward(planes)
        return planes * self.weight[:, 0, 1, 1, None, None].to(planes.dtype)


def with_fast_atrous(network: nn.Module) -> nn.Module:
    """The network, with `Atrous` for each such layer. Its weights and their names stay."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.bias is None and layer.padding_mode == "zeros":
            rate = layer.dilation[0]
            found = layer.weight.shape, layer.stride, layer.dilation, layer.padding
            if rate > 1 and found == ((layer.groups, 1, 3, 3), (1, 1), (rate, rate), (rate, rate)):
                layer.__class__ = Atrous
    return network
