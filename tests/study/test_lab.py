import json
import shutil
import subprocess
import sys
import urllib.error
import urllib.request

import pytest

from lunglab.study.running.lab import copy_notebooks


def test_an_edited_copy_is_never_overwritten(tmp_path):
    assert copy_notebooks(tmp_path) == []
    (tmp_path / "03_selector.ipynb").write_text("my edits")
    (tmp_path / "01_data.ipynb").unlink()
    assert copy_notebooks(tmp_path) == ["03_selector.ipynb"]
    assert (tmp_path / "03_selector.ipynb").read_text() == "my edits"
    assert len(list(tmp_path.glob("*.ipynb"))) == 14


@pytest.fixture
def lab(tiny, tmp_path, spawn, wait_for, free_port, monkeypatch):
    """What the running server says of itself."""
    for name in "JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTERLAB_WORKSPACES_DIR":
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    offline = ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    offline.append("--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate")
    options = ["--no-browser", "--port", free_port, "--expose-app-in-browser", *offline]
    spawn(
        "lunglab", "lab", tmp_path / "lab", "--work", tiny.work, *options, stderr=subprocess.DEVNULL
    )
    [file] = wait_for(
        lambda: [f for f in tmp_path.glob("jupyter/jpserver-*.json") if f.stat().st_size]
    )
    return json.loads(file.read_text())


def test_it_listens_on_loopback_with_a_token_and_this_interpreter(lab, free_port):
    assert (lab["hostname"], lab["port"]) == ("127.0.0.1", free_port)
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(f"{lab['url']}api/kernelspecs")
    specs = json.load(urllib.request.urlopen(f"{lab['url']}api/kernelspecs?token={lab['token']}"))
    assert specs["kernelspecs"]["python3"]["spec"]["argv"][0] == sys.executable


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.parametrize(
    ("notebook", "moves"),
    [
        ("04_ensemble", {1: "At 0.55: coverage", 0: "Every network on"}),
        ("07_level_set", {0: "step 0"}),
        ("your_images", {1: "IoU of 0.91 or more"}),
    ],
)
def test_the_sliders_work_in_a_browser(lab, notebook, moves):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 20_000})
        page.goto(f"{lab['url']}lab/tree/{notebook}.ipynb?token={lab['token']}")
        expect(page.get_by_text("Python 3 (lunglab) | Idle")).to_be_visible()
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        for number, text in moves.items():
            handle = page.locator(".noUi-handle").nth(number)
            expect(handle).to_be_visible()
            view = handle.locator("xpath=ancestor::div[contains(@class, 'widget-vbox')]").locator(
                ".widget-html"
            )
            before = view.inner_html()
            handle.press("ArrowRight")
            expect(view).not_to_have_js_property("innerHTML", before)
            expect(view).to_contain_text(text)
        assert not page.locator("[data-mime-type='application/vnd.jupyter.error']").count()
