"""What goes into the training loop and what comes out, importable without torch."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from lunglab.store import storable

Share = Annotated[float, Field(gt=0, lt=1)]


class Options(BaseModel):
    """A group of settings that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Schedule(Options):
    """How `training.fit` optimises a network, and when it stops."""

    epochs: int = Field(ge=1)  # at most
    batch: int = Field(ge=2)
    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    encoder_share: float = Field(default=1.0, ge=0)  # of the rate, for a network's `encoder`
    muon: bool = False  # in place of AdamW, for the weight matrices outside the encoder
    anneal: bool = True  # warm up, then fall to zero; otherwise a constant rate
    validate_every: int = Field(default=0, ge=0)  # batches; 0 is once an epoch
    patience: int = Field(default=0, ge=0)  # validations in a row without a gain; 0 never stops
    min_gain: float = Field(default=0.0, ge=0)  # a gain must be larger than this
    warm_up: int = Field(default=0, ge=0)  # batches over which the rate first rises
    average: float = Field(default=0.0, ge=0, le=1)  # weights, over this last share of the steps
    grow: bool = False  # the compact segmenter starts on smaller pictures; DeepLabv3+ loses by it
    mild: float = Field(default=0.0, ge=0, le=1)  # the share of its examples barely augmented

    def side_at(self, side: int, done: float) -> int:
        """The size of the training pictures once this share of the steps is `done`."""
        if not self.grow or done >= 0.7:
            return side
        return max(32, side * (2 if done < 0.45 else 3) // 128 * 32)

    def has_levelled_off(self, curve: pd.DataFrame) -> bool:
        """Whether the last `patience` validations of a learning curve have brought no gain.

        A gain is counted from the last validation that gained, so small steps add up.
        """
        if not self.patience:
            return False
        level, without_gain = -np.inf, 0
        for score in _scores(curve):
            gained = score > level + self.min_gain
            level, without_gain = (score, 0) if gained else (level, without_gain + 1)
        return without_gain >= self.patience

    def best_row(self, curve: pd.DataFrame) -> int:
        """The row of a learning curve whose weights are kept: the last, without `patience`."""
        return int(_scores(curve).argmax()) if self.patience else len(curve) - 1


def _scores(curve: pd.DataFrame) -> np.ndarray:
    """The figure that training stops by, turned so that higher is better."""
    name = next(name for name in ("validation_loss", "validation_iou", "loss") if name in curve)
    return (-curve[name] if "loss" in name else curve[name]).fillna(-np.inf).to_numpy()


@storable
@dataclass(frozen=True)
class Trained:
    weights: bytes  # safetensors
    curve: pd.DataFrame  # one row per validation


class Backbone(Options):
    """A frozen timm vision transformer, and the size at which it sees a picture."""

    network: str
    pretrained: bool
    side: int = Field(ge=32)
    blocks: int | None = Field(default=None, ge=1)  # only the first so many are run
