"""Pages in a real browser, opened from a file with the network off."""

import shutil
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True}
_A4 = {"width": 700, "height": 1000}  # within the margins
_LINKS = """() => [...document.querySelectorAll("a[href]")].map((link) => link.href)"""
_CUT_OFF = """() => [...document.querySelectorAll("html, .ll-scroll, math[display=block]")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1)
    .map((box) => box.textContent.trim().slice(0, 60))"""


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """`visit(path, phone=False, paper=False)` gives a Playwright page, or it as it is printed.

    The test fails on a dead link, on a page, table or formula that is cut off at the side, and on
    any console error or failed request until it ends.
    """
    faults, contexts = [], []

    def open_page(path, phone=False, paper=False):
        contexts.append(chromium.new_context(offline=True, **(PHONE if phone else DESKTOP)))
        page = contexts[-1].new_page()
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(Path(path).resolve().as_uri())
        assert not [link for link in set(page.evaluate(_LINKS)) if _is_dead(link)]
        assert not page.evaluate(_CUT_OFF)
        if paper:
            page.set_viewport_size(_A4)
            page.emulate_media(media="print")
            assert not page.evaluate(_CUT_OFF)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def _is_dead(link):
    address = urlsplit(link)
    if address.scheme != "file":
        return False
    target, anchor = Path(url2pathname(address.path)), url2pathname(address.fragment)
    return not target.exists() or (anchor and f'id="{anchor}"'.encode() not in target.read_bytes())
