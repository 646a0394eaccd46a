import json
import signal
import subprocess
from pathlib import Path

import pytest

from lunglab.study.running.work import Work


def test_report_and_models_stand_until_their_replacements_are_complete(
    own, snapshot, spawn, wait_for
):
    before = snapshot(own.out), snapshot(own.work / "models")
    own.edit("ensemble.ipynb", "step.finish()", "open('there', 'w'); __import__('time').sleep(60)")
    run = spawn("lunglab", "run", "own.toml", "--work", own.work, "--set", "seed=1")
    wait_for(Path("there").exists)
    assert "Another run is using" in own.run().err
    assert "Another command is writing" in own.run("--work", "other").err
    run.send_signal(signal.SIGINT)
    assert run.wait() == 130
    assert (snapshot(own.out), snapshot(own.work / "models")) == before

    own.edit("ensemble.ipynb", "open('there', 'w'); __import__('time').sleep(60)", "step.finish()")
    assert own.run("--set", "seed=1").started == ["ensemble, trial 1", "13_summary"]
    assert own.says("Twice is 40.0")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "notebooks=scores.ipynb"], "ensemble, which this run does not have"),
        (["--set", "seed=1", "--only", "scores"], "ensemble, which must run again"),
        (["--sweep", "seed=1,2", "--out", "reports/own"], "--out"),
    ],
)
def test_a_run_that_would_shrink_the_report_stops_first(options, message, own, snapshot):
    before = snapshot(own.out)
    done = own.run(*options)
    assert (done.status, done.started, snapshot(own.out)) == (2, [], before)
    assert message in done.err


def test_fewer_trials_need_the_flag_and_leave_the_users_files(own):
    own.run("--trials", 2)
    (own.out / "trial-2/notes.txt").write_text("mine")
    assert "2 trials, and this run has 1 (add --trials 2)" in own.run().err
    assert own.run("--allow-shrink").status == 0
    assert [path.name for path in own.out.glob("trial-2/**/*")] == ["notes.txt"]


def test_a_set_that_is_no_longer_found_stops_the_run(own):
    [phantoms] = own.work.glob("phantoms/*")
    (data := phantoms.rename("data")).joinpath("phantom_scans/manifest.csv").unlink()
    done = own.run("--set", "data.phantoms=0", "--data", data)
    assert done.status == 2
    assert "phantom_scans, which is not found now" in done.err


def test_no_other_command_writes_over_a_report(own, lunglab_cli, snapshot):
    before = snapshot(own.out)
    [films] = own.work.glob("phantoms/*/phantom_test/images")
    assert "output of `lunglab run`" in lunglab_cli("segment", films, "--out", own.out).err
    assert snapshot(own.out) == before


def test_a_report_never_replaces_someone_elses_page(tmp_path, lunglab_cli):
    (tmp_path / "index.html").write_text("my site")
    done = lunglab_cli("run", "tiny", "--out", tmp_path, "--work", tmp_path / "work")
    assert (done.status, (tmp_path / "index.html").read_text()) == (2, "my site")


def test_every_damaged_file_of_the_work_folder_is_made_again(own):
    results = (own.out / "results.csv").read_bytes()
    for file in own.work.rglob("*.*"):
        if file.is_file():
            file.write_bytes(file.read_bytes()[:-9])
    assert own.run().status == 0
    assert (own.out / "results.csv").read_bytes() == results
    assert (own.work / "models/own.bin").read_text() == "10.0"
    assert Work(own.work).study().name == "own"


def test_a_missing_file_of_the_report_is_put_back_with_no_run(own, snapshot):
    before = snapshot(own.out)
    for name in "index.html", "trial-1/scores/cases/own.csv", "trial-1/ensemble/step.json":
        (own.out / name).unlink()
    assert own.run().started == []
    assert snapshot(own.out) == before


def test_pictures_go_and_come_back(own):
    assert own.run("--no-images").started == []
    assert not list(own.out.rglob("pictures"))
    assert not any('class="patient"' in page.read_text() for page in own.out.rglob("*.html"))
    assert own.run().started == []
    assert (own.out / "trial-1/scores/pictures/film.pdf").exists()


def test_a_killed_training_resumes_to_the_same_results(
    tiny, tmp_path, spawn, wait_for, lunglab_cli
):
    call = ["run", "tiny", "--only", "02", "--out", tmp_path / "out", "--work", tmp_path / "work"]
    run = spawn("lunglab", *call, stderr=subprocess.DEVNULL)
    wait_for(lambda: list(tmp_path.glob("work/store/unfinished/*.pt")))
    for process in [*run.children(), run]:
        process.kill()
    run.wait()
    assert lunglab_cli(*call).status == 0
    name = "trial-1/02_segmenters/metrics.csv"
    assert (tmp_path / "out" / name).read_bytes() == (tiny.out / name).read_bytes()


def test_a_newer_work_folder_is_refused(tmp_path, lunglab_cli):
    (tmp_path / "lunglab-study.json").write_text(json.dumps({"format": 3}))
    assert "format 3" in lunglab_cli("run", "tiny", "--work", tmp_path, "--out", tmp_path / "o").err
