"""The one training loop, and the torch chores around it."""

from lunglab.training.batches import Batch
from lunglab.training.devices import (
    device,
    has_fast_bfloat16,
    place,
    precision,
    predict,
    restore,
    to_tensor,
)
from lunglab.training.layers import ImageNetInput, building, convolution, timm_network
from lunglab.training.loop import fit
from lunglab.training.losses import mask_loss, soft_iou
from lunglab.training.onnx_export import export

__all__ = [
    "Batch",
    "ImageNetInput",
    "building",
    "convolution",
    "device",
    "export",
    "fit",
    "has_fast_bfloat16",
    "mask_loss",
    "place",
    "precision",
    "predict",
    "restore",
    "soft_iou",
    "timm_network",
    "to_tensor",
]
