"""The notebooks of a study."""

from dataclasses import dataclass, field
from pathlib import Path

from lunglab.store.source import PACKAGE

# A wheel holds the notebooks within the package; a checkout has them at its top.
NOTEBOOKS = next(
    folder
    for folder in (PACKAGE / "notebooks", PACKAGE.parents[1] / "notebooks")
    if folder.is_dir()
)

# Environment variables that tell a notebook which study it belongs to, and where the lab is.
JOB, WORK, STUDY, LAB = "LUNGLAB_JOB", "LUNGLAB_WORK", "LUNGLAB_STUDY", "LUNGLAB_LAB"


@dataclass(frozen=True)
class Chapter:
    """What a chapter reads is not listed here: the plan finds that in the notebook's code."""

    name: str
    title: str
    needs: tuple[str, ...] = ()  # roles of sets; it runs if the study has any of them
    ours: bool = False  # lunglab's own methods, which run in the first `our_trials` only
    per_trial: bool = True
    own: Path | None = field(default=None, repr=False)  # a user's notebook

    @classmethod
    def of_user(cls, path: Path) -> "Chapter":
        return cls(path.stem, path.stem.replace("_", " "), own=path)

    @property
    def path(self) -> Path:
        return self.own or NOTEBOOKS / f"{self.name}.ipynb"

    @property
    def number(self) -> str:
        return self.name[:2] if self in CHAPTERS else ""

    @property
    def part(self) -> str:
        """Its heading in a report's contents."""
        if self.own or self.ours:
            return "This study's own" if self.own else "Our methods"
        return "The papers" * self.per_trial


CHAPTERS = (
    Chapter("01_data", "Data", per_trial=False),
    Chapter("02_segmenters", "Segmenters", ("train",)),
    Chapter("03_selector", "Selector", ("train",)),
    Chapter("04_ensemble", "Ensembles", ("train",)),
    Chapter("05_tuberculosis", "Tuberculosis", ("tb_tests",)),
    Chapter("06_vgg_xgboost", "CT classes", ("slices", "rated", "findings")),
    Chapter("07_level_set", "CT outlines", ("lesions",)),
    Chapter("08_lung_model", "Our lung model", ("train",), ours=True),
    Chapter("09_grader", "Our grader", ("train",), ours=True),
    Chapter("10_tb_score", "Our TB score", ("tb_tests",), ours=True),
    Chapter("11_ct_shortcuts", "CT shortcuts", ("slices",), ours=True),
    Chapter("12_ct_lesions", "Our CT models", ("lesions",), ours=True),
)
ADAPT = Chapter("adapt", "Adapted lung model", ("train",), ours=True)  # only if `chapters` names it
SUMMARY = Chapter("13_summary", "Summary", per_trial=False)
