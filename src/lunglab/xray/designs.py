"""Settings that describe a network, importable without torch."""

from typing import Self

from pydantic import Field, model_validator

from lunglab.schedule import Options


class Candidate(Options):
    """A segmenter of the ensemble: one of `depth`, `architecture`, `factory`, `folder`."""

    depth: int | None = Field(default=None, ge=1, le=6)  # the paper's plain U-Net
    architecture: str | None = None  # from segmentation-models-pytorch, with `encoder`
    factory: str | None = Field(default=None, pattern=r"^[\w.]+:\w+$")  # module:function
    folder: str | None = None  # masks or probability maps, named as the films are
    width: int = Field(default=64, ge=1)  # a plain U-Net's first channels
    encoder: str = "tu-resnet18.tv_in1k"
    pretrained: bool = True
    epochs: int | None = Field(default=None, ge=1)  # these three override the schedule
    batch: int | None = Field(default=None, ge=2)
    learning_rate: float | None = Field(default=None, gt=0)
    source: str | None = None  # set on loading: a digest of the factory's module or of the folder

    @property
    def is_deeplab(self) -> bool:
        return (self.architecture or "").lower() == "deeplabv3plus"

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = self.depth, self.architecture, self.factory, self.folder
        if sum(kind is not None for kind in kinds) != 1:
            raise ValueError("give exactly one of depth, architecture, factory and folder")
        return self


class Compact(Options):
    """Our segmenter: a timm encoder under a thin decoder."""

    encoder: str
    pretrained: bool
    width: int = Field(ge=2)
    side: int = Field(ge=32, multiple_of=32)


class Classifier(Options):
    """A timm network with one output, as the paper's selector and TB detector use."""

    network: str
    pretrained: bool
    side: int = Field(ge=32)
