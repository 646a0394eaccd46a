"""The settings of our X-ray models, importable without torch."""

from pydantic import Field

from lunglab.schedule import Options, Schedule, Share


class Compact(Options):
    """Our segmenter: a timm encoder under a thin decoder."""

    encoder: str
    pretrained: bool
    width: int = Field(ge=2)
    side: int = Field(ge=32, multiple_of=32)


class CompactOptions(Options):
    design: Compact
    first: Schedule  # on the training set alone
    second: Schedule  # then on every set that has masks
    third: Schedule | None = None  # then on the unlabelled films too, with the second's labels


class GraderOptions(Options):
    views: int = Field(ge=1)
    stress_films: int = Field(default=0, ge=0)  # of each test set, to spoil and damage; 0 is all
    schedule: Schedule


class AdaptOptions(Options):
    held_out: Share  # of the user's films, to judge the tuned model and to fit its grader
    schedule: Schedule
    grader: GraderOptions
