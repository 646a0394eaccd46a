"""The summary's first screen: what each paper claims, what we found, and a chart of it."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from markupsafe import Markup

from lunglab.report import charts
from lunglab.report.chapter import Page
from lunglab.report.html import template
from lunglab.report.names import plain
from lunglab.study.results import published
from lunglab.study.results.caveats import Caveats
from lunglab.study.results.claims import NOT_RUN, WITHHELD
from lunglab.study.results.departures import cut_down
from lunglab.study.results.records import COLUMNS
from lunglab.study.results.verdicts import FAILED, HELD, OPEN
from lunglab.study.running.plan import Plan

_GAINS = {"xray": "Gain from selecting", "ct": "Gain in accuracy, or in Dice"}


def show(
    page: Page, plan: Plan, rows: pd.DataFrame, verdicts: pd.DataFrame, caveats: Caveats
) -> None:
    """`rows` are those of results.csv, and `verdicts` comes from `claims.judge`."""
    settings = plan.study.settings
    means = rows.groupby(COLUMNS[:4], sort=False).value.mean().to_dict()
    cards = [
        {
            **paper._asdict(),
            "found": " ".join((_on_films if key == "xray" else _on_ct)(means)),
            "tally": tally(verdicts[verdicts.paper == key], caveats),
            "chart": _chart(page, key, verdicts[verdicts.paper == key]),
        }
        for key, paper in published.PAPERS.items()
        if tests_a_paper(plan)
    ]
    opening = template("opening.html").render(
        title=settings.title or ("Two papers on lung imaging, put to the test" if cards else ""),
        study=plan.study.name,
        authors=settings.authors,
        trials=trials_done(rows),
        caveats=caveats.sentences,
        cut_down=cut_down(settings) if cards and not caveats.synthetic else "",
        cards=cards,
        ours=bool((rows.method == "improved").any()),
    )
    page.add(opening)


def tests_a_paper(plan: Plan) -> bool:
    return any(c.per_trial and not (c.ours or c.own) for c in plan.chapters.values())


def trials_done(rows: pd.DataFrame) -> str:
    """Such as "3 trials". Methods with no randomness, and ours, may have had fewer."""
    count = rows.trial.nunique()
    return f"{count} trial{'s' * (count != 1)}"


def tally(verdicts: pd.DataFrame, caveats: Caveats) -> str:
    """A sentence that counts one paper's verdicts."""
    counts = verdicts.verdict.value_counts()
    if not counts.keys().isin([HELD, FAILED, OPEN]).any():
        if caveats.synthetic:
            return "No verdict: drawn phantoms cannot test a paper."
        if WITHHELD in counts:
            return "No verdict: the networks did not learn."
        if verdicts.empty:
            return "No verdict: with augmented networks, these are questions of our own."
        return "No verdict: this study has not run the tests of its claims."
    words = (HELD, FAILED, OPEN, WITHHELD, NOT_RUN)
    said = [f"{counts[word]} {word}" for word in words if word in counts]
    return f"Of {len(verdicts)} tests of its claims: {', '.join(said)}.".replace(
        WITHHELD, "with no verdict"
    )


def _on_films(means: dict[tuple, float]) -> Iterator[str]:
    for name, result in _sets_with(means, "segmentation", "selector", "coverage")[:1]:
        if coverage := result["selector", "coverage"]:
            yield (
                f"On {plain(name)}, the selector accepted {coverage:.0%} of the films. There the "
                f"overlap with the true lungs (IoU) was {result['selector', 'iou_accepted']:.3f} "
                f"by selecting, and {result['aoae', 'iou_accepted']:.3f} by averaging."
            )
        else:
            yield f"On {plain(name)}, the selector accepted no film."
        yield (
            f"Over all films, selecting gave {result['selector', 'iou']:.3f}, and the best single "
            f"network {result['best_single', 'iou']:.3f}."
        )


def _on_ct(means: dict[tuple, float]) -> Iterator[str]:
    # Only the crops of rated nodules have a size.
    for name, result in _sets_with(means, "ct_malignant", "size_only", "accuracy")[:1]:
        trees, head, size = (
            result[m, "accuracy"] for m in ("xgboost_dense", "dense_tuned", "size_only")
        )
        yield (
            f"On {plain(name)}, XGBoost told malignant from benign in {trees:.1%} of the cases, "
            f"the dense head in {head:.1%}, and size alone in {size:.1%}."
        )
    for name, result in _sets_with(means, "outline", "spatial_fcm", "dice")[:1]:
        yield (
            f"On {plain(name)}, the overlap with the true outline (Dice) was "
            f"{result['paper', 'dice']:.3f} with the level set, and "
            f"{result['spatial_fcm', 'dice']:.3f} without."
        )


def _sets_with(means: dict[tuple, float], experiment: str, *wanted: str) -> list[tuple[str, Any]]:
    """Each set that has this method and metric, with its results by method and metric."""
    names = [key[1] for key in means if (key[0], *key[2:]) == (experiment, *wanted)]
    return [
        (name, {key[2:]: value for key, value in means.items() if key[:2] == (experiment, name)})
        for name in names
    ]


def _chart(page: Page, paper: str, verdicts: pd.DataFrame) -> Markup:
    gains = verdicts[(verdicts.short != "") & verdicts.estimate.notna()]
    if gains.empty:
        return Markup()
    several = gains.duplicated("short", keep=False)
    names = gains.short + ("\n" + gains.dataset.map(plain)).where(several, "")
    figure = charts.intervals(
        dict(zip(names, gains.estimate, strict=True)),
        _GAINS[paper],
        dict(zip(names, gains.published, strict=True)),
        mark=0,
        notes=gains.verdict.replace(WITHHELD, "").tolist(),
        over_trials=[
            one if n >= 3 else None for one, n in zip(gains.over_trials, gains.trials, strict=True)
        ],
        width=3.0,
    )
    caption = "Gains, with 95% intervals over patients."
    if (verdicts.against == "").any():
        caption += " The next table adds the claims to reach a level."
    return Markup(page.save_chart(f"claims_{paper}", figure, caption))
