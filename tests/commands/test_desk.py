"""The pages of the film commands, used in a browser."""

import os
import shutil

import cv2
import numpy as np
import pytest

from lunglab.commands.evaluate import evaluate_files
from lunglab.commands.grade import grade_files
from lunglab.commands.segment import segment_files
from lunglab.report.batch import FilmBrowser, films_page

on_both = pytest.mark.parametrize("phone", [False, True], ids=["desktop", "phone"])


def names(page):
    return page.locator("#desk .film strong").all_inner_texts()


@on_both
@pytest.mark.skipif(os.name != "posix", reason="Windows forbids these names")
def test_decisions_go_from_the_keys_to_a_manifest(visit, phone, films, read_csv, tmp_path):
    odd, out = '=1,"<img src=x onerror=alert(1)>#%.png', tmp_path / "out"
    shutil.copy(films / "a.png", films / odd)
    (films / "broken.png").write_text("not a picture")
    segment_files([films], out)
    page = visit(out / "report.html", phone=phone)
    assert names(page) == ["broken.png", odd, "a.png", "ward/a.png"]

    page.locator("#desk .opens .thumbnail").first.click()
    page.keyboard.press("a")
    page.keyboard.press("r")
    assert "ward/a.png" in page.locator("dialog").inner_text()
    page.keyboard.press("Escape")
    page.wait_for_function("document.activeElement.film?.file === 'ward/a.png'")
    page.keyboard.press("a")
    page.reload()
    page.select_option("[name=decision]", "reject")
    assert names(page) == ["a.png"]
    with page.expect_download() as download:
        page.click("#desk-save")
    download.value.save_as(saved := tmp_path / "decisions.csv")

    segment_files([films], out, decisions=saved)
    images = [line["image"] for line in read_csv(out / "manifest.csv")]
    assert images == [f"../films é/{odd}", "../films é/ward/a.png"]
    page = visit(out / "report.html", phone=phone)
    assert page.inner_text("#desk-decided") == "You accepted 2 and rejected 1"


@on_both
def test_every_one_of_ten_thousand_films_can_be_reached(visit, phone, films, tmp_path):
    [row, _] = segment_files([films], tmp_path)
    rows = [
        row
        | {"file": f"f{n}.png", "version": f"v{n}", "predicted_iou": 1 - n / 1e4}
        | ({"status": "review", "reason": f"low; kind {n % 3}"} if n > 1000 else {})
        for n in range(10_000)
    ]
    (path := tmp_path / "many.html").write_text(films_page("segment", rows, [], [], tmp_path))
    page = visit(path, phone=phone)
    assert names(page)[:2] == ["f9999.png", "f9998.png"]
    page.fill("#desk-page", "167")
    page.keyboard.press("Enter")
    assert names(page)[-1] == "f0.png"
    page.locator("#desk .thumbnail").last.click()
    page.wait_for_function("document.querySelector('dialog img').naturalWidth > 0")
    page.keyboard.press("Escape")

    page.fill("[name=search]", "F123")
    page.select_option("[name=reason]", "kind 0")
    page.select_option("[name=sort]", "file")
    assert names(page) == ["f1230.png", "f1233.png", "f1236.png", "f1239.png"]
    page.fill("[name=high]", "0.8765")
    assert names(page) == ["f1236.png", "f1239.png"]
    page.once("dialog", lambda question: question.accept())
    page.click("#desk-accept-all")
    assert page.inner_text("#desk-decided") == "You accepted 2 and rejected 0"
    page.select_option("[name=status]", "accepted")
    assert page.inner_text("#desk-count") == "0 of 10000 films"


@on_both
def test_grades_and_scores_name_the_worst_mask_first(visit, phone, films, true_mask, tmp_path):
    cv2.imwrite(films / "good.png", true_mask)
    cv2.imwrite(films / "poor.png", np.roll(true_mask, 60, 0))
    (manifest := films / "list.csv").write_text("image,mask\na.png,good.png\nward/a.png,poor.png\n")
    grade_files(manifest, tmp_path / "grades", images=False)
    page = visit(tmp_path / "grades/report.html", phone=phone)
    first = page.locator("#desk .film").first
    assert all(name in first.inner_text() for name in ("ward/a.png", "poor.png"))
    page.click("#desk th:has-text('Mask') button")
    assert "good.png" in first.inner_text()

    evaluate_files(manifest, tmp_path / "scores")
    page = visit(tmp_path / "scores/report.html", phone=phone)
    assert names(page) == ["ward/a.png", "a.png"]
    assert page.inner_text("#desk-key").split() == ["Reference", "Mask"]
    page.locator("#desk .thumbnail").first.click()
    assert "Reference" in page.locator("dialog").inner_text()


def test_the_desk_works_in_a_notebook(visit, films, tmp_path):
    shown = FilmBrowser(segment_files([films], tmp_path), tmp_path)._repr_html_()
    (path := tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{shown}")
    assert names(visit(path).frame_locator("iframe")) == ["a.png", "ward/a.png"]
