"""A report's pages as a reader goes through them, bound from made-up chapters of ten trials."""

import base64
import shutil

import numpy as np
import pandas as pd
import pytest

from lunglab.files import OutputFolder
from lunglab.report import charts, html
from lunglab.report.document import Document
from lunglab.report.pictures import outlined
from lunglab.study.results import pages
from lunglab.study.running.chapters import CHAPTERS, SUMMARY
from lunglab.study.running.plan import Task
from lunglab.study.settings.loading import Study

HOSTILE = "</title><img src=x onerror=alert(1)>"
STUDY = Study.load("paper").changed({"title": HOSTILE})
SCORES = pd.DataFrame({"id": list("abcdefghijklmnopqrstuvwxyz"), "iou": np.linspace(0, 1, 26)})


class Chapter(Document):
    @property
    def body(self):
        return "".join(self._body)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    page = Chapter("A chapter", synthetic=False)
    page.chart("line", charts.lines({"aoae": SCORES}, "id", "iou"), "A line")
    for name in "First", "Second", "Third":
        page.section(name)
        page.table(f"{name} 5% #1", SCORES, "Scores")
    tasks = [Task(SUMMARY, 0), *(Task(CHAPTERS[1], n) for n in range(1, 11)), Task(CHAPTERS[6], 1)]
    files = {
        f"{task.folder}/{name}": content if isinstance(content, bytes) else content.encode()
        for task in tasks
        for name, content in page.files.items()
    }
    bound = pages.bind(STUDY, dict.fromkeys(tasks, page.body), files, [])
    files |= {"results.csv": "", "study.toml": ""}
    OutputFolder(out := tmp_path_factory.mktemp("report")).write_all(files | bound)
    return out


@pytest.mark.parametrize("phone", [False, True])
def test_a_page_says_its_trial_and_leads_to_the_same_place_in_the_others(report, visit, phone):
    page = visit(report / "trial-2/02_segmenters.html", phone)
    assert page.inner_text(".study") == HOSTILE
    assert page.inner_text(".trials strong") == "Trial 2 of 10"
    assert "The summary judges all 10 trials together" in page.inner_text(".content > .aside")
    if phone:
        page.click(".menu")
    page.get_by_role("link", name="Second", exact=True).click()
    page.get_by_label("Trial 7").click()
    page.wait_for_url("**/trial-7/02_segmenters.html#second", timeout=9000)
    assert page.locator(".ll-files a").all_inner_texts()[:4] == ["PDF", "Numbers", "CSV", "LaTeX"]


def test_a_warning_of_the_summary_heads_the_chapters_that_it_concerns():
    warning = html.template("opening.html").render(
        study=STUDY, trials=1, caveats={"06": "VGG16 <only> guesses."}
    )
    bodies = {Task(SUMMARY, 0): warning, **{Task(chapter, 1): "" for chapter in CHAPTERS[4:6]}}
    bound = pages.bind(STUDY, bodies, {}, [])
    warned = [name for name, text in bound.items() if "VGG16 &lt;only&gt; guesses." in text]
    assert warned == ["index.html", "trial-1/06_vgg_xgboost.html", "report.html"]


def test_the_one_file_travels_alone_with_its_tables(report, visit, tmp_path):
    page = visit(shutil.copy(report / "report.html", tmp_path))
    assert page.locator(".chapter").count() == 3
    assert set(page.locator(".ll-files a").all_inner_texts()) == {"CSV", "LaTeX"}
    embedded = page.locator("a[download]").first.get_attribute("href").partition(",")[2]
    assert base64.b64decode(embedded) == (report / "13_summary/tables/First 5% #1.csv").read_bytes()


def test_a_page_that_is_too_large_keeps_the_pictures_of_its_worst_cases():
    page, noise = Chapter("", False), np.random.default_rng(0).integers(0, 255, (640, 640), "u1")
    page.images = True
    page.cases("films", SCORES, lambda row: outlined(noise, side=640), "")
    assert len(page.body) > 5e6
    text = pages.bind(STUDY, {Task(SUMMARY, 0): page.body}, {}, [])["index.html"]
    assert len(text) < 5e6
    assert '<tr data-rank="0" tabindex="0"><td><u>a</u>' in html.body_of(text)
