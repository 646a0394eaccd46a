"""What goes into the training loop and what comes out, importable without torch."""

from dataclasses import dataclass
from typing import Annotated

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from lunglab.store import storable

Share = Annotated[float, Field(gt=0, lt=1)]


class Options(BaseModel):
    """A group of settings that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Schedule(Options):
    epochs: int = Field(ge=1)
    batch: int = Field(ge=2)
    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    encoder_share: float = Field(default=1.0, ge=0)  # of the rate, for a network's `encoder`
    muon: bool = False  # in place of AdamW, for the weight matrices outside the encoder
    anneal: bool = True  # warm up, then fall to zero; otherwise a constant rate
    validate_every: int = Field(default=0, ge=0)  # batches; 0 is once an epoch
    patience: int = Field(default=0, ge=0)  # validations without a new best; 0 never stops
    grow: bool = False  # the compact segmenter starts on smaller pictures; DeepLabv3+ loses by it

    def side_at(self, side: int, done: float) -> int:
        """The size of the training pictures once this share of the steps is `done`."""
        if not self.grow or done >= 0.7:
            return side
        return max(32, side * (2 if done < 0.45 else 3) // 128 * 32)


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
