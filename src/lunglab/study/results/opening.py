"""The summary's first screen: what each paper claims, what we found, and a chart of it."""

from collections.abc import Iterator

import pandas as pd
from markupsafe import Markup

from lunglab.report import charts
from lunglab.report.chapter import Page
from lunglab.report.html import template
from lunglab.report.names import plain
from lunglab.study.results.caveats import Caveats
from lunglab.study.results.claims import NOT_RUN, WITHHELD
from lunglab.study.results.departures import cut_down, departures
from lunglab.study.results.records import Results
from lunglab.study.results.verdicts import FAILED, HELD, OPEN
from lunglab.study.running.plan import Plan


def show(
    page: Page, plan: Plan, results: Results, verdicts: pd.DataFrame, caveats: Caveats
) -> None:
    """`verdicts` comes from `claims.judge`."""
    settings, rows, cards = plan.study.settings, results.metrics(), {}
    ran = {name for name, _ in results.steps}
    for paper, found in {"xray": _on_films, "ct": _on_ct}.items() if tests_a_paper(plan) else []:
        own = verdicts[verdicts.paper == paper]
        cards[paper] = " ".join(found(rows)), tally(own, caveats), _chart(page, paper, own)
    opening = template("opening.html").render(
        study=plan.study,
        trials=rows.trial.nunique(),
        not_run=[c.title for c in plan.chapters.values() if c.per_trial and c.name not in ran],
        caveats=caveats.sentences,
        cuts=cut_down(settings) if cards and not caveats.synthetic else [],
        ours_too=departures(settings).source.eq("ours").any(),
        cards=cards,
        our_trials=rows.trial[rows.method == "improved"].nunique(),
    )
    page.add(opening)


def tests_a_paper(plan: Plan) -> bool:
    return any(c.per_trial and not (c.ours or c.own) for c in plan.chapters.values())


def tally(verdicts: pd.DataFrame, caveats: Caveats) -> str:
    """A sentence that counts one paper's verdicts."""
    counts = verdicts.verdict.value_counts()
    if counts.keys().isin([HELD, FAILED, OPEN]).any():
        words = [word for word in (HELD, FAILED, OPEN, WITHHELD, NOT_RUN) if word in counts]
        said = ", ".join(f"{counts[word]} {'with ' * (word == WITHHELD)}{word}" for word in words)
        return f"Of {len(verdicts)} tests of its claims: {said}."
    if caveats.synthetic:
        return "No verdict: drawn phantoms cannot test a paper."
    if WITHHELD in counts:
        return "No verdict: the networks did not learn."
    if verdicts.empty:
        return "No verdict: with augmented networks, these are questions of our own."
    return "No verdict: this study has not run the tests of its claims."


def _on_films(rows: pd.DataFrame) -> Iterator[str]:
    for name, means in _first_set(rows, "segmentation", "selector", "coverage"):
        yield f"The selector gave a mask for {means.coverage.selector:.0%} of the films ({name})."
        if means.coverage.selector:
            yield (
                f"On those, the overlap with the true lungs (IoU, at best 1) was "
                f"{means.iou_accepted.selector:.3f} by selecting and "
                f"{means.iou_accepted.aoae:.3f} by averaging."
            )
        yield (
            f"On all films, selecting gave {means.iou.selector:.3f}, and the best single network "
            f"{means.iou.best_single:.3f}."
        )


def _on_ct(rows: pd.DataFrame) -> Iterator[str]:
    # Only the crops of rated nodules have a size.
    for name, means in _first_set(rows, "ct_malignant", "size_only", "accuracy"):
        yield (
            f"XGBoost told malignant from benign in {means.accuracy.xgboost_dense:.1%} of the "
            f"cases ({name}), the dense head in {means.accuracy.dense_tuned:.1%}, and a nodule's "
            f"size alone in {means.accuracy.size_only:.1%}."
        )
    for name, means in _first_set(rows, "outline", "spatial_fcm", "dice"):
        yield (
            f"The overlap with the true outline (Dice, on {name}) was {means.dice.paper:.3f} with "
            f"the level set, and {means.dice.spatial_fcm:.3f} without."
        )


def _first_set(
    rows: pd.DataFrame, experiment: str, method: str, metric: str
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The first set that has this result, if any has, with its means by method and metric."""
    rows = rows[rows.experiment == experiment]
    for name in rows.dataset[(rows.method == method) & (rows.metric == metric)].head(1):
        yield plain(name), rows[rows.dataset == name].pivot_table("value", "method", "metric")


def _chart(page: Page, paper: str, verdicts: pd.DataFrame) -> Markup:
    gains = verdicts[(verdicts.short != "") & verdicts.estimate.notna()]
    if gains.empty:
        return Markup()
    several = gains.duplicated("short", keep=False)
    gains = gains.set_axis(gains.short + ("\n" + gains.dataset.map(plain)).where(several, ""))
    figure = charts.intervals(
        gains.estimate.to_dict(),
        "Gain from selecting" if paper == "xray" else "Gain in accuracy, or in Dice",
        gains.published.to_dict(),
        mark=0,
        notes=gains.verdict.replace(WITHHELD, "").tolist(),
        over_trials=gains.over_trials[gains.trials >= 3].dropna().to_dict(),
        width=3.0,
    )
    caption = "The claimed gains. Thin lines are 95% intervals over patients; right of 0 is a gain."
    return Markup(page.save_chart(f"claims_{paper}", figure, caption))
