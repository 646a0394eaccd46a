"""How a study's settings stand to the papers', and to the study at full size."""

from typing import Any

import pandas as pd

from lunglab.report.names import plain
from lunglab.study.results import published
from lunglab.study.settings.loading import Study
from lunglab.study.settings.schema import Settings, flatten

# The cuts that a reader should know of before any result, the weightiest first.
_CUTS = {
    "films.side": "films of {} pixels",
    "segmenters.candidates.unet1.width": "U-Nets {} channels wide",
    "segmenters.schedule.epochs": "at most {} epochs for each lung network",
    "selector.design.side": "a selector that sees {} pixels",
    "selector.schedule.epochs": "at most {} epochs for the selector",
    "slices.vgg.side": "CT pictures of {} pixels",
    "slices.tuning.epochs": "VGG16 tuned for {} epochs",
}
_NO_METHOD = ("title", "authors", "notebooks", "chapters", "device", "seed", "data")


def settings_table(settings: Settings) -> pd.DataFrame:
    """Each setting, whether a paper states it, and its value at full size where that differs."""
    full, rows = _full_size(), []
    for key, value in flatten(settings.shareable()).items():
        if not key.endswith(".source") and not _is_idle(key, settings):
            source = "ours" if key.startswith(published.OURS) else "assumed"
            source = "stated" if key in published.STATED else source
            section = key.partition(".")[0]
            source = "" if section in _NO_METHOD else source
            other = "" if full.get(key) == value else as_text(full.get(key, "")) or "none"
            part = plain(section, "section") if "." in key else ""
            rows.append((key, part, as_text(value), other, source))
    return pd.DataFrame(rows, columns=["setting", "part", "value", "full_size", "source"])


def departures(settings: Settings) -> pd.DataFrame:
    """The rows of `settings_table` in which a method differs from the `paper` preset."""
    table = settings_table(settings)
    return table[(table.full_size != "") & (table.source != "")].reset_index(drop=True)


def cut_down(settings: Settings) -> str:
    """A sentence on how this study is smaller than the `paper` preset; none if it is not."""
    ours, full = flatten(settings.shareable()), _full_size()
    cuts = [
        f"{text.format(ours[key]).replace(' 1 epochs', ' 1 epoch')} ({full[key]} at full size)"
        for key, text in _CUTS.items()
        if ours.get(key, full[key]) < full[key]
    ]
    if not cuts:
        return ""
    named = [cuts[0], *(cut.replace(" at full size", "") for cut in cuts[1:])]
    return (
        f"This study was cut down to save time: {', '.join(named)}. Its results are those of the "
        f"smaller models. The last section lists all {len(departures(settings))} departures."
    )


def _full_size() -> dict[str, Any]:
    return flatten(Study.load("paper").settings.shareable())


def _is_idle(key: str, settings: Settings) -> bool:
    """A candidate's default that does not apply to its kind."""
    if not key.startswith("segmenters.candidates."):
        return False
    *_, name, field = key.split(".")
    candidate = settings.segmenters.candidates[name]
    applies = {
        "width": candidate.depth or candidate.is_deeplab,
        "encoder": candidate.architecture,
        "pretrained": candidate.architecture,
    }
    return not applies.get(field, True)


def as_text(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
