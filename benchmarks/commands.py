"""`lunglab segment`, `grade` and `evaluate`, against the cost of reading their files."""

import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.timing import Row, python, repeated, seconds
from lunglab.datasets.catalogue import Catalogue
from lunglab.runtime import cores

# The two filter their rows differently, which changes how long decoding takes.
_WRITERS = {"OpenCV": cv2.imwrite, "Pillow": lambda path, film: Image.fromarray(film).save(path)}


def large_files(data: Path, scratch: Path) -> Iterator[Row]:
    films = Catalogue(data).find("montgomery")
    for writer, write in _WRITERS.items():
        originals = [scratch / f"{writer}{index}.png" for index in range(20)]
        for index, path in enumerate(originals):
            write(path, _enlarged(films.picture(index)))
        files = repeated(originals, 200, scratch / writer)
        ours, memory = _fresh(scratch, "segment", scratch / writer)
        what = f"`lunglab segment`, 200 PNGs of 3000 x 2500 that {writer} wrote"
        yield _against_decoding(what, ours, memory, files)

    ours = sorted(_fresh(scratch, "segment", files[0])[0] for _ in range(3))[1]
    theirs = seconds(lambda: python("-c", "import torchxrayvision"))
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
    few, small = _fresh(scratch, "segment", scratch / "few")
    command = "-m", "lunglab", "segment", scratch / "many", "--out", scratch / "out"
    many, large = python(*command)
    yield (
        "`lunglab segment`, 10,000 films of 512 pixels",
        f"{many:.0f} s, {large:.0f} MB",
        f"itself on 1,000: {few:.1f} s, {small:.0f} MB",
        f"{many / few:.1f}x the time, {large / small:.2f}x the memory",
    )
    yield _against_decoding("The same again, with nothing to do", *python(*command), files)
    page = scratch / "out/report.html"
    yield "Opening its page", f"{_opening(page):.1f} s, {page.stat().st_size / 1e6:.0f} MB", "", ""


def scoring(data: Path, scratch: Path) -> Iterator[Row]:
    manifest = data / "cxr/wingspan/manifest.csv"
    plain, _ = _fresh(scratch, "segment", manifest)
    for command in "segment --crops --labels", "segment --tb", "grade", "evaluate":
        ours, _ = _fresh(scratch, *command.split(), manifest)
        yield (
            f"`lunglab {command}` on Wingspan's manifest",
            f"{ours:.1f} s",
            f"plain `segment`: {plain:.1f} s",
            f"{ours / plain:.1f}x the time",
        )


def _enlarged(film: np.ndarray) -> np.ndarray:
    """With the grain that makes a real film slow to decode."""
    large = cv2.resize(film, (2500, 3000), interpolation=cv2.INTER_CUBIC)
    return cv2.add(large, np.random.default_rng(0).integers(3, size=large.shape, dtype="u1"))


def _fresh(scratch: Path, *arguments: object) -> tuple[float, float]:
    return python("-m", "lunglab", *arguments, "--out", tempfile.mkdtemp(dir=scratch))


def _against_decoding(what: str, ours: float, memory: float, files: list[Path]) -> Row:
    with ThreadPoolExecutor(cores()) as pool:
        theirs = seconds(lambda: list(pool.map(lambda file: cv2.imread(file, 0).shape, files)), 1)
    return (
        what,
        f"{ours:.1f} s, {memory:.0f} MB",
        f"decoding them with OpenCV: {theirs:.1f} s",
        f"{ours / theirs:.2f}x the time",
    )


def _opening(path: Path) -> float:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        return seconds(lambda: (page.goto(path.as_uri()), page.wait_for_selector("#desk .film")))
