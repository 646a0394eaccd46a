from types import SimpleNamespace

import pytest

from lunglab.study.running.agenda import Agenda, RunOptions
from lunglab.study.running.forecast import Forecast
from lunglab.study.running.plan import Plan
from lunglab.study.running.work import Work
from lunglab.study.settings.loading import Study
from lunglab.study.settings.sets import find_sets


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("1 / 0", "ensemble, trial 1 failed in cell [4]: ZeroDivisionError"),
        ("import os; os._exit(9)", "ensemble, trial 1 failed in cell [4]: its kernel died"),
        ("%nonesuch", "failed in cell [4]: UsageError: Line magic function `%nonesuch` not found"),
    ],
)
def test_a_failed_step_names_the_notebook_the_cell_and_the_cause(code, message, own, write_chapter):
    write_chapter("ensemble.ipynb", "pass", code, "pass")
    done = own.run()
    assert done.status == 1
    assert message in done.err
    assert any(str(kept) in done.err for kept in own.work.glob("steps/*/ensemble-*/executed.ipynb"))


def test_a_chapter_without_parameters_is_refused_with_the_cause(own, write_chapter):
    write_chapter("ensemble.ipynb", "pass", tags=[])
    assert "ensemble.ipynb has no cell with the tag `parameters`" in own.run().err


def test_a_long_tmpdir_and_one_display_of_progress(own, tmp_path, monkeypatch):
    (long := tmp_path / ("t" * 90)).mkdir()
    monkeypatch.setenv("TMPDIR", str(long))
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.setattr("lunglab.study.running.dispatch.is_watched", lambda: True)
    monkeypatch.setenv("COLUMNS", "200")
    loop = "for _ in progress(range(20), 'fitting', per_epoch=10): time.sleep(0.1)"
    own.edit(
        "ensemble.ipynb",
        "step.finish()",
        f"import time\\nfrom lunglab.progress import progress\\n{loop}\\nstep.finish()",
    )
    done = own.run()
    assert done.status == 0
    assert " left | ensemble, trial 1: fitting, epoch 2 of 2" in done.err


def test_warnings_stay_in_the_work_folder_and_downloads_show_no_bar(own):
    noise = (
        "import warnings, huggingface_hub.utils as hub; warnings.warn('be' + 'ware'); "
        "list(hub.tqdm([1], desc='be' + 'ware')); "
    )
    own.edit("ensemble.ipynb", "step.finish()", noise + "step.finish()")
    assert own.run().status == 0
    files = [
        file for folder in (own.out, own.work) for file in folder.rglob("*.*") if file.is_file()
    ]
    assert [file.name for file in files if b"beware" in file.read_bytes()] == ["executed.ipynb"]


@pytest.mark.parametrize(
    ("only", "changes", "jobs"), [([], {}, 2), (["04"], {}, 1), ([], {"device": "cuda"}, 1)]
)
def test_steps_run_side_by_side_where_that_ends_sooner(only, changes, jobs, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    study = Study.load("tiny", changes={"device": "cpu"} | changes)
    plan, options = Plan(study, find_sets(study, tmp_path)), RunOptions(only)
    forecast = Forecast(plan, Agenda(plan, tmp_path, Work(tmp_path), options).due, {}, options)
    assert forecast.jobs == jobs
    segmenters, selector, ensemble = (plan.task(name, 1) for name in ("02", "03", "04"))
    assert forecast.total({segmenters: 5, selector: 3, ensemble: 1}, 2) == 9


@pytest.mark.parametrize(
    ("entry", "counts"), [({}, True), ({"device": "processor"}, True), ({"device": "H100"}, False)]
)
def test_a_trial_on_a_gpu_does_not_foretell_one_without(entry, counts, tmp_path):
    study = Study.load("tiny", changes={"device": "cpu", "trials": 2})
    plan = Plan(study, find_sets(study, tmp_path))
    first, second = plan.task("02", 1), plan.task("02", 2)
    done = {first: SimpleNamespace(record={"computing_seconds": 1e6, "cores": 1} | entry)}
    assert (Forecast(plan, {second: ""}, done, RunOptions()).seconds[second] > 1e4) == counts


def test_unusable_candidates_are_named_before_any_training(tmp_path, lunglab_cli):
    (tmp_path / "wrong_nets.py").write_text(
        "import torch\ndef build(): return torch.nn.Conv2d(1, 2, 1)"
    )
    (tmp_path / "few").mkdir()
    (tmp_path / "own.toml").write_text(
        'extends = "tiny"\n[segmenters.candidates]\nshape.factory = "wrong_nets:build"\n'
        'name.factory = "wrong_nets:biuld"\nmasks.folder = "few"\nkind.architecture = "unett"'
    )
    done = lunglab_cli(
        "run", tmp_path / "own.toml", "--out", tmp_path / "out", "--work", tmp_path / "work"
    )
    assert done.status == 2
    for text in (
        "shape: for an input",
        "name: AttributeError",
        "masks: few has no single file for 18",
        "kind:",
    ):
        assert f"Candidate {text}" in done.err
    assert "[1/" not in done.err


def test_a_study_of_ct_alone_plans_that_half(data, lunglab_cli, tmp_path):
    places = ["--out", tmp_path / "out", "--work", tmp_path / "work"]
    lines = lunglab_cli("run", "cpu", "--data", data / "ct", "--dry-run", *places).out
    assert "shenzhen: not found" in lines
    assert "06_vgg_xgboost, trial 1: would run" in lines
    assert "02_segmenters" not in lines
