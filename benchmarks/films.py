"""`lunglab.segment`. The peers have random weights, which time the same."""

from collections.abc import Iterator
from pathlib import Path

import lunglab
from benchmarks.timing import Row, seconds
from lunglab.datasets.catalogue import Catalogue


def api(data: Path, _: Path) -> Iterator[Row]:
    import segmentation_models_pytorch as smp
    import torch
    from torchxrayvision.baseline_models.chestx_det import pspnet

    sets = Catalogue(data).find("montgomery")
    films = [sets.picture(index) for index in range(len(sets))]
    ours = seconds(lambda: [lunglab.segment(film).mask for film in films]) / len(films)
    peers = {
        "torchxrayvision's PSPNet at 512": (pspnet(14), (1, 3, 512, 512)),
        "a ResNet34 U-Net in torch at 256": (
            smp.Unet("resnet34", encoder_weights=None, in_channels=1),
            (1, 1, 256, 256),
        ),
    }
    for name, (network, shape) in peers.items():
        with torch.inference_mode():
            theirs = seconds(
                lambda network=network, shape=shape: network.eval()(torch.rand(shape)), 7
            )
        what = "`lunglab.segment` on a 512-pixel array, graded"
        yield (
            what,
            f"{ours * 1e3:.1f} ms",
            f"{name}: {theirs * 1e3:.0f} ms",
            f"{theirs / ours:.1f}x faster",
        )
