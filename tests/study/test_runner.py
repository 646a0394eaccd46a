import json
import shutil
import subprocess

import nbformat
import pandas as pd
import pytest

from lunglab.study.running.work import Work
from lunglab.study.step import open_step


def started(text):
    return [line.partition("] ")[2] for line in text.splitlines() if line.startswith("[")]


def results(out, experiment):
    return (
        pd.read_csv(out / "results.csv").query("experiment == @experiment").reset_index(drop=True)
    )


def with_chapter(folder, *cells):
    """A tiny study with one more notebook, made of these cells."""
    first = nbformat.v4.new_code_cell("trial = 1", metadata={"tags": ["parameters"]})
    nbformat.write(
        nbformat.v4.new_notebook(cells=[first, *map(nbformat.v4.new_code_cell, cells)]),
        folder / "own.ipynb",
    )
    (folder / "tiny.toml").write_text('extends = "tiny"\nnotebooks = ["own.ipynb"]')
    return folder / "tiny.toml"


def test_a_second_run_does_nothing(tiny_copy, lunglab_cli, snapshot):
    before = snapshot(tiny_copy.out)
    assert started(lunglab_cli("run", "tiny", *tiny_copy.places).err) == []
    assert snapshot(tiny_copy.out) == before


def test_trials_add_up_without_the_work_folder(tiny_copy, lunglab_cli):
    shutil.rmtree(tiny_copy.work)
    done = lunglab_cli("run", "tiny", "--trials", 3, "--only", "07", "--jobs", 2, *tiny_copy.places)
    assert started(done.err) == ["07_level_set, trial 2", "07_level_set, trial 3", "13_summary"]
    prior = results(tiny_copy.out, "outline").query("method == 'prior' and metric == 'dice'")
    assert list(prior.trial) == [1, 2, 3]
    assert prior.value.nunique() == 3
    assert "over trials" in (tiny_copy.out / "index.html").read_text()


def test_stale_results_are_never_reported(tiny_copy, lunglab_cli):
    (tiny_copy.out / "trial-1/06_vgg_xgboost/notes.txt").write_text("mine")
    lunglab_cli(
        "run", "tiny", "--set", "slices.boosting.trees=3", "--only", "07", *tiny_copy.places
    )
    assert results(tiny_copy.out, "ct_lesion").empty
    assert not results(tiny_copy.out, "outline").empty
    assert [path.name for path in tiny_copy.out.glob("trial-1/06*/**/*")] == ["notes.txt"]
    assert not (tiny_copy.work / "models/slices.json").exists()


def test_a_dry_run_says_what_would_run_and_changes_nothing(
    tiny_copy, lunglab_cli, tmp_path, snapshot
):
    before = snapshot(tmp_path)
    lines = lunglab_cli(
        "run", "tiny", "--set", "selector.threshold=0.7", "--dry-run", *tiny_copy.places
    ).out
    assert "phantom_train: 18 cases" in lines
    assert "02_segmenters, trial 1: done\n03_selector, trial 1: would run" in lines
    assert snapshot(tmp_path) == before


def test_a_killed_run_resumes_to_the_same_results(tmp_path, spawn, wait_for, lunglab_cli):
    def call(name):
        changes = ["--set", "outline.schedule.epochs=6", "--only", "07"]
        return [
            "run",
            "tiny",
            *changes,
            "--out",
            tmp_path / name,
            "--work",
            tmp_path / f"{name}-work",
        ]

    run = spawn("lunglab", *call("killed"), stderr=subprocess.DEVNULL)
    [checkpoint] = wait_for(lambda: list(tmp_path.glob("killed-work/store/unfinished/*.pt")))
    assert "Another run is using" in lunglab_cli(*call("killed")).err
    for process in [*run.children(), run]:
        process.kill()
    run.wait()
    assert checkpoint.exists()
    assert lunglab_cli(*call("killed")).status == lunglab_cli(*call("whole")).status == 0
    assert (tmp_path / "killed/results.csv").read_bytes() == (
        tmp_path / "whole/results.csv"
    ).read_bytes()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("1 / 0", "own, trial 1 failed in cell [4]: ZeroDivisionError"),
        ("import os; os._exit(9)", "own, trial 1 failed in cell [4]: its kernel died"),
        ("import errno; raise OSError(errno.ENOSPC, 'No space left on device')", "No space left"),
    ],
)
def test_a_failed_step_names_the_notebook_the_cell_and_the_cause(
    code, message, tiny_copy, lunglab_cli, tmp_path
):
    done = lunglab_cli("run", with_chapter(tmp_path, "pass", code, "pass"), *tiny_copy.places)
    assert done.status == 1
    assert message in done.err
    [kept] = tiny_copy.work.glob("steps/trial-1/own-*/executed.ipynb")
    assert str(kept) in done.err
    assert lunglab_cli("run", "tiny", "--dry-run", *tiny_copy.places).out.count("1: done") == 6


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
    assert not started(done.err)


def test_a_report_never_replaces_someone_elses_page(tmp_path, lunglab_cli):
    (tmp_path / "index.html").write_text("my site")
    done = lunglab_cli("run", "tiny", "--out", tmp_path, "--work", tmp_path / "work")
    assert (done.status, (tmp_path / "index.html").read_text()) == (2, "my site")


def test_a_newer_work_folder_is_refused(tmp_path):
    (tmp_path / "lunglab-study.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(ValueError, match="format 2"):
        Work(tmp_path).study()


def test_a_notebook_says_which_earlier_one_to_run_and_sees_only_its_settings(
    tiny, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    step = open_step("04_ensemble", 1, {"selector.good_iou": 0.5}, str(tiny.work))
    assert len(step.load("02_segmenters", "films")) == 24
    with pytest.raises(ValueError, match=r"Run 03_selector\.ipynb first"):
        step.load("03_selector", "probabilities")
    assert not hasattr(step.settings, "outline")


def test_a_study_of_ct_alone_plans_that_half(data, lunglab_cli, tmp_path):
    places = ["--out", tmp_path / "out", "--work", tmp_path / "work"]
    lines = lunglab_cli("run", "cpu", "--data", data / "ct", "--dry-run", *places).out
    assert "shenzhen: not found" in lines
    assert "06_vgg_xgboost, trial 1: would run" in lines
    assert "02_segmenters" not in lines
