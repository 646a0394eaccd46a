"""A key changes with all that could change a result, and with nothing else."""

import importlib
import sys

import nbformat
import pytest

from lunglab.store import key_of
from lunglab.store.source import code_digests
from lunglab.study.running.notebooks import Notebook

MODULE = '''
"""Masks."""
import math
from helpers_of_mine import grow

LEVEL = 0.5
COLOUR = "red"

def mask(x, side=2):
    """Cut."""
    return grow(x > LEVEL) * math.sqrt(side)  # why

def chart():
    return COLOUR
'''
HELPERS = "def grow(x):\n    return x + 1\n\ndef other():\n    return 0\n"
EDITS = [
    ("0.5", "0.6", True),
    ("side=2", "side=3", True),
    ("x >", "x >=", True),
    ("sqrt", "exp", True),
    ("x + 1", "x + 2", True),
    ("Cut.", "Cut at a level.", False),
    ("# why", "\n    # another comment", False),
    ('"red"', '"blue"', False),
    ("return 0", "return 5", False),
]


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def edit(old="", new=""):
        for name, text in {"masks_of_mine": MODULE, "helpers_of_mine": HELPERS}.items():
            (tmp_path / f"{name}.py").write_text(text.replace(old, new))
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()

    return edit


@pytest.mark.parametrize(("old", "new", "counts"), EDITS)
@pytest.mark.parametrize(
    "key",
    [
        lambda: code_digests(["masks_of_mine.mask"]),
        lambda: key_of(importlib.import_module("masks_of_mine").mask),
    ],
    ids=["source", "memory"],
)
def test_only_the_code_that_is_reached_counts(key, old, new, counts, write):
    write()
    before = key()
    write(old, new)
    assert (key() != before) == counts


@pytest.mark.parametrize("site", ["site-packages", "target"])
@pytest.mark.parametrize("is_mine", [True, False])
def test_an_installed_package_counts_if_it_came_from_a_folder(is_mine, site, tmp_path, monkeypatch):
    (about := tmp_path / site / "installed-1.dist-info").mkdir(parents=True)
    origin = tmp_path.as_uri() if is_mine else "https://example.org/installed.git"
    (about / "direct_url.json").write_text(f'{{"url": "{origin}"}}')
    (about / "RECORD").write_text("installed.py,,")
    monkeypatch.syspath_prepend(about.parent)
    (file := about.with_name("installed.py")).write_text("LEVEL = 1")
    before = code_digests(["installed.LEVEL"])
    file.write_text("LEVEL = 2")
    assert (code_digests(["installed.LEVEL"]) != before) == is_mine


def test_a_cells_function_counts_with_the_values_that_it_reads():
    def key(level, unread):
        cell = {"__name__": "__main__", "level": level, "unread": unread}
        exec("def helper(x): return x > level\ndef mask(x): return [helper(v) for v in x]", cell)
        return key_of(cell["mask"])

    assert key([0.5], 1) == key([0.5], 2) != key([0.6], 1)


def test_our_functions_reach_the_modules_that_they_call():
    reached = code_digests(["lunglab.xray.paper.segmenters.train_segmenter"])
    assert {"lunglab.training.loop", "lunglab.training.muon"} <= set(reached)
    assert not any(name.startswith(("lunglab.ct", "lunglab.report")) for name in reached)


CELLS = """
from lunglab.report import charts
level = 0.5  # the cut
scores = step.run(score, level)
%time twice = 2 * scores
figure = charts.lines(scores, "epoch", "iou")
page.chart("curve", figure, "The curve.")
page.table("scores", scores.round(2), "The scores.")
page.say(f"The mean is {scores.mean()}.")
step.keep(twice=twice)
"""


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("0.5", "0.6", True),
        ("2 * scores", "3 * scores", True),
        ("round(2)", "round(1)", True),
        ("scores.mean()", "scores.max()", True),
        ("the cut", "the threshold", False),
        ("The curve.", "Learning.", False),
        ("The mean is", "On average,", False),
        ('"epoch"', '"step"', False),
        ("Prose", "Other prose", False),
    ],
)
def test_a_notebook_counts_by_what_it_computes(old, new, counts, tmp_path):
    def read(old, new):
        cells = [nbformat.v4.new_code_cell(line) for line in CELLS.replace(old, new).splitlines()]
        cells.append(nbformat.v4.new_markdown_cell("Prose".replace(old, new)))
        nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "own.ipynb")
        return Notebook(tmp_path / "own.ipynb")

    before, after = read("", ""), read(old, new)
    assert (before.computing_code != after.computing_code) == counts
    assert before.look != after.look
