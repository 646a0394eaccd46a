"""The settings of our CT models, importable without torch."""

from pydantic import Field

from lunglab.schedule import Options, Schedule, Share


class NetworkOptions(Options):
    width: int = Field(ge=1)  # scales the number of channels
    schedule: Schedule  # an epoch is 1,024 examples, each drawn afresh


class FinderOptions(NetworkOptions):
    threshold: Share  # the score from which a lesion is listed


class OutlineOptions(NetworkOptions):
    test_share: Share  # of the patients of every CT set with masks, marks or ratings
    # So many more patients are kept from training, and our models are scored on them instead.
    validation_share: float = Field(default=0.0, ge=0, lt=1)
    tuning_lesions: int = Field(ge=1)  # per set, for the classical methods' settings
