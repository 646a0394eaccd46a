"""The viewer, tables and sliders, used in a browser as a reader would."""

import re

import numpy as np
import pandas as pd
import pytest

from lunglab.report import chapter, charts, html
from lunglab.report.pictures import Gallery, Stack, heated, outlined

HOSTILE = "</script><img src=x onerror=alert(1)>'\"&"
FILM = np.random.default_rng(0).integers(0, 255, (40, 80), np.uint8)


def box(left):
    mask = np.zeros(FILM.shape, bool)
    mask[10:30, left : left + 20] = True
    return mask


@pytest.fixture(scope="module")
def page_file(tmp_path_factory):
    folder, shown = tmp_path_factory.mktemp("page"), []
    page = chapter.Page(folder, interactive=False)
    page.add = shown.append
    places = ([(100, 200, 40 + n), (1, 0, 0), (0, 1, 0)] for n in range(5))
    stack = Stack([outlined(FILM, box(n), place=at) for n, at in enumerate(places)], 2, first=40)
    tiles = [(outlined(FILM, box(0), box(8)), HOSTILE), (stack, "scan"), (heated(FILM, FILM), "")]
    page.gallery("tiles", tiles, HOSTILE)
    scores = pd.DataFrame({"id": [f"film {n}" for n in range(40)], "aoae": np.linspace(1, 0, 40)})
    scores["selector"] = np.roll(scores.aoae, 8)
    page.cases(
        "films",
        scores.assign(**{f"a_wide_column_{letter}": 0.5 for letter in "abc"}),
        lambda row: outlined(FILM, None, box(0), outlines={"aoae": box(4), "selector": box(9)}),
        "Films",
        most=8,
    )
    page.slider(
        "step", range(50), lambda n: [f"At {n}", Gallery([(outlined(FILM, box(n)), "")])], 7, most=3
    )
    page.chart("line", charts.lines({HOSTILE: scores}, "aoae", "selector"), "A line")
    (folder / "page.html").write_text(html.page(HOSTILE, "".join(shown)), encoding="utf-8")
    return folder / "page.html"


@pytest.fixture(params=[False, True], ids=["desktop", "phone"])
def page(request, visit, page_file):
    return visit(page_file, phone=request.param)


def visible_outlines(page):
    paths = page.locator("dialog path:visible").all()
    return [path.get_attribute("data-layer") for path in paths]


def test_a_tile_opens_zooms_and_switches_its_outlines(page):
    page.locator(".ll-tile").first.click()
    assert page.inner_text(".ll-title") == HOSTILE
    picture, mask = page.locator("dialog img"), page.locator("dialog path[data-layer=Mask]")
    whole, outline = picture.bounding_box(), mask.bounding_box()
    assert (outline["y"] - whole["y"]) / whole["height"] == pytest.approx(0.25, abs=0.03)
    assert outline["width"] / whole["width"] == pytest.approx(0.25, abs=0.02)
    page.get_by_label("Reference", exact=True).uncheck()
    assert visible_outlines(page) == ["Mask"]
    page.keyboard.press("f")
    assert mask.evaluate("path => getComputedStyle(path).fillOpacity") == "0.3"
    page.get_by_label("Zoom in").click()
    page.wait_for_function(
        f"document.querySelector('dialog img').getBoundingClientRect().width > {whole['width']} + 9"
    )
    page.keyboard.press("Escape")
    assert not picture.is_visible()


def test_keys_step_through_cases_and_slices_and_a_click_gives_the_point(page):
    page.locator(".ll-tile").first.press("Enter")
    page.keyboard.press("ArrowRight")
    assert page.inner_text(".ll-label") == "Slice 42"
    page.keyboard.press("ArrowUp")
    place = page.locator("dialog img").bounding_box()
    page.mouse.click(place["x"] + place["width"] * 10.5 / 80, place["y"] + place["height"] * 0.51)
    assert page.inner_text(".ll-point") == "110,220,43"


def test_a_methods_worst_film_is_two_clicks_away(page):
    page.locator("th", has_text="Selector ensemble").click()
    page.wait_for_function("document.querySelector('tbody td').textContent == 'film 7'")
    page.locator("tbody td").first.click()
    assert page.inner_text(".ll-title") == "film 7 · Selector ensemble: 0.000"
    assert visible_outlines(page) == ["Reference", "Selector ensemble"]


def test_a_long_table_can_be_searched(page):
    page.fill(".ll-search", "FILM 39")
    assert page.locator("tbody tr:visible td:first-child").all_inner_texts() == ["film 39"]


def test_a_slider_needs_no_python(page):
    slider = page.locator(".ll-slider")
    assert slider.locator(".finding:visible").inner_text() == "At 7"
    assert "<" not in slider.inner_text()
    slider.locator("input").press("End")
    assert slider.locator(".finding:visible").inner_text() == "At 49"
    page.wait_for_function("document.querySelector('[data-value=\"49\"] img').naturalWidth == 80")


def test_an_outline_has_one_colour_in_all_tiles_of_a_gallery():
    masks = [{"lungs": box(0), "heart": box(9)}, {"heart": box(9)}]
    text = Gallery([(outlined(FILM, outlines=one), "") for one in masks]).html()
    assert re.findall(r'<path d="M[^"]*" stroke="(.*?)"', text)[1:] == [html.COLOURS[2]] * 2


def test_without_patients_only_the_chart_is_left(page_file, visit, tmp_path):
    text = html.without_patients(page_file.read_text(encoding="utf-8"))
    assert html.body_of(text).count("data:image") == 1
    (tmp_path / "page.html").write_text(text, encoding="utf-8")
    page = visit(tmp_path / "page.html")
    page.locator("tbody td").first.click()
    page.click(".ll-chart")
    assert page.inner_text(".ll-title").startswith("A line")
