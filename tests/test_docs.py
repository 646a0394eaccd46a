"""The how-to pages, followed as they are written, on the smallest networks."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

import lunglab

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture
def follow(lunglab_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(page, replacements):
        text = (DOCS / page).read_text(encoding="utf-8")
        for old, new in replacements.items():
            text = text.replace(old, new)
        for language, name, code in re.findall(
            r'```(\w+)(?: title="(.*?)")?\n(.*?)```', text, re.S
        ):
            if name or language == "python":
                Path(name or "snippet.py").write_text(code)
            if language == "python" and not name:
                runpy.run_path("snippet.py")
            for line in code.splitlines() if language == "sh" else []:
                done = lunglab_cli(*shlex.split(line)[1:])
                assert done.status == 0, f"{line}\n{done.err}"

    return run


def test_from_a_folder_of_films_to_a_model(follow, tiny, tmp_path):
    for source, name in ("phantom_train", "clinic"), ("phantom_test", "other_site"):
        shutil.copytree(next(tiny.work.glob(f"phantoms/*/{source}")), tmp_path / name)
    (tmp_path / "small.toml").write_text('extends = "tiny"\ndata.phantoms = 0')
    follow("own-data.md", {'"cpu"': '"small.toml"'})
    assert set(pd.read_csv("reports/clinic/results.csv").dataset) == {"clinic", "other_site"}
    assert len(pd.read_csv("masks/results.csv")) == 6
    assert str(tmp_path) not in Path("reports/clinic/study.toml").read_text()
    with pytest.raises(ValueError, match="gives the extent visible, not 'whole'"):
        lunglab.segment("clinic/images/train_001.png", "whole", model="runs/clinic")


def test_the_lab_bench(follow, tiny, tmp_path, lunglab_cli):
    shutil.copytree(tiny.work, tmp_path / "runs/tiny")
    shutil.copytree(tiny.out, tmp_path / "reports/tiny")
    shutil.copy(DOCS / "disagreement.ipynb", tmp_path)
    follow("lab-bench.md", {"demo": "tiny", "notebooks = [": 'chapters = ["04"]\nnotebooks = ['})

    iou = pd.read_csv("reports/mine/results.csv").query(
        "metric == 'iou' and dataset == 'phantom_test'"
    )
    iou = iou.set_index("method").value
    assert {"fpn", "dilated"} <= set(iou.index)
    assert "unet1" not in iou
    assert iou.other_tool == pytest.approx(iou.unet3, abs=0.05)
    assert "disagreement.html" in Path("reports/mine/index.html").read_text()
    assert Path("reports/mine/trial-1/disagreement/tables/most_disputed.tex").exists()

    coverage = pd.read_csv("reports/tiny-sweep/sweep.csv").query(
        "method == 'selector' and metric == 'coverage'"
    )
    assert list(coverage["selector.threshold"]) == [0.3, 0.85]
    assert coverage.value.is_monotonic_decreasing
    differences = pd.read_csv("reports/comparison/differences.csv").set_index("method").difference
    assert differences.loc[["unet2"]].dropna().eq(0).all()
    assert "segmenters.leave_out" in Path("reports/comparison/index.html").read_text()

    # The same names on other files are other cases.
    identities = Path("reports/mine/cases.csv")
    pd.read_csv(identities).assign(digest="other").to_csv(identities, index=False)
    done = lunglab_cli("compare", "reports/tiny", "reports/mine", "--out", "reports/none")
    assert "share no scored cases" in done.err
