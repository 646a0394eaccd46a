"""Every setting of a study. Their values are in the presets."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from lunglab.ct.paper.options import SliceOptions
from lunglab.ct.training.options import FinderOptions, NetworkOptions, OutlineOptions
from lunglab.datasets.catalogue import set_name
from lunglab.schedule import Options, Share
from lunglab.xray.paper.options import Segmenters, Selector, Tuberculosis
from lunglab.xray.training.options import AdaptOptions, CompactOptions, GraderOptions


class Data(Options):
    """Each set is a name to find below --data, or the path of a manifest."""

    phantoms: int = Field(ge=0)  # training films to draw; 0 for real data
    train: str
    test: list[str]
    whole: list[str]
    refuse: list[str]
    slices: str
    lesions: list[str]
    heart: list[str] = []
    unlabelled: list[str] = []
    tb_test: list[str] = []
    findings: str = ""
    rated: str = ""
    scans: list[str] = []


class FilmOptions(Options):
    side: int = Field(ge=32, multiple_of=32)
    validation_share: Share


class Settings(Options):
    trials: int = Field(ge=1)
    our_trials: int = Field(default=1, ge=0)  # how many of them also run our own methods
    seed: int = Field(ge=0)
    title: str = ""
    authors: list[str] = []
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    chapters: list[str] = []  # of ours to run, with those that they load; all, if none is named
    notebooks: list[str]  # the user's own chapters
    data: Data
    films: FilmOptions
    segmenters: Segmenters
    compact: CompactOptions
    selector: Selector
    grader: GraderOptions
    adapt: AdaptOptions
    tuberculosis: Tuberculosis
    slices: SliceOptions
    outline: OutlineOptions
    finder: FinderOptions
    rater: NetworkOptions

    def shareable(self) -> dict[str, Any]:
        """As nested dictionaries, with each path cut down to its name."""
        tree = self.model_dump(mode="json", exclude_none=True)
        tree["notebooks"] = [Path(path).name for path in self.notebooks]
        for role, entry in tree["data"].items():
            if isinstance(entry, list):
                tree["data"][role] = list(map(set_name, entry))
            elif isinstance(entry, str):
                tree["data"][role] = set_name(entry)
        for candidate in tree["segmenters"]["candidates"].values():
            if "folder" in candidate:
                candidate["folder"] = Path(candidate["folder"]).name
        return tree

    def dotted(self) -> dict[str, Any]:
        """The shareable values by their dotted keys."""
        return flatten(self.shareable())


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested dictionaries as one, with dotted keys."""
    flat: dict[str, Any] = {}
    for name, item in tree.items():
        flat |= flatten(item, f"{prefix}{name}.") if type(item) is dict else {prefix + name: item}
    return flat
