import shutil
from types import SimpleNamespace

import nbformat
import pytest

from lunglab.cli import main

SCORES = """
import numpy as np, pandas as pd
import my_method
from lunglab.study.step import open_step

step = open_step("scores", trial)
value = step.run(my_method.score, step.seed) + float(open("offset.txt").read())
row = {"experiment": "own", "dataset": "d", "method": "m", "metric": "x", "value": value, "n": 1}
step.record("own", pd.DataFrame({"id": ["a"], "value": value}), pd.DataFrame([row]))
step.page.gallery("film", [(np.zeros((8, 8, 3), np.uint8), "a film")], "A patient.")
step.keep(value=value, files={"own.bin": str(value).encode()})
step.finish()
"""
# Its name is the end of one of ours.
ENSEMBLE = """
from lunglab.study.step import open_step

step = open_step("ensemble", trial)
step.page.say(f"Twice is {2 * step.load('scores', 'value')}.")
step.finish()
"""
METHOD = """
SCALE = 10

def score(seed):
    with open("calls.log", "a") as log:
        log.write("x")
    return SCALE * seed
"""


def _write_chapter(path, *cells, tags=("parameters",)):
    first = nbformat.v4.new_code_cell("trial = 1", metadata={"tags": list(tags)})
    cells = [first, *map(nbformat.v4.new_code_cell, cells)]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), path)


@pytest.fixture(scope="session")
def write_chapter():
    return _write_chapter


@pytest.fixture(scope="session")
def _finished_own(tmp_path_factory):
    home = tmp_path_factory.mktemp("own")
    _write_chapter(home / "scores.ipynb", SCORES)
    _write_chapter(home / "ensemble.ipynb", ENSEMBLE)
    (home / "my_method.py").write_text(METHOD)
    (home / "offset.txt").write_text("0")
    (home / "own.toml").write_text(
        'extends = "tiny"\nchapters = ["01"]\nnotebooks = ["scores.ipynb", "ensemble.ipynb"]'
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.syspath_prepend(home)
        assert main(["run", "own.toml", "--work", "{work}"]) == 0
    return home


@pytest.fixture
def own(_finished_own, tmp_path, monkeypatch, lunglab_cli):
    """A finished study of a user's two chapters, which trains nothing, in the current folder."""
    home = shutil.copytree(_finished_own, tmp_path / "home")
    monkeypatch.chdir(home)
    monkeypatch.syspath_prepend(home)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    shutil.rmtree(home / "__pycache__", ignore_errors=True)

    def edit(name, old, new):
        text = (home / name).read_text()
        assert old in text
        (home / name).write_text(text.replace(old, new))

    def run(*options):
        done = lunglab_cli("run", "own.toml", "--work", "{work}", *options)
        lines = done.err.splitlines()
        done.started = [line.partition("] ")[2] for line in lines if line.startswith("[")]
        return done

    return SimpleNamespace(
        out=home / "reports/own",
        work=home / "{work}",
        run=run,
        edit=edit,
        calls=lambda: len((home / "calls.log").read_text()),
        says=lambda text: text in (home / "reports/own/trial-1/ensemble.html").read_text(),
    )
