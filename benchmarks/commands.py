"""`lunglab segment`, `grade` and `evaluate`, against the cost of reading their files."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.timing import Row, against, fresh, python, repeated, seconds
from lunglab.datasets.catalogue import Catalogue
from lunglab.datasets.checks import inspect
from lunglab.datasets.manifest import read_manifest
from lunglab.runtime import cores

# The two filter their rows differently, which changes how long decoding takes.
_WRITERS = {"OpenCV": cv2.imwrite, "Pillow": lambda path, film: Image.fromarray(film).save(path)}


def large_files(data: Path, scratch: Path) -> Iterator[Row]:
    films = Catalogue(data).find("montgomery")
    for writer, write in _WRITERS.items():
        originals = [scratch / f"{writer}{index}.png" for index in range(5)]
        for index, path in enumerate(originals):
            write(path, _enlarged(films.picture(index)))
        files = repeated(originals, 200, scratch / writer)
        what = f"`lunglab segment`, 200 PNGs of 3000 x 2500 that {writer} wrote"
        yield _against_decoding(what, fresh(scratch, "segment", scratch / writer), files)

    ours = sorted(fresh(scratch, "segment", files[0])[0] for _ in range(3))[1]
    theirs = seconds(lambda: python("-c", "import torchxrayvision"), 1)
    yield (
        "`lunglab segment`, one such film, cold start",
        f"{ours:.2f} s",
        f"importing torchxrayvision: {theirs:.1f} s",
        f"{theirs / ours:.1f}x faster",
    )


def many_files(data: Path, scratch: Path) -> Iterator[Row]:
    films = list(Catalogue(data).find("montgomery").cases.image)
    repeated(films, 1000, scratch / "few")
    files = repeated(films, 10_000, scratch / "many")
    few, small = fresh(scratch, "segment", scratch / "few")
    command = "-m", "lunglab", "segment", scratch / "many", "--out", scratch / "out"
    many, large = python(*command)
    yield (
        "`lunglab segment`, 10,000 films of 512 pixels",
        f"{many:.0f} s, {large:.0f} MB",
        f"itself on 1,000: {few:.1f} s, {small:.0f} MB",
        f"{many / few:.1f}x the time, {large / small:.2f}x the memory",
    )
    yield _against_decoding("The same again, with nothing to do", python(*command), files)
    page = scratch / "out/report.html"
    yield "Opening its page", f"{_opening(page):.1f} s, {page.stat().st_size / 1e6:.0f} MB", "", ""


def scoring(data: Path, scratch: Path) -> Iterator[Row]:
    manifest = data / "cxr/wingspan/manifest.csv"
    plain, _ = fresh(scratch, "segment", manifest)
    for command in "segment --crops --labels", "segment --tb", "grade", "evaluate":
        ours = fresh(scratch, *command.split(), manifest)
        yield against(
            f"`lunglab {command}` on Wingspan's 174 films", ours, "plain `segment`", plain
        )


def long_manifest(data: Path, scratch: Path) -> Iterator[Row]:
    manifest, columns = data / "cxr/wingspan/manifest.csv", ["image", "mask", "heart"]
    once = pd.read_csv(manifest)
    tenfold = pd.concat([once.assign(patient=once.patient + str(n), id=None) for n in range(10)])
    for column in columns:
        files = [manifest.parent / name for name in once[column]]
        tenfold[column] = repeated(files, len(tenfold), scratch / column)
    tenfold.to_csv(listed := scratch / "manifest.csv", index=False)

    ours, usual = (fresh(scratch, "evaluate", table) for table in (listed, manifest))
    yield against("`lunglab evaluate` on ten times that manifest", ours, "itself on 174", usual[0])
    ours = seconds(lambda: inspect(read_manifest(listed), "hearts"), 1)
    theirs = seconds(lambda: [cv2.imread(file, 0).shape for file in tenfold[columns].stack()], 1)
    peer = f"decoding its files on one thread: {theirs:.1f} s"
    yield "A study's data checks on it", f"{ours:.1f} s", peer, f"{ours / theirs:.2f}x the time"


def _enlarged(film: np.ndarray) -> np.ndarray:
    """With the grain that makes a real film slow to decode."""
    large = cv2.resize(film, (2500, 3000), interpolation=cv2.INTER_CUBIC)
    return cv2.add(large, np.random.default_rng(0).integers(3, size=large.shape, dtype="u1"))


def _against_decoding(what: str, ours: tuple[float, float], files: list[Path]) -> Row:
    with ThreadPoolExecutor(cores()) as pool:
        theirs = seconds(lambda: list(pool.map(lambda file: cv2.imread(file, 0).shape, files)), 1)
    return against(what, ours, "decoding them with OpenCV", theirs)


def _opening(path: Path) -> float:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        return seconds(lambda: (page.goto(path.as_uri()), page.wait_for_selector("#desk .film")))
