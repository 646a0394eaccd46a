"""The outliner's network: which pixels of a window are the lesion, and whether it is one."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from lunglab import training
from lunglab.ct.training.cases import Marked
from lunglab.ct.training.networks import UNet, fit_examples
from lunglab.ct.training.prior_examples import PriorExamples
from lunglab.ct.window import CHANNELS, SIDE
from lunglab.schedule import Schedule, Trained
from lunglab.training import convolution


class Prior(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [share * width for share in (1, 2, 3, 4, 6)]
        self.body = UNet(convolution(CHANNELS, width), widths)
        self.last = nn.Conv2d(width, 1, 1)
        self.judge = nn.Sequential(nn.Linear(sum(widths), 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of the mask, and the logit that the middle of the window is on a lesion."""
        levels = self.body(planes)
        middles = [level[..., level.shape[2] // 2, level.shape[3] // 2] for level in levels]
        return 2 * self.last(levels[-1]), self.judge(torch.cat(middles, 1))[:, 0]


def prior_loss(outputs: tuple[Tensor, Tensor], masks: Tensor, labels: Tensor) -> Tensor:
    """`labels` holds, per example: has it a mask, is it a click, and is that on a lesion."""
    logits, score = (output.float() for output in outputs)
    outlined, clicked, lesion = labels.unbind(1)
    entropy = nn.functional.binary_cross_entropy_with_logits
    pixels = entropy(logits, masks, reduction="none").mean((1, 2, 3))
    overlap = training.soft_iou(logits.sigmoid(), masks)[:, 0]
    doubt = entropy(score, lesion, reduction="none")
    return (outlined * (3 * pixels + 1 - overlap) + 0.3 * clicked * doubt).mean()


def train_prior(
    cases: Marked, width: int, schedule: Schedule, seed: int, checkpoint: Path | None = None
) -> Trained:
    """Train the outliner's network. `width` is the number of channels at its finest level."""
    torch.manual_seed(seed)
    network, examples = Prior(width), PriorExamples(cases)
    return fit_examples(network, examples, prior_loss, schedule, seed, "outliner", checkpoint)


def export_prior(width: int, weights: bytes) -> bytes:
    """The outliner's network as an ONNX model for one window."""
    example = np.zeros((1, CHANNELS, SIDE, SIDE), np.float32)
    return training.export(training.restore(Prior(width), weights), example)
