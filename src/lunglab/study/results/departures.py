"""How a study's settings stand to the papers', and to the study at full size."""

import re

import pandas as pd

from lunglab.report.names import plain
from lunglab.study.settings.loading import preset_values
from lunglab.study.settings.schema import Settings

# The cuts that a reader should know of before any result, the weightiest first.
_CUTS = {
    "films.side": "films of {} pixels",
    "segmenters.candidates.unet1.width": "U-Nets {} channels wide",
    "segmenters.schedule.epochs": "lung networks trained for at most {} epochs",
    "selector.schedule.epochs": "a selector trained for {} epochs",
    "slices.vgg.side": "CT pictures of {} pixels",
    "slices.tuning.epochs": "VGG16 tuned for {} epochs",
}
# Whose choice a setting is, by a pattern for its key. The first that fits counts.
_SOURCES = {
    r"title|authors|notebooks|chapters|device|seed|data\..*": "",
    r"trials|films\..*|selector\.(good_iou|threshold|design\.pretrained)": "stated",
    r".*\.(unet\d\.depth|deeplab_resnet\d+\.(architecture|pretrained))": "stated",
    r"selector\.schedule\.(epochs|batch|learning_rate|validate_every|patience)": "stated",
    r"slices\.(vgg\.(pretrained|width|side|dropout)|(head|tuning)\.epochs)": "stated",
    r"our_trials|(compact|grader|adapt|finder|rater|outline\.(width|schedule)).*": "ours",
    r"\w+\.(backbone|probe).*": "ours",
    r".*": "assumed",
}


def settings_table(settings: Settings) -> pd.DataFrame:
    """Each setting, whether a paper states it, and its value at full size where that differs."""
    full, rows = preset_values("paper"), []
    for key, value in settings.dotted().items():
        if not _is_idle(key, settings):
            source = next(_SOURCES[pattern] for pattern in _SOURCES if re.fullmatch(pattern, key))
            other = "" if full.get(key) == value else as_text(full.get(key, "")) or "none"
            part = plain(key.partition(".")[0], "section") if "." in key else ""
            rows.append((key, part, as_text(value), other, source))
    return pd.DataFrame(rows, columns=["setting", "part", "value", "full_size", "source"])


def departures(settings: Settings) -> pd.DataFrame:
    """The rows of `settings_table` in which a method differs from the `paper` preset."""
    return settings_table(settings).query("full_size != '' != source").reset_index(drop=True)


def cut_down(settings: Settings) -> list[str]:
    """In words, the main ways in which this study is smaller than the `paper` preset."""
    ours, full = settings.dotted(), preset_values("paper")
    return [
        f"{text.format(ours[key])} (not {full[key]})".replace(" 1 epochs", " 1 epoch")
        for key, text in _CUTS.items()
        if ours.get(key, full[key]) < full[key]
    ]


def as_text(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _is_idle(key: str, settings: Settings) -> bool:
    """A candidate's default that does not apply to its kind."""
    if not key.startswith("segmenters.candidates."):
        return False
    *_, name, field = key.split(".")
    one = settings.segmenters.candidates[name]
    idle = ["width"] * (not (one.depth or one.is_deeplab))
    return field in ["source", *idle, *["encoder", "pretrained"] * (not one.architecture)]
