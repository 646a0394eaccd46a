"""What release 0.1.1 stored still opens.

The archive holds what its `lunglab run tiny` and `lunglab lab` wrote, and its example chapter.
To keep it small, the PDFs, the phantoms and the larger networks' weights were left out.
"""

import shutil
import tarfile
import tomllib
from pathlib import Path

import cv2
import pandas as pd
import pytest

import lunglab
from lunglab.datasets.catalogue import Catalogue
from lunglab.store import key_of
from lunglab.study.running.lab import copy_notebooks
from lunglab.study.settings.loading import Study
from lunglab.study.settings.schema import flatten
from lunglab.study.step import open_step


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def test_a_work_folder_gives_its_results_maps_and_models():
    study, reported = lunglab.open_study("runs/tiny"), pd.read_csv("reports/tiny/results.csv")
    assert list(study.results.method) == list(reported.method)
    assert list(study.results.value) == pytest.approx(list(reported.value), abs=1e-4, nan_ok=True)
    assert len(study.cases("segmentation").query("method == 'unet3'")) > 0
    assert study.maps("selector").shape == study.films.images.shape == (24, 32, 32)
    assert study.network("unet3").training is False
    assert (
        0
        <= study.model().segment(study.films.images[0].repeat(4, 0).repeat(4, 1)).predicted_iou
        <= 1
    )


def test_its_models_serve_the_tools(lunglab_cli):
    cv2.imwrite(
        "film.png", lunglab.open_study("runs/tiny").films.images[0].repeat(4, 0).repeat(4, 1)
    )
    assert lunglab_cli("segment", "film.png", "--model", "runs/tiny", "--out", "masks").status == 0
    assert 0 <= pd.read_csv("masks/results.csv").predicted_iou[0] <= 1


def test_a_study_file_keeps_every_value():
    written = flatten(tomllib.loads(Path("reports/tiny/study.toml").read_text()))
    read = flatten(Study.load("reports/tiny/study.toml").settings.shareable())
    assert written.items() <= read.items()


def test_the_lab_reads_it_and_refreshes_its_copies():
    step = open_step("04_ensemble", work="runs/tiny")
    assert len(step.load("03_selector", "probabilities")) == 24
    assert copy_notebooks(Path("lab")) == []
    assert not Path("lab/08_summary.ipynb").exists()


def test_its_report_can_be_compared(lunglab_cli):
    assert lunglab_cli("compare", "reports/tiny", "reports/tiny", "--out", "same").status == 0
    assert set(pd.read_csv("same/differences.csv").difference) == {0}


def test_real_cases_keep_the_digests_by_which_reports_are_paired(data):
    montgomery = Catalogue(data).find("montgomery")
    assert (montgomery.cases.id[0], key_of(montgomery.contents[0])) == (
        "MCUCXR_0001_0",
        "9264d2e14cc53fbb06807098",
    )


def test_run_replaces_it_only_when_told_all_and_runs_its_chapter(tiny, lunglab_cli, snapshot):
    before = snapshot(Path("reports/tiny"))
    assert "an earlier lunglab" in lunglab_cli("run", "tiny", "--dry-run").out
    assert lunglab_cli("run", "tiny", "--only", "02").status == 2
    assert snapshot(Path("reports/tiny")).items() >= before.items()

    for folder in "store", "steps":  # spares the training
        shutil.copytree(tiny.work / folder, f"runs/tiny/{folder}", dirs_exist_ok=True)
    done = lunglab_cli("run", "tiny", "--set", "notebooks=disagreement.ipynb")
    assert done.status == 0, done.err
    assert Path("reports/tiny/trial-1/disagreement/tables/most_disputed.csv").exists()
    assert not Path("reports/tiny/08_summary/tables").exists()
    assert lunglab.open_study("runs/tiny").results.value.size > 0
