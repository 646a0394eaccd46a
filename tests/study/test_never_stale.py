import shutil
import sys

import pandas as pd
import pytest

import lunglab
from lunglab.study.running.exploring import require_current_code
from lunglab.study.step import open_step


def test_a_second_run_does_nothing(tiny_copy, lunglab_cli, snapshot):
    before = snapshot(tiny_copy.out)
    assert lunglab_cli("run", "tiny", *tiny_copy.places).err == ""
    assert snapshot(tiny_copy.out) == before


def test_changed_code_is_run_again_unless_results_are_kept(own):
    assert own.says("Twice is 20.0")
    own.edit("my_method.py", "SCALE = 10", "SCALE = 10  # a comment")
    assert own.run().started == []

    own.edit("my_method.py", "10", "11")
    assert "scores, trial 1: would run: the code of my_method changed" in own.run("--dry-run").out
    assert own.run("--keep-results").started == ["13_summary"]
    assert own.says("Twice is 20.0") and own.says("--keep-results")

    assert own.run().started == ["scores, trial 1", "ensemble, trial 1", "13_summary"]
    assert own.says("Twice is 22.0") and not own.says("--keep-results")
    assert (own.work / "models/own.bin").read_text() == "11.0"


def test_a_file_that_a_chapter_reads_counts_and_computes_nothing_stored(own):
    own.edit("offset.txt", "0", "5")
    assert "would run: the file offset.txt changed" in own.run("--dry-run").out
    assert own.run().status == 0
    assert own.says("Twice is 30.0")
    assert own.calls() == 1


def test_prose_redraws_one_page_and_force_computes_anew(own):
    own.edit("scores.ipynb", "A patient.", "One patient.")
    assert "ensemble, trial 1: done" in own.run("--dry-run").out
    assert own.run().started == ["scores, trial 1"]
    assert "One patient." in (own.out / "report.html").read_text()
    assert own.calls() == 1
    assert own.run("--force", "scores").started[0] == "scores, trial 1"
    assert own.calls() == 2


def test_a_dry_run_says_why_and_changes_nothing(tiny_copy, lunglab_cli, tmp_path, snapshot):
    before = snapshot(tmp_path)
    change = ["--set", "selector.threshold=0.7"]
    lines = lunglab_cli("run", "tiny", *change, "--dry-run", *tiny_copy.places).out
    assert "phantom_train: 18 cases" in lines
    assert "02_segmenters, trial 1: done" in lines
    assert "03_selector, trial 1: would run: selector.threshold (0.5 to 0.7) changed" in lines
    assert "05_tuberculosis, trial 1: would run: the inputs of 04_ensemble changed" in lines
    assert "on this machine" in lines
    assert snapshot(tmp_path) == before


def test_trials_add_up_from_the_report_alone(own):
    own.edit("scores.ipynb", 'open(\\"offset.txt\\").read()', "0")
    own.run("--no-images")
    shutil.rmtree(own.work)
    done = own.run("--trials", 2, "--jobs", 2, "--no-images")
    assert done.started == ["scores, trial 2", "ensemble, trial 2", "13_summary"]
    assert list(pd.read_csv(own.out / "results.csv").value) == [10, 20]
    assert lunglab.open_study(own.work).results.trial.tolist() == [2]


def test_in_the_lab_later_notebooks_see_what_was_just_computed(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edited = open_step("02_segmenters", work=str(tiny.work))
    edited.keep(films=1, maps="mine", overlaps=3)
    edited.finish()
    later = open_step("04_ensemble", work=str(tiny.work))
    assert later.load("02_segmenters", "maps") == "mine"
    assert not hasattr(later.settings, "outline")
    shown = {name for name, _ in open_step("13_summary", work=str(tiny.work)).results().steps}
    assert {"02_segmenters", "07_level_set"} <= shown
    assert not {"03_selector", "04_ensemble", "05_tuberculosis"} & shown


def test_in_the_lab_an_earlier_notebook_is_replayed_but_never_trained(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    step = open_step("04_ensemble", 1, {"selector.threshold": 0.7, "seed": None}, str(tiny.work))
    assert len(step.load("03_selector", "probabilities")) == 24
    step = open_step("04_ensemble", 1, {"selector.schedule.epochs": 2}, str(tiny.work))
    with pytest.raises(ValueError, match=r"Run 03_selector\.ipynb first"):
        step.load("03_selector", "probabilities")


def test_a_kernel_with_outdated_code_is_told_to_restart(tmp_path, monkeypatch):
    module = type(sys)("lunglab.edited")
    module.__file__ = str(file := tmp_path / "edited.py")
    file.write_text("")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    require_current_code()
    shutil.copystat(__file__, file)
    with pytest.raises(ValueError, match="Restart the kernel"):
        require_current_code()
