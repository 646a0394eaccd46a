"""The settings of the X-ray paper's methods, importable without torch."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from lunglab.schedule import Backbone, Options, Schedule, Share

_OUR_METHODS = re.compile(r"(aote|aoae|selector|oracle|best_single|weighted|improved)(_.*)?")


class Candidate(Options):
    """A segmenter of the ensemble: one of `depth`, `architecture`, `factory`, `folder`."""

    depth: int | None = Field(default=None, ge=1, le=6)  # the paper's plain U-Net
    architecture: str | None = None  # from segmentation-models-pytorch, with `encoder`
    factory: str | None = Field(default=None, pattern=r"^[\w.]+:\w+$")  # module:function
    folder: str | None = None  # masks or probability maps, named as the films are
    width: int = Field(default=64, ge=1)  # a U-Net's first channels; DeepLabv3+'s decoder has 4x
    encoder: str = "tu-resnet18.tv_in1k"
    pretrained: bool = True
    epochs: int | None = Field(default=None, ge=1)  # these three override the schedule
    batch: int | None = Field(default=None, ge=2)
    learning_rate: float | None = Field(default=None, gt=0)
    source: str | None = None  # set on loading: a digest of the factory's module or of the folder

    @property
    def is_deeplab(self) -> bool:
        return (self.architecture or "").lower() == "deeplabv3plus"

    @property
    def encoder_name(self) -> str:
        return self.encoder.removeprefix("tu-").partition(".")[0]

    @property
    def description(self) -> str:
        if self.architecture:
            return f"{self.architecture} on {self.encoder_name}"
        return f"U-Net, depth {self.depth}" if self.depth else self.factory or "imported masks"

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = self.depth, self.architecture, self.factory, self.folder
        if sum(kind is not None for kind in kinds) != 1:
            raise ValueError("give exactly one of depth, architecture, factory and folder")
        return self


class Classifier(Options):
    """A timm network with one output, as the paper's selector and TB detector use."""

    network: str
    pretrained: bool
    side: int = Field(ge=32)


class Segmenters(Options):
    candidates: dict[Annotated[str, Field(pattern=r"^[A-Za-z][\w-]*$")], Candidate]
    leave_out: list[str]
    schedule: Schedule
    augment: bool = False  # all networks alike; the paper names no augmentation

    @property
    def chosen(self) -> dict[str, Candidate]:
        return {name: c for name, c in self.candidates.items() if name not in self.leave_out}

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if unknown := set(self.leave_out) - set(self.candidates):
            raise ValueError(
                f"leave_out names {min(unknown)}; there are {', '.join(self.candidates)}"
            )
        if taken := next(filter(_OUR_METHODS.fullmatch, self.candidates), None):
            raise ValueError(f"the name {taken} belongs to one of lunglab's own methods")
        if len(self.chosen) < 2:
            raise ValueError("an ensemble needs at least two candidates")
        return self


class Selector(Options):
    good_iou: Share  # a mask at or above this is labelled "selected"
    threshold: float = Field(ge=0, le=1)  # on the selector's probability
    design: Classifier
    schedule: Schedule


class Tuberculosis(Options):
    design: Classifier
    schedule: Schedule
    backbone: Backbone
