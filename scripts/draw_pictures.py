"""Take the manual's pictures from a finished demo, so that they show phantoms only.

python scripts/draw_pictures.py reports/demo runs/demo
"""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from lunglab.datasets.phantoms import write_sample_scan

PICTURES = Path(__file__).resolve().parents[1] / "docs/pictures"


def save(page: Page, name: str) -> None:
    page.wait_for_timeout(500)  # for pictures that load as they come into view
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(PICTURES / name, optimize=True)


def draw(report: Path, work: Path, scratch: Path) -> None:
    films = next(work.glob("phantoms/*/phantom_test/images"))
    scan = write_sample_scan(scratch / "scan.nii.gz")
    for command, *inputs in ("segment", films, "--model", work), ("lesion", scan):
        call = [sys.executable, "-m", "lunglab", command, *inputs, "--out", scratch / command]
        subprocess.run(call, check=True)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 750}, offline=True)
        page.goto((report / "index.html").as_uri())
        save(page, "report.png")

        page.goto((report / "trial-1/02_segmenters.html").as_uri())
        page.locator("figure:has(.ll-tile)").last.evaluate("e => e.scrollIntoView({block: 'end'})")
        save(page, "chapter.png")

        page.goto((scratch / "segment/report.html").as_uri())
        page.locator("#desk").evaluate("e => scrollTo(0, e.offsetTop - 60)")
        save(page, "review.png")

        page.set_viewport_size({"width": 800, "height": 520})
        page.goto((scratch / "lesion/report.html").as_uri())
        page.locator(".ll-tile").first.click()
        save(page, "lesion.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        draw(*(Path(folder).resolve() for folder in [*sys.argv[1:], temporary]))
