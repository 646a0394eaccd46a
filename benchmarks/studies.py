"""Start-up, data preparation, and a run with nothing to do."""

import json
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import lunglab
from benchmarks.timing import Row, python, seconds
from lunglab.datasets.catalogue import Catalogue
from lunglab.datasets.dataset import Dataset
from lunglab.report import charts, figures
from lunglab.xray.films import padded_films


def start_up(_: Path, __: Path) -> Iterator[Row]:
    ours = seconds(lambda: python("-m", "lunglab", "--help"), 5)
    theirs = seconds(lambda: python("-c", "pass"), 5)
    yield (
        "`lunglab --help`",
        f"{ours:.2f} s",
        f"starting Python: {theirs:.2f} s",
        f"{ours / theirs:.1f}x the time",
    )


def preparation(data: Path, _: Path) -> Iterator[Row]:
    once = Catalogue(data).find("shenzhen")
    tenfold = Dataset(once.name, pd.concat([once.cases] * 10, ignore_index=True))
    small, large = (
        seconds(lambda: padded_films(once, 256)),
        seconds(lambda: padded_films(tenfold, 256), 1),
    )
    peer = f"itself on Shenzhen: {small:.1f} s"
    yield "Preparing ten times Shenzhen", f"{large:.1f} s", peer, f"{large / small:.1f}x the time"


def demo(_: Path, scratch: Path) -> Iterator[Row]:
    command = ["-m", "lunglab", "run", "--out", scratch / "out", "--work", scratch / "work"]
    (first, memory), (second, _) = python(*command), python(*command)
    peer = f"its first run: {first:.0f} s, {memory:.0f} MB"
    yield "`lunglab run demo` again", f"{second:.1f} s", peer, f"{first / second:.0f}x faster"


def finished(data: Path, scratch: Path) -> Iterator[Row]:
    """What is left of a trial once nothing needs training. It needs a finished runs/cpu."""
    if not Path("runs/cpu/store").exists():
        return
    (scratch / "store").symlink_to(Path("runs/cpu/store").absolute())
    places = ["--data", data, "--work", scratch, "--out", scratch / "out"]
    ours, _ = python("-m", "lunglab", "run", "cpu", *places)
    records = [json.loads(file.read_text()) for file in scratch.glob("out/trial-1/*/step.json")]
    computing = sum(record["computing_seconds"] for record in records)
    peer = f"its training and scoring: {computing / 60:.0f} min"
    yield (
        "A `cpu` trial's kernels, figures and HTML",
        f"{ours:.0f} s",
        peer,
        f"{ours / computing:.1%}",
    )

    opening = f"import lunglab; lunglab.open_study({str(scratch)!r}).cases('segmentation')"
    ours, theirs = (seconds(lambda c=code: python("-c", c)) for code in (opening, "import pandas"))
    peer = f"importing pandas: {theirs:.2f} s"
    yield (
        "`open_study` and one table, cold",
        f"{ours:.2f} s",
        peer,
        f"{ours / theirs:.1f}x the time",
    )

    table = lunglab.open_study(scratch).cases("segmentation").head(20).reset_index()
    curves = dict.fromkeys("abc", table)
    ours = seconds(lambda: figures.to_html(charts.lines(curves, "index", "iou", mark=5), ""), 9)
    yield "Redrawing the threshold's chart", f"{ours:.2f} s", "", ""
