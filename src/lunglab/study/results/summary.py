"""The tables of the summary page."""

import pandas as pd

from lunglab.metrics import Interval, t_interval
from lunglab.study.results import published
from lunglab.study.results.claims import estimate
from lunglab.study.results.records import Results
from lunglab.study.running.plan import Plan
from lunglab.study.settings.loading import Study
from lunglab.study.settings.schema import Settings, flatten

# By table of cases: the question, its metric, and the paper's own method.
QUESTIONS = {
    "segmentation": ("Lung IoU, all films", "iou", "selector"),
    "selector": ("Good or bad mask, AUC", "auc", "paper"),
    "tuberculosis": ("TB, AUC on all films", "auc", "selector"),
    "ct_lesion": ("CT lesion or normal, accuracy", "accuracy", "xgboost_dense"),
    "ct_malignant": ("CT malignant or not, accuracy", "accuracy", "xgboost_dense"),
    "outline": ("Lesion outline, Dice", "dice", "paper"),
}


def both_arms(results: Results) -> pd.DataFrame:
    """The paper's method and ours on each question and set, and the paired difference."""
    rows = []
    for table, (question, metric, theirs) in QUESTIONS.items():
        for name, cases in results.cases(table).groupby("dataset", sort=False):
            arms = {
                "paper arm": (theirs,),
                "improved arm": ("improved",),
                "difference": ("improved", theirs),
            }
            found = {
                arm: methods for arm, methods in arms.items() if set(methods) <= set(cases.method)
            }
            figures = {arm: estimate(cases, metric, *methods)[0] for arm, methods in found.items()}
            rows += [{"question": question, "set": name} | figures] if figures else []
    return pd.DataFrame(
        rows, columns=["question", "set", "paper arm", "improved arm", "difference"]
    )


def mask_effects(tuberculosis: pd.DataFrame) -> list[str]:
    """For each test set, a sentence on what a better lung mask does for TB detection."""
    return [
        f"Does a better mask help to detect TB? On all films of {name}, the selector's masks in "
        "place of the average of all networks change the paper's detector's AUC by "
        f"{_lead(cases, 'selector', 'aoae')}. Our masks in place of none change "
        f"our detector's by {_lead(cases, 'improved', 'improved_no_mask')}."
        for name, cases in tuberculosis.groupby("dataset", sort=False)
    ]


def trials_done(rows: pd.DataFrame) -> str:
    """Such as "3 trials"; or "1 to 3 trials" while some experiments have had fewer."""
    counts = rows.groupby("experiment").trial.nunique().tolist() or [0]
    span = " to ".join(map(str, sorted({min(counts), max(counts)})))
    return f"{span} trial{'s' * (span != '1')}"


def by_method(cases: pd.DataFrame, metric: str) -> dict[str, Interval]:
    return {method: estimate(cases, metric, method)[0] for method in cases.method.unique()}


def over_trials(rows: pd.DataFrame, experiment: str, *names: str) -> pd.DataFrame:
    """Each metric's mean over trials, with its Student t interval."""
    rows = rows[(rows.experiment == experiment) & rows.metric.isin(names)]
    rows = rows.iloc[pd.factorize(rows.dataset)[0].argsort(kind="stable")]
    cells: dict[tuple, dict] = {}
    for (dataset, method, metric), group in rows.groupby(
        ["dataset", "method", "metric"], sort=False
    ):
        cells.setdefault((dataset, method), {})[metric] = t_interval(group.value)
    index = pd.MultiIndex.from_tuples(cells, names=["dataset", "method"])
    return pd.DataFrame(list(cells.values()), index, list(names)).dropna(axis=1, how="all")


def settings_table(settings: Settings) -> pd.DataFrame:
    """Each setting, whether a paper states it, and its value at full size where that differs."""
    full = flatten(Study.load("paper").settings.shareable())
    rows = []
    for key, value in flatten(settings.shareable()).items():
        if not key.endswith(".source") and not _is_idle(key, settings):
            source = "ours" if key.startswith(published.OURS) else "assumed"
            source = "stated" if key in published.STATED else source
            rows.append(
                (
                    key,
                    _text(value),
                    source,
                    "" if full.get(key) == value else _text(full.get(key, "none")),
                )
            )
    return pd.DataFrame(rows, columns=["setting", "value", "source", "paper preset"])


def page_links(results: Results, plan: Plan) -> dict[str, list[tuple[str, str]]]:
    links = {"Files": [(name, name) for name in ("results.csv", "study.toml", "report.html")]}
    for chapter, trial in results.steps:
        task = plan.task(chapter, trial)
        links.setdefault(f"Trial {trial}" if trial else "Once", []).append(
            (task.chapter.title, f"{task.folder}.html")
        )
    return links


def _lead(cases: pd.DataFrame, method: str, against: str) -> str:
    (value, *by_patient), (_, *by_trial) = estimate(cases, "auc", method, against)
    spans = {"patients": by_patient, "trials": by_trial}
    known = [
        f"over {by} {low:.3f} to {high:.3f}" for by, (low, high) in spans.items() if low <= high
    ]
    return f"{value:+.3f} ({'; '.join(known)})"


def _is_idle(key: str, settings: Settings) -> bool:
    """A candidate's default that does not apply to its kind."""
    if not key.startswith("segmenters.candidates."):
        return False
    *_, name, field = key.split(".")
    candidate = settings.segmenters.candidates[name]
    applies = {
        "width": candidate.depth,
        "encoder": candidate.architecture,
        "pretrained": candidate.architecture,
    }
    return not applies.get(field, True)


def _text(value: object) -> str:
    return ", ".join(map(str, value)) or "none" if isinstance(value, list) else str(value)
