"""`lunglab.segment` and `lunglab.detect_tb`. The peers have random weights, which time the same."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import lunglab
from benchmarks.timing import Row, seconds
from lunglab.datasets.catalogue import Catalogue
from lunglab.runtime import Session, model_file


def api(data: Path, _: Path) -> Iterator[Row]:
    import segmentation_models_pytorch as smp
    import torch
    from torchxrayvision.baseline_models.chestx_det import pspnet

    sets = Catalogue(data).find("montgomery")
    films = [sets.picture(index) for index in range(len(sets))]
    ours = seconds(lambda: [_whole_result(film) for film in films]) / len(films)
    peers = {
        "torchxrayvision's PSPNet at 512": (pspnet(14), (1, 3, 512, 512), 3),
        "a ResNet34 U-Net in torch at 256": (
            smp.Unet("resnet34", encoder_weights=None, in_channels=1),
            (1, 1, 256, 256),
            21,
        ),
    }
    for name, (network, shape, repeats) in peers.items():
        with torch.inference_mode():
            theirs = seconds(partial(network.eval(), torch.rand(shape)), repeats)
        what = "`lunglab.segment` on a 512-pixel array, with heart and grade"
        yield (
            what,
            f"{ours * 1e3:.1f} ms",
            f"{name}: {theirs * 1e3:.0f} ms",
            f"{theirs / ours:.1f}x faster",
        )


def tb_score(data: Path, _: Path) -> Iterator[Row]:
    import timm
    import torch

    sets = Catalogue(data).find("montgomery")
    films = [sets.picture(index) for index in range(20)]
    ours = seconds(lambda: [lunglab.detect_tb(film).heat for film in films]) / len(films)
    side = Session(model_file(None, "tb.onnx").read_bytes()).input_shape[-1]
    network = timm.create_model("vit_small_patch14_dinov2", img_size=side).eval()
    with torch.inference_mode():
        theirs = seconds(lambda: network(torch.rand(1, 3, side, side)), 7)
    yield (
        "`lunglab.detect_tb` on a 512-pixel array, with lungs and heat map",
        f"{ours * 1e3:.0f} ms",
        f"its frozen network alone, in torch: {theirs * 1e3:.0f} ms",
        f"{theirs / ours:.1f}x faster",
    )


def _whole_result(film: np.ndarray) -> tuple:
    lungs = lunglab.segment(film)
    return lungs.mask, lungs.heart, lungs.ctr
