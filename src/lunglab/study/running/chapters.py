"""The notebooks of a study, and what each one's results depend on."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from lunglab.files import digest

_PACKAGE = Path(__file__).parents[2]
# A wheel holds the notebooks within the package; a checkout has them at its top.
NOTEBOOKS = next(
    folder
    for folder in (_PACKAGE / "notebooks", _PACKAGE.parents[1] / "notebooks")
    if folder.is_dir()
)

# Environment variables that tell a notebook which study it belongs to.
JOB, WORK, STUDY = "LUNGLAB_JOB", "LUNGLAB_WORK", "LUNGLAB_STUDY"

# Raise a recipe's version when a change to its code changes what it returns. That retrains it
# and whatever is made from its result, and nothing else.
RECIPES = {
    "paper_films": 1,
    "gather_training_set": 1,
    "train_segmenter": 2,
    "predict_maps": 1,
    "import_maps": 1,
    "score_maps": 1,
    "train_compact": 2,
    "pseudo_label": 2,
    "export_compact": 1,
    "train_classifier": 1,
    "classify": 1,
    "gather_evidence": 2,
    "train_grader": 1,
    "grade_maps": 1,
    "grade_damaged": 1,
    "score_model": 2,
    "score_spoiled": 1,
    "score_hearts": 1,
    "score_unfit": 1,
    "mean_overlaps": 1,
    "export_backbone": 1,
    "threshold_curve": 1,
    "film_features": 2,
    "fit_probe": 2,
    "gather_slices": 1,
    "starting_weights": 1,
    "early_features": 1,
    "frozen_features": 1,
    "train_head": 1,
    "tune": 1,
    "boost": 1,
    "slice_features": 2,
    "shortcuts": 2,
    "cross_validate": 2,
    "gather_lesions": 1,
    "choose_settings": 1,
    "train_prior": 1,
    "export_prior": 1,
    "score_classical": 1,
    "score_learned": 1,
    "score_stability": 1,
}


@dataclass(frozen=True)
class Chapter:
    name: str
    title: str
    reads: tuple[str, ...]  # settings, by dotted key; the notebook can see no others
    sets: tuple[str, ...] = ()  # roles; without the first, the chapter is not run
    after: tuple[str, ...] = ()  # chapters whose kept results it loads
    per_trial: bool = True
    own: Path | None = field(default=None, repr=False)  # a user's notebook

    @property
    def ours(self) -> bool:
        """Whether it holds lunglab's own methods, and not a paper's or the user's."""
        return self.per_trial and not self.own and self.name >= "08"

    @property
    def path(self) -> Path:
        return self.own or NOTEBOOKS / f"{self.name}.ipynb"

    @property
    def source(self) -> str:
        try:
            cells = json.loads(self.path.read_bytes())["cells"]
        except (OSError, ValueError, KeyError) as error:
            raise ValueError(f"{self.path} is not a notebook that can be read: {error}") from None
        return json.dumps(["".join(cell["source"]) for cell in cells])

    @property
    def text_digest(self) -> str:
        return digest(self.source.encode())

    @property
    def recipes(self) -> dict[str, int]:
        """The versions of the recipes that the notebook names."""
        source = self.source
        return {name: version for name, version in RECIPES.items() if name in source}


_FILM_SETS = ("train", "test", "whole", "refuse", "heart", "unlabelled", "tb_test")
ALL_SETS = (*_FILM_SETS, "slices", "lesions", "findings", "rated", "scans")
DATA = Chapter("01_data", "Data", ("films", "outline.test_share"), ALL_SETS, per_trial=False)
PER_TRIAL = (
    Chapter("02_segmenters", "Segmenters", ("films", "segmenters"), _FILM_SETS),
    Chapter("03_selector", "Selector", ("selector",), _FILM_SETS, ("02_segmenters",)),
    Chapter("04_ensemble", "Ensembles", (), _FILM_SETS, ("02_segmenters", "03_selector")),
    Chapter(
        "05_tuberculosis",
        "Tuberculosis",
        ("tuberculosis",),
        ("tb_tests", "train"),
        ("02_segmenters", "04_ensemble"),
    ),
    Chapter("06_vgg_xgboost", "CT classes", ("slices",), ("slices",)),
    Chapter("07_level_set", "CT outlines", ("outline",), ("lesions",)),
    Chapter("08_lung_model", "Our lung model", ("films", "compact"), _FILM_SETS),
    Chapter(
        "09_grader",
        "Our grader",
        ("grader",),
        _FILM_SETS,
        ("02_segmenters", "03_selector", "04_ensemble", "08_lung_model"),
    ),
    Chapter(
        "10_tb_score",
        "Our TB score",
        ("tuberculosis",),
        ("tb_tests", "train"),
        ("02_segmenters", "04_ensemble", "09_grader"),
    ),
    Chapter("11_ct_shortcuts", "CT shortcuts", ("slices",), ("slices",)),
    Chapter("12_ct_lesions", "Our CT models", ("outline",), ("lesions",)),
)
SUMMARY = Chapter("13_summary", "Summary", (), per_trial=False)
