"""The manual: its how-to pages followed as they are written, its links, and its reference."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pydicom.data import get_testdata_file

import lunglab
from lunglab.cli import _parser
from lunglab.datasets.phantoms import write_sample_scan

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r'```(\w+)(?: title="(.*?)")?\n(.*?)```', re.S)


def commands(code):
    lines = (shlex.split(line, comments=True) for line in code.splitlines())
    return [words[1:] for words in lines if words[:1] == ["lunglab"]]


@pytest.fixture
def follow(lunglab_cli, tmp_path, monkeypatch):
    """Run a page's code from the heading `start` up to the heading `end`."""
    monkeypatch.chdir(tmp_path)

    def run(page, replacements=(), start="# ", end=None):
        text = (DOCS / page).read_text(encoding="utf-8")
        text = text[text.index(start) : end and text.index(end)]
        for old, new in dict(replacements).items():
            text = text.replace(old, new)
        for language, name, code in BLOCK.findall(text):
            if name or language == "python":
                Path(name or "snippet.py").write_text(code)
            if language == "python" and not name:
                runpy.run_path("snippet.py")
            for arguments in commands(code) if language == "sh" else []:
                done = lunglab_cli(*arguments)
                assert done.status == 0, f"{arguments}\n{done.err}"

    return run


@pytest.fixture
def finished_tiny(tiny, tmp_path):
    shutil.copytree(tiny.work, tmp_path / "runs/tiny")
    shutil.copytree(tiny.out, tmp_path / "reports/tiny")


def test_the_reference_is_current():
    for name, text in runpy.run_path(str(ROOT / "scripts/build_reference.py"))["pages"]().items():
        assert (DOCS / name).read_text(encoding="utf-8") == text, "run scripts/build_reference.py"
    api = (DOCS / "api.md").read_text(encoding="utf-8")
    assert [name for name in lunglab.__all__ if f"### `lunglab.{name}`" not in api] == []


def test_every_command_parses():
    for page in PAGES:
        for language, _, code in BLOCK.findall(page.read_text(encoding="utf-8")):
            for arguments in commands(code) if language in ("sh", "text") else []:
                assert _parser().parse_args(arguments).command


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    dead = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)(.*?)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                dead.append(f"{page.name}: {link}")
    assert dead == []


def test_getting_started(follow, finished_tiny):
    follow("getting-started.md", {"demo": "tiny"})
    assert list(pd.read_csv("masks/results.csv").status) == ["accepted"]
    assert pd.read_csv("lesions/results.csv").diameter_mm[0] == pytest.approx(17, abs=2)


def test_settings(follow):
    follow("settings.md", {"demo": "tiny"})
    assert Path("strict.toml").exists()
    assert not Path("runs").exists()


def test_films(follow, tmp_path):
    (tmp_path / "films").mkdir()
    (tmp_path / "fixed").mkdir()
    shutil.copy(get_testdata_file("RG1_J2KI.dcm", download=False), "films/a.dcm")
    follow("films.md", end="## Review")
    [row] = pd.read_csv("out/results.csv").itertuples()
    assert 0 < row.tb_score < 1
    assert Path("out", row.crop).exists()

    Path("decisions.csv").write_text("file,decision\na.dcm,accept")
    for name in "other_tool.csv", "references.csv":
        Path(name).write_text(f"image,mask,patient\nfilms/a.dcm,out/{row.mask},1")
    follow("films.md", start="## Review")
    assert list(pd.read_csv("out/manifest.csv")["mask"]) == [row.mask]
    assert pd.read_csv("grades/results.csv").predicted_iou[0] > 0.9
    assert list(pd.read_csv("scores/results.csv").iou) == [1]


def test_scans(follow):
    write_sample_scan(Path("scans/a.nii.gz"))
    follow("scans.md")
    found = pd.read_csv("lesions/results.csv").diameter_mm[0]
    for folder in "one", "listed":
        assert pd.read_csv(f"{folder}/results.csv").diameter_mm[0] == pytest.approx(found, abs=1)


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


def test_the_lab_bench(follow, finished_tiny, tmp_path, lunglab_cli):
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


def test_the_readme_gives_the_reference_reports_results():
    claims = pd.read_csv(ROOT / "reports/reference/13_summary/tables/claims.csv")
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    quoted = re.findall(r"\| (-?[\d.]+) \| (held|failed|inconclusive) \|", readme)
    assert quoted == [(f"{row.estimate:.3f}", row.verdict) for row in claims.itertuples()]
    assert f"in {claims.trials.max()} trials" in readme
    coverage = pd.read_csv(ROOT / "reports/reference/results.csv").query(
        "experiment == 'segmentation' and dataset == 'montgomery'"
        " and method == 'selector' and metric == 'coverage'"
    )["value"]
    shares = f"{coverage.mean():.0%} of them, and from {coverage.min():.0%} to {coverage.max():.0%}"
    assert shares in " ".join(readme.split())
