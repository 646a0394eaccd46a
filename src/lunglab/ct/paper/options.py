"""Settings that describe the CT classifiers, importable without torch."""

from typing import Self

from pydantic import Field, model_validator

from lunglab.schedule import Backbone, Options, Schedule


class Vgg(Options):
    """VGG16, the size in pixels at which it sees a picture, and its new dense head."""

    pretrained: bool
    width: int = Field(ge=1)  # the first block's channels
    side: int = Field(ge=32, multiple_of=32)
    dense: int = Field(ge=2)
    dropout: float = Field(ge=0, lt=1)

    @model_validator(mode="after")
    def _published_width(self) -> Self:
        if self.pretrained and self.width != 64:
            raise ValueError("the pretrained VGG16 has a width of 64")
        return self


class Boosting(Options):
    """XGBoost's trees."""

    trees: int = Field(ge=1)
    depth: int = Field(ge=1)
    learning_rate: float = Field(gt=0)
    feature_share: float = Field(gt=0, le=1)  # offered to each tree


class SliceOptions(Options):
    folds: int = Field(ge=2)
    leaky_folds: int = Field(ge=1)  # how many of the folds by slice are run
    vgg: Vgg
    head: Schedule
    tuning: Schedule
    boosting: Boosting
    backbone: Backbone
    probe_folds: int | None = Field(default=None, ge=2)  # for the controls; None shares `folds`
