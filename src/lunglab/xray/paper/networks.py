"""The candidate segmenters. Each takes one grey channel in 0..1 and gives one map of logits."""

import pkgutil

import torch
from torch import Tensor, nn

from lunglab import training
from lunglab.xray.paper.atrous import with_fast_atrous
from lunglab.xray.paper.options import Candidate


class PlainUNet(nn.Module):
    """The paper's U-Net: pairs of 3x3 convolutions, with no normalisation and no pretraining."""

    def __init__(self, depth: int, width: int) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(depth + 1)]
        self.down = nn.ModuleList(map(_pair, [1, *widths], widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[-2::-1])
        self.merge = nn.ModuleList(_pair(2 * w, w) for w in widths[-2::-1])
        self.classify = nn.Conv2d(width, 1, 1)
        # He's weights expect inputs with a spread of 1, and a film's is about a quarter.
        self.get_parameter("down.0.0.weight").detach().mul_(4)

    def forward(self, image: Tensor) -> Tensor:
        skips = [self.down[0](image - 0.5)]
        for block in self.down[1:]:
            skips.append(block(nn.functional.max_pool2d(skips[-1], 2)))
        features = skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            features = merge(torch.cat([up(features).relu(), skips.pop()], 1))
        return self.classify(features)


def build(candidate: Candidate, *, fresh: bool) -> nn.Module:
    """The candidate's network. Only a `fresh` one, about to be trained, downloads weights."""
    if candidate.depth:
        return PlainUNet(candidate.depth, candidate.width)
    if candidate.factory:
        return pkgutil.resolve_name(candidate.factory)()

    import segmentation_models_pytorch as smp

    pretrained, from_timm = fresh and candidate.pretrained, candidate.encoder.startswith("tu-")
    weights = True if from_timm else "imagenet"
    options = {"decoder_channels": 4 * candidate.width} if candidate.is_deeplab else {}
    with training.building(f"{candidate.architecture} on {candidate.encoder}", pretrained):
        network = smp.create_model(
            candidate.architecture, candidate.encoder, weights if pretrained else None, **options
        )
        config = None  # a trained network's comes with its weights
        if pretrained and from_timm:
            config = network.encoder.model.pretrained_cfg
        elif pretrained:
            config = smp.encoders.get_preprocessing_params(candidate.encoder)
    return nn.Sequential(training.ImageNetInput(config=config), with_fast_atrous(network))


def fault(candidate: Candidate, side: int) -> str | None:
    """Why the network cannot take part, found with one forward pass."""
    wanted = (2, 1, side, side)
    try:
        with torch.no_grad():
            output = build(candidate, fresh=False).eval()(torch.zeros(wanted))
    except Exception as error:  # the user's own code may raise anything
        return f"{type(error).__name__}: {error}"
    found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
    return None if found == wanted else f"for an input of {wanted} it returns {found}, not {wanted}"


def _pair(inputs: int, outputs: int) -> nn.Sequential:
    first, second = nn.Conv2d(inputs, outputs, 3, 1, 1), nn.Conv2d(outputs, outputs, 3, 1, 1)
    for layer in first, second:
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        nn.init.zeros_(layer.get_parameter("bias"))
    return nn.Sequential(first, nn.ReLU(inplace=True), second, nn.ReLU(inplace=True))
