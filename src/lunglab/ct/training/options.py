"""The settings of our CT models, importable without torch."""

from pydantic import Field

from lunglab.schedule import Options, Schedule, Share


class OutlineOptions(Options):
    test_share: Share
    tuning_lesions: int = Field(ge=1)  # per set, for the classical methods' settings
    width: int = Field(ge=1)
    schedule: Schedule
