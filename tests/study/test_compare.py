"""`compare` and sweeps, on made-up reports whose differences are known."""

import numpy as np
import pandas as pd
import pytest
import tomli_w

from lunglab.files import OutputFolder
from lunglab.report import html, tables
from lunglab.study.results import scores, sweep
from lunglab.study.results.compare import compare
from lunglab.study.running.agenda import RunOptions
from lunglab.study.settings.loading import Study

HOSTILE = "<img src=x onerror=alert(1)>"
FILMS = pd.DataFrame({"dataset": "montgomery", "id": [HOSTILE, *range(39)], "patient": range(40)})


def write_report(study, out, *_, **__):
    """With 5 views, one method gains 0.05 on every film, one wavers, and one hardly moves."""
    moves = {"improved": 0.05, "weighted": np.resize([0.32, -0.28], 40), "aote": 0.001, "aoae": 0}
    share = study.settings.grader.views == 5
    cases = pd.concat(
        FILMS.assign(method=method, iou=np.linspace(0.4, 0.6, 40) + share * move)
        for method, move in moves.items()
    )
    rows = scores.means("segmentation", cases, "iou").assign(trial=1)
    rows.loc[len(rows)] = "refusal", "not_frontal", "improved", "refused", 0.9 + share / 20, 9, 1
    files = {
        "study.toml": tomli_w.dumps(study.settings.shareable()),
        "cases.csv": tables.to_csv(FILMS.assign(digest="same")),
        "results.csv": tables.to_csv(rows),
        "index.html": html.patient("<img>"),
        "pictures/film.pdf": "",
        "trial-1/04_ensemble/step.json": "{}",
        "trial-1/04_ensemble/metrics.csv": tables.to_csv(rows),
        "trial-1/04_ensemble/cases/segmentation.csv": tables.to_csv(cases),
    }
    OutputFolder(out).write_all(files)
    return out


@pytest.fixture
def reports(tmp_path):
    study = Study.load("paper")
    return [write_report(study.changed({"grader.views": n}), tmp_path / f"v{n}") for n in (9, 5)]


@pytest.fixture
def run_sweep(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep, "run_study", write_report)
    return lambda values, out=tmp_path / "sweep", **options: sweep.run_sweep(
        Study.load("paper"), [f"grader.views={values}"], out, None, RunOptions(**options)
    )


def test_a_comparison_opens_with_what_differs_and_whether_it_matters(reports, tmp_path, visit):
    compare(reports, out := tmp_path / "comparison")
    found = pd.read_csv(out / "differences.csv")
    assert found.change.tolist() == ["clear", "may be chance", "no interval", "small", "none"]
    assert found.difference.tolist() == pytest.approx([0.05, 0.02, 0.05, 0.001, 0])
    assert found.low[1] < 0 < found.high[1]
    for phone in False, True:
        page = visit(out / "index.html", phone)
        assert page.inner_text("h1 + p").endswith("grader.views is 5 in place of 9.")
        assert page.inner_text(".finding").startswith("4 of 5 results changed: 1 clearly")
        assert HOSTILE in page.inner_text("main")


def test_a_result_is_paired_within_one_table(reports, tmp_path):
    """Another table may give the same mean by chance."""
    cases = reports[0] / "trial-1/04_ensemble/cases"
    other = pd.read_csv(cases / "segmentation.csv").assign(network="unet1")
    other.assign(iou=0.5).to_csv(cases / "another.csv", index=False)
    compare(reports, tmp_path / "comparison")
    assert pd.read_csv(tmp_path / "comparison/differences.csv").low[0] == pytest.approx(0.05)


def test_a_second_comparison_leaves_nothing_of_the_first(reports, tmp_path):
    compare(reports, out := tmp_path / "comparison")
    compare(reports[:1] * 2, out)
    assert sorted(file.name for file in out.glob("[!.]*")) == [
        "changed_cases.csv",
        "differences.csv",
        "index.html",
    ]
    assert "None of the 5 shared results" in (out / "index.html").read_text(encoding="utf-8")


def test_the_same_names_on_other_files_are_other_cases(reports, tmp_path):
    (reports[1] / "cases.csv").write_text(tables.to_csv(FILMS.assign(digest="other")))
    with pytest.raises(ValueError, match="share no scored cases"):
        compare(reports, tmp_path / "comparison")


def test_neither_writes_over_another_commands_output(reports, run_sweep, tmp_path, snapshot):
    with OutputFolder(out := tmp_path / "masks").claimed("segment") as folder:
        folder.write("results.csv", "")
    before = snapshot(out)
    for command in lambda: compare(reports, out), lambda: run_sweep("9,5", out):
        with pytest.raises(ValueError, match="output of `lunglab segment`"):
            command()
    assert snapshot(out) == before


def test_a_sweep_shows_every_result_that_changes(run_sweep, tmp_path, visit):
    run_sweep("9,5")
    assert len(pd.read_csv(tmp_path / "sweep/tables/changes.csv")) == 4
    for phone in False, True:
        page = visit(tmp_path / "sweep/index.html", phone)
        assert "4 of 5 results change with grader.views" in page.inner_text(".finding")


def test_no_images_reaches_the_variants_that_a_sweep_no_longer_lists(run_sweep, tmp_path):
    run_sweep("9,5")
    run_sweep("9", images=False)
    assert not list(tmp_path.rglob("pictures"))
    assert (tmp_path / "sweep/grader.views=5/index.html").read_text() == ""
