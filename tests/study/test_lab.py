import json
import shutil
import socket
import subprocess
import sys
import urllib.error
import urllib.request

import nbformat
import pytest

from lunglab.study.running.chapters import NOTEBOOKS
from lunglab.study.running.lab import copy_notebooks


def test_an_edited_copy_is_never_overwritten(tmp_path):
    assert copy_notebooks(tmp_path) == []
    (tmp_path / "03_selector.ipynb").write_text("my edits")
    (tmp_path / "01_data.ipynb").unlink()
    assert copy_notebooks(tmp_path) == ["03_selector.ipynb"]
    assert (tmp_path / "03_selector.ipynb").read_text() == "my edits"
    assert len(list(tmp_path.glob("*.ipynb"))) == len(list(NOTEBOOKS.glob("*.ipynb")))


def test_a_copy_that_was_only_run_is_refreshed_by_a_newer_release(tmp_path, monkeypatch):
    release = shutil.copytree(NOTEBOOKS, tmp_path / "release")
    monkeypatch.setattr("lunglab.study.running.lab.NOTEBOOKS", release)
    copy_notebooks(tmp_path)
    notebook = nbformat.read(copy := tmp_path / "01_data.ipynb", 4)
    notebook.cells[1].update(execution_count=1, outputs=[nbformat.v4.new_output("stream")])
    nbformat.write(notebook, copy)
    notebook.cells[0].source = "# A newer title"
    nbformat.write(notebook, release / copy.name)
    assert copy_notebooks(tmp_path) == []
    assert "A newer title" in copy.read_text()


def test_papermill_alone_runs_a_notebook_with_a_setting(tiny, tmp_path):
    command = [sys.executable, "-m", "papermill", NOTEBOOKS / "04_ensemble.ipynb", "out.ipynb"]
    given = ["-p", "threshold", "0", "-p", "work", tiny.work]
    subprocess.run([*command, *given], cwd=tmp_path, check=True, capture_output=True)
    assert "the selector accepts 100% of the films" in (tmp_path / "out.ipynb").read_text()


@pytest.fixture
def lab(tiny, tmp_path, spawn, wait_for, free_port, monkeypatch):
    """What the running server says of itself."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")  # the environment is not activated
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
    wait_for(lambda: _is_listening(free_port))  # the file is written a moment earlier
    return json.loads(file.read_text())


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_it_listens_on_loopback_with_a_token_and_this_interpreter(lab, free_port):
    assert (lab["hostname"], lab["port"]) == ("127.0.0.1", free_port)
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(f"{lab['url']}api/kernelspecs")
    specs = json.load(urllib.request.urlopen(f"{lab['url']}api/kernelspecs?token={lab['token']}"))
    assert specs["kernelspecs"]["python3"]["spec"]["argv"][0] == sys.executable


def test_a_newcomer_gets_a_result_and_a_notebook_finds_programs_and_files(
    lab, chromium, tmp_path, write_chapter
):
    from playwright.sync_api import expect

    def run(address, text):
        page.goto(f"{lab['url']}{address}?token={lab['token']}")
        expect(page.get_by_text("Python 3 (lunglab) | Idle")).to_be_visible(timeout=120_000)
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        expect(page.locator(".jp-OutputArea", has_text=text)).to_be_visible(timeout=120_000)

    page = chromium.new_page(viewport={"width": 1200, "height": 5000})
    run("", "has a Dice score of 0.")
    page.locator(".jp-OutputArea img").first.click()
    expect(page.locator("dialog[open]")).to_be_visible()

    (tmp_path / "mine.txt").write_text("found")
    write_chapter(
        tmp_path / "lab/own.ipynb", "v = !lunglab --version\nopen('mine.txt').read() + v[0]"
    )
    run("lab/workspaces/own/tree/own.ipynb", "foundlunglab 0.")
    page.close()
