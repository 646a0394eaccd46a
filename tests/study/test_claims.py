"""The verdict rule, and the studies that may pass no verdict."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from lunglab.metrics import Interval, t_interval
from lunglab.report.document import Document
from lunglab.study.results import claims, departures, opening, scores
from lunglab.study.results.caveats import Caveats
from lunglab.study.results.records import COLUMNS
from lunglab.study.results.verdicts import Rule
from lunglab.study.running.chapters import CHAPTERS
from lunglab.study.settings.loading import Study

NONE = Interval(np.nan, np.nan, np.nan)


def between(low, high):
    return Interval((low + high) / 2, low, high)


@pytest.mark.parametrize(
    ("rule", "low", "high", "word"),
    [
        (Rule.of_gain(0.13), 0.001, 0.02, "held"),
        (Rule.of_gain(0.13), -0.01, 0.06, "failed"),
        (Rule.of_gain(0.13), -0.01, 0.07, "inconclusive"),
        (Rule.of_gain(), 0, 0.009, "failed"),
        (Rule.of_gain(), -0.1, 0.011, "inconclusive"),
        (Rule.of_level(0.93), 0.921, 0.925, "held"),
        (Rule.of_level(0.93), 0.91, 0.95, "inconclusive"),
        (Rule.of_level(0.93), 0.5, 0.919, "failed"),
        (Rule.of_gain(), np.nan, np.nan, "inconclusive"),
    ],
)
def test_the_rule(rule, low, high, word):
    assert rule.verdict(between(low, high), NONE, 1) == word


def test_from_three_trials_on_both_intervals_must_agree():
    sure, unsure = between(0.1, 0.2), between(-0.1, 0.4)
    said = [
        Rule.of_gain().verdict(sure, *trials) for trials in [(unsure, 2), (unsure, 3), (NONE, 3)]
    ]
    assert said == ["held", "inconclusive", "held"]


def test_what_would_settle_a_claim():
    rule = Rule.of_gain(0.02)
    # Half the interval takes four times the patients.
    assert rule.needs(between(-0.051, 0.153), NONE, 101, 1) == "about 410 patients (now 101)"
    # With a mean of 1 and a deviation of 1, t / sqrt(n) first falls under 1 at seven trials.
    assert rule.needs(between(0.9, 1.1), t_interval([0, 1, 2]), 50, 3) == "about 7 trials (now 3)"
    on_the_line = Rule.of_level(0.91)
    assert on_the_line.needs(between(0.8, 1.0), NONE, 50, 1) == "over 5,000 patients (now 50)"
    wavering = t_interval([0.5, 0.91, 1.32])
    assert on_the_line.needs(between(0.905, 0.915), wavering, 50, 3) == "over 100 trials (now 3)"


def test_the_study_that_is_named_settles_the_claim_and_a_smaller_one_does_not():
    """The same patients several times over have the same result and the same spread."""
    gains = np.random.default_rng(0).normal(size=100)
    gains = (gains - gains.mean()) / gains.std() + 0.1

    def judged(times):
        cases = pd.DataFrame({"iou": np.tile(gains, times), "trial": 1, "dataset": "montgomery"})
        cases = cases.assign(id=cases.index, patient=cases.index, accepted=True)
        refused = cases.assign(id=-1 - cases.id, patient=-1 - cases.id, accepted=False)
        cases = pd.concat([cases, refused])
        table = pd.concat([cases.assign(method="selector"), cases.assign(method="aoae", iou=0.0)])
        results = SimpleNamespace(cases=lambda name: table if name == "segmentation" else table[:0])
        caveats = SimpleNamespace(withhold=lambda *_: False)
        return claims.judge(results, {"data.test": ["montgomery"]}, caveats)

    [needed, now] = map(int, re.findall(r"\d+", judged(1).to_settle[0]))
    # As many are refused as accepted, and the normal theory asks for (1.96 / 0.1)^2.
    assert (now, needed) == (200, pytest.approx(2 * 384, rel=0.15))
    assert [judged(times).verdict[0] for times in (3, 5)] == ["inconclusive", "held"]


def study(network_iou=0.95, head_learns=True, ct_set="rated_nodules", **changes):
    """Made-up results in which selecting and XGBoost both win."""
    rng = np.random.default_rng(0)
    cases = pd.DataFrame({"id": range(200), "patient": range(200), "trial": 1, "accepted": True})
    overlaps = {"selector": 0.95, "aoae": 0.8, "aote": 0.97, "best_single": 0.97}
    films = [cases.assign(dataset="shenzhen", method="unet5", iou=network_iou)] + [
        cases.assign(dataset="montgomery", method=method, iou=rng.normal(iou, 0.01, 200))
        for method, iou in overlaps.items()
    ]
    cases = cases.assign(dataset=ct_set, label=cases.id % 2 == 0)
    head = cases.label ^ (cases.id < 40) if head_learns else False
    crops = [
        cases.assign(method=method, score=1.0 * answers)
        for method, answers in [("dense_tuned", head), ("xgboost_dense", cases.label)]
    ]
    tables = {"segmentation": pd.concat(films), "ct_malignant": pd.concat(crops)}
    rows = scores.means("segmentation", tables["segmentation"], "iou").assign(trial=1)[COLUMNS]
    empty = cases[:0].assign(method="")
    results = SimpleNamespace(metrics=lambda: rows, cases=lambda name: tables.get(name, empty))
    settings = Study.load("paper").settings.dotted() | changes
    caveats = Caveats(results, settings)
    table = claims.judge(results, settings, caveats)
    return table, table.groupby("paper").verdict.agg(list).to_dict(), caveats


def test_claims_stand_apart_from_our_questions():
    table, verdicts, caveats = study()
    assert verdicts == {
        "xray": ["held", "failed", "held", "not run", "not run"],
        "ct": ["held", "not run", "not run"],
        "": ["no"],
    }
    assert table.published.dropna().tolist() == [0.13, 0.13, 0.93, 0.02]
    assert not caveats.sentences
    assert opening.tally(table[table.paper == "xray"], caveats) == (
        "Of 5 tests of its claims: 2 held, 1 failed, 2 not run."
    )


def test_slices_labelled_by_patient_give_the_ct_claim_no_verdict():
    assert study(ct_set="iqoth")[1]["ct"] == ["not run"] * 3


def test_phantoms_pass_no_verdict():
    table, _, caveats = study(**{"data.phantoms": 18})
    assert set(table.verdict) == {"no verdict", "not run"}
    assert "phantoms" in opening.tally(table, caveats)


def test_networks_that_did_not_learn_pass_no_verdict():
    _, verdicts, caveats = study(network_iou=0.6)
    assert (verdicts["xray"][:3], verdicts["ct"][0]) == (["no verdict"] * 3, "held")
    assert "did not learn: the best has a validation IoU of 0.600" in min(
        caveats.sentences.values()
    )
    _, verdicts, caveats = study(head_learns=False)
    assert (verdicts["xray"][0], verdicts["ct"][0]) == ("held", "no verdict")
    assert not caveats.withhold("outline", "nodules")
    assert study(0.6, head_learns=False)[2].withhold("outline", "nodules")


def test_with_augmentation_the_x_ray_claims_become_our_questions():
    _, verdicts, _ = study(**{"segmenters.augment": True})
    assert "xray" not in verdicts
    assert verdicts[""] == ["yes", "no", "yes", "no"]


def first_screen(preset, finished):
    plan = SimpleNamespace(study=Study.load(preset), chapters={c.name: c for c in CHAPTERS[:4]})
    steps = [(chapter.name, 1) for chapter in CHAPTERS[:finished]]
    results = SimpleNamespace(metrics=lambda: pd.DataFrame(columns=COLUMNS), steps=steps)
    verdicts, _, caveats = study()
    page = Document("", synthetic=False)
    opening.show(page, plan, results, verdicts.assign(short=""), caveats)
    return "".join(page._body)


@pytest.mark.parametrize(("preset", "ours_too"), [("cpu", True), ("reference", False)])
def test_our_chapters_are_called_cut_down_only_where_they_are(preset, ours_too):
    [chapters] = re.findall(r'data-caveat="(.*?)"', first_screen(preset, finished=4))
    assert ("02" in chapters, "08" in chapters) == (True, ours_too)


def test_the_first_screen_names_the_chapters_that_have_not_run():
    assert "have not run yet: Selector, Ensembles." in first_screen("cpu", finished=2)
    assert "have not run" not in first_screen("cpu", finished=4)


def test_a_smaller_study_says_what_was_cut_down():
    paper = Study.load("paper")
    assert departures.cut_down(paper.settings) == []
    assert departures.departures(paper.changed({"title": "Mine", "seed": 4}).settings).empty
    smaller = paper.changed({"films.side": 128, "slices.vgg.side": 64}).settings
    cuts = ["films of 128 pixels (not 256)", "CT pictures of 64 pixels (not 224)"]
    assert departures.cut_down(smaller) == cuts
    assert departures.departures(smaller).setting.tolist() == ["films.side", "slices.vgg.side"]
