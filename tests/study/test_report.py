"""What a finished study leaves for sharing."""

import re
import shutil
import subprocess
import sys
import tomllib
from functools import partial
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.metrics import roc_auc_score

import lunglab
from lunglab.report import html, names
from lunglab.report.html import assets
from lunglab.report.notebook import FINISHED
from lunglab.study.results.estimates import mean_of
from lunglab.study.results.records import Results, read_record
from lunglab.study.running.chapters import CHAPTERS, NOTEBOOKS, SUMMARY
from lunglab.study.settings.loading import Study
from lunglab.study.step import open_step


def test_results_have_the_documented_shape(tiny):
    rows = pd.read_csv(tiny.out / "results.csv")
    assert list(rows) == ["experiment", "dataset", "method", "metric", "trial", "value", "n"]
    assert not rows.duplicated(list(rows)[:5]).any()
    assert rows.value[~rows.metric.str.contains("_mm|alarms")].between(-1, 1).all()
    methods = rows.groupby("experiment").method.agg(set)
    assert methods.segmentation >= {
        "unet5",
        "deeplab_resnet50",
        "aote",
        "aoae",
        "selector",
        "oracle",
        "improved",
        "improved_shenzhen",
    }
    assert methods.selector == {"paper", "improved"}
    assert methods.tuberculosis >= {"raw", "aote", "aoae", "selector", "improved"}
    assert (
        methods.ct_lesion
        == methods.ct_malignant - {"size_only"}
        >= {"dense_frozen", "dense_tuned", "xgboost_conv", "xgboost_dense", "improved"}
    )
    assert methods.outline >= {"fcm", "spatial_fcm", "paper", "improved", "chan_vese", "geodesic"}


def test_results_follow_from_the_cases(tiny):
    study = lunglab.open_study(tiny.work)
    cases = study.cases("segmentation").query("dataset == 'phantom_test'")
    rows = pd.read_csv(tiny.out / "results.csv").query(
        "dataset == 'phantom_test' and metric == 'iou'"
    )
    means = cases.groupby("method").iou.mean()
    assert dict(zip(rows.method, rows.value, strict=True)) == pytest.approx(
        means.to_dict(), abs=1e-6
    )
    assert means.oracle >= means.filter(regex="unet|deeplab").max()


def test_the_summary_and_the_chapter_set_our_rater_against_the_same_rival(tiny):
    questions = pd.read_csv(tiny.out / "13_summary/tables/questions.csv")
    [row] = questions[questions.question.str.contains("our rater")].itertuples()
    cases = Results.of_report(tiny.out, 1).cases("ct_malignant")
    ours = cases[(cases.method == "improved") & cases.diameter_mm.notna()]
    by_size = roc_auc_score(ours.label, ours.diameter_mm)
    assert row.estimate == pytest.approx(roc_auc_score(ours.label, ours.score) - by_size, abs=1e-3)
    assert f"(AUC {row.estimate:+.3f};" in (tiny.out / "trial-1/12_ct_lesions.html").read_text()


def test_the_reports_own_tables_give_its_aucs(tiny):
    results = Results.of_report(tiny.out, 1)
    for row in results.metrics().query("metric == 'auc'").itertuples():
        cases = results.cases(row.experiment)
        cases = cases[(cases.dataset == row.dataset) & (cases.method == row.method)]
        assert mean_of("auc", cases) == pytest.approx(row.value, abs=1e-6), row


@pytest.mark.parametrize("phone", [False, True])
def test_every_page_is_whole_labelled_and_needs_no_network(tiny, visit, phone):
    paths = list(tiny.out.rglob("*.html"))
    assert len(paths) == len(CHAPTERS) + 2
    for path in paths:
        assert path.stat().st_size < 5e6
        page = visit(path, phone, paper=not phone)
        assert "Synthetic data" in page.inner_text(".banner")
        assert not page.locator("img:not([alt]), img[alt=''], main .held, main .failed").count()
        page.close()


def test_pages_use_plain_names(tiny):
    rows = pd.read_csv(tiny.out / "results.csv")
    identifiers = set(rows[["experiment", "dataset", "method", "metric"]].to_numpy().ravel())
    assert not {name for name in identifiers if names.plain(name) == name}
    cryptic = {name for name in identifiers if "_" in name} | {"aoae", "aote"}
    soup = BeautifulSoup(html.body_of((tiny.out / "report.html").read_text()), "html.parser")
    for code in soup.select("details, pre, code, math"):
        code.extract()
    assert not cryptic.intersection(re.findall(r"(?<![\w.])\w+", soup.get_text(" ")))


def test_the_summary_works_on_any_of_the_steps(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    step = open_step(SUMMARY.name, work=str(tiny.work))
    monkeypatch.setattr("lunglab.study.step.open_step", lambda *_, **__: step)
    cells = nbformat.read(SUMMARY.path, 4).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    for steps in [{}, *({key: folder} for key, folder in step.results().steps.items())]:
        step.results, shown = partial(Results, steps), []
        step.page.add = shown.append
        exec(code, {})
        assert all(f"The {paper} paper" in shown[0] for paper in ("X-ray", "CT"))


def test_nothing_shared_names_a_path(tiny, snapshot):
    for path, content in snapshot(tiny.out).items():
        assert not any(
            bytes(place) in content for place in (tiny.out.parents[1], Path(sys.prefix))
        ), path


def test_the_resolved_settings_are_a_study_file(tiny):
    assert Study.load(str(tiny.out / "study.toml")).settings == Study.load("tiny").settings
    assert "extends" not in tomllib.loads((tiny.out / "study.toml").read_text())


def test_no_images_needs_no_work_folder_and_keeps_the_charts(tiny_copy, lunglab_cli, tmp_path):
    out = tiny_copy.out
    before, charts = (out / "results.csv").read_bytes(), sorted(out.rglob("figures/*"))
    assert list(out.rglob("pictures/*.pdf"))
    done = lunglab_cli("run", "tiny", "--no-images", "--out", out, "--work", tmp_path / "new")
    assert (done.status, done.err) == (0, "")
    assert not list(out.rglob("pictures"))
    assert not any("image/jpeg" in page.read_text() for page in out.rglob("*.html"))
    assert "image/png" in (out / "trial-1/02_segmenters.html").read_text()
    assert ((out / "results.csv").read_bytes(), sorted(out.rglob("figures/*"))) == (before, charts)


def test_notebooks_are_stored_without_outputs():
    for path in NOTEBOOKS.glob("*.ipynb"):
        cells = nbformat.read(path, 4).cells
        assert not any(cell.get("outputs") for cell in cells)
        assert sum("parameters" in cell.metadata.get("tags", []) for cell in cells) == 1


def nbval(option, folder):
    command = [sys.executable, "-m", "pytest", "-q", option, "--nbval-current-env", "--tb=short"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:]


def test_notebooks_run_with_no_study_behind_them(tmp_path, monkeypatch):
    """Those that no study runs, and 03, which must first run 02."""
    monkeypatch.setenv("LUNGLAB_STUDY", "tiny")
    for path in NOTEBOOKS.glob("*.ipynb"):
        if path.name[:2] in ("00", "03") or not path.name[0].isdigit():
            shutil.copy(path, tmp_path)
    nbval("--nbval-lax", tmp_path)


def test_exploring_gives_the_runs_outputs_and_changes_nothing(
    tiny, tmp_path, snapshot, monkeypatch
):
    """nbval runs each executed notebook again as a user would, and compares what it shows."""
    for record in tiny.out.rglob("step.json"):
        [executed] = tiny.work.rglob(f"*-{read_record(record.parent)['key'][:10]}/executed.ipynb")
        notebook = nbformat.read(executed, 4)
        for cell in notebook.cells:  # warnings come only when a result is first computed
            if "outputs" in cell:
                cell.outputs = [one for one in cell.outputs if one.get("name") != "stderr"]
        for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
            if FINISHED.items() <= output.get("metadata", {}).items():
                output.data["text/html"] = str(assets()) + output.data["text/html"]  # as in the lab
        nbformat.write(notebook, tmp_path / f"{executed.parent.name[:-11]}.ipynb")
    monkeypatch.setenv("LUNGLAB_WORK", str(tiny.work))
    before = snapshot(tiny.out.parent)
    nbval("--nbval", tmp_path)
    assert snapshot(tiny.out.parent) == before
