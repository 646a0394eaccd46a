"""Losses for masks."""

from torch import Tensor, nn


def soft_iou(probability: Tensor, truth: Tensor) -> Tensor:
    """IoU over the last two axes, for probabilities; 1 where both are empty."""
    both = (probability * truth).sum((-2, -1))
    return (both + 1) / ((probability + truth).sum((-2, -1)) - both + 1)


def mask_loss(logits: Tensor, truth: Tensor, pixel_weight: float = 1) -> Tensor:
    """Cross-entropy times `pixel_weight`, plus what the soft IoU lacks of 1."""
    logits = logits.float()
    pixels = nn.functional.binary_cross_entropy_with_logits(logits, truth)
    return pixel_weight * pixels + 1 - soft_iou(logits.sigmoid(), truth).mean()
