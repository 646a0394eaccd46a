"""What a user's chapter shows in Jupyter reaches its page, and `--no-images` takes patients out."""

import base64

import matplotlib as mpl
import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from lunglab.files import OutputFolder
from lunglab.report import charts, figures, html, notebook, privacy
from lunglab.report.document import Document
from lunglab.report.pictures import cover

FILM = np.random.default_rng(0).integers(0, 255, (24, 24), np.uint8)
ENCODED = base64.b64encode(cover(FILM).jpeg).decode()
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"></svg>'


def shows(data):
    return new_code_cell("", outputs=[new_output("display_data", data)])


@pytest.fixture
def render(tmp_path):
    (tmp_path / "a film.jpg").write_bytes(cover(FILM).jpeg)

    def body(*cells):
        nbformat.write(new_notebook(cells=list(cells)), tmp_path / "chapter.ipynb")
        return notebook.to_html(tmp_path / "chapter.ipynb")

    return body


PICTURES = {
    "plot": shows({"image/jpeg": ENCODED}),
    "svg": shows({"image/svg+xml": SVG}),
    "linked": new_markdown_cell("See ![it](a%20film.jpg)"),
    "pasted": new_markdown_cell("![](attachment:x)", attachments={"x": {"image/jpeg": ENCODED}}),
    "in a table": shows({"text/html": '<table><tr><td><img src="a film.jpg"></td></tr></table>'}),
    "animated": shows(
        {"text/html": f'<img id="a"><script>a.src = "data:image/jpeg;base64,{ENCODED}"</script>'}
    ),
    "interactive plot": shows(
        {"application/vnd.jupyter.widget-view+json": {"model_id": "1"}, "image/png": ENCODED}
    ),
}


@pytest.mark.parametrize("kind", PICTURES)
def test_a_picture_is_embedded_and_can_be_taken_out(render, kind):
    body = render(PICTURES[kind])
    assert "data:image/" in body
    assert "data:image/" not in html.without_patients(body)


def test_all_of_it_shows_offline(render, visit, tmp_path):
    body = render(
        *PICTURES.values(),
        new_markdown_cell(r"$\frac{a}{b}$ ![](https://example.org/far.png) [up](missing.csv)"),
        shows({"text/latex": r"$\displaystyle \kappa = 0.4375$"}),
        new_markdown_cell("$$" + " + ".join("abcdefghijklmnop") + "$$"),
        shows({"text/html": pd.DataFrame({"p": [4e-5]}, ["left lung"])._repr_html_()}),
    )
    (tmp_path / "page.html").write_text(html.page("Chapter", body), encoding="utf-8")
    page = visit(tmp_path / "page.html", phone=True)
    assert page.evaluate("[...document.images].filter((one) => one.naturalWidth).length") == 7
    assert page.locator("math:visible").count() == 3
    assert all(word in page.inner_text("main") for word in ("0.4375", "left lung", "far.png"))


def test_a_cell_may_stay_in_the_lab(render):
    assert not render(new_markdown_cell("For me", metadata={"tags": ["remove-cell"]}))


def test_a_chart_that_holds_a_film_is_a_picture_and_a_confusion_matrix_is_none():
    page, film = Document("", synthetic=False), Figure()
    film.subplots().imshow(FILM)
    page.chart("film", film, "")
    page.chart("matrix", charts.confusion({"a": ([0, 1], [0.2, 0.9])}, ("no", "yes")), "")
    assert list(page.files) == ["figures/matrix.csv", "figures/matrix.pdf"]


def test_our_style_and_the_users_leave_each_other_alone():
    curves = {"aoae": pd.DataFrame({"epoch": [1, 2], "iou": [0.2, 0.9]})}
    expected = figures.to_html(charts.lines(curves, "epoch", "iou"), "")
    theirs = {"axes.formatter.use_mathtext": True, "font.size": 30, "savefig.transparent": True}
    with mpl.rc_context(theirs):
        before = mpl.rcParams.copy()
        assert figures.to_html(charts.lines(curves, "epoch", "iou"), "") == expected
        assert mpl.rcParams.copy() == before


def test_no_images_clears_the_folders_below_and_keeps_masks(tmp_path):
    kept = ["masks/pictures/a.png", "labels/crops/a.png", "figures/a.pdf"]
    names = [*kept, "pictures/a.jpg", "crops/a.png", "trial-1/mine/pictures/a.pdf"]
    page = f"Words {html.patient('<img>')}"
    for folder in tmp_path, tmp_path / "variant":
        OutputFolder(folder).write_all(dict.fromkeys(names, "x") | {"index.html": page})
    privacy.remove_pictures(OutputFolder(tmp_path))
    for folder in tmp_path, tmp_path / "variant":
        output = OutputFolder(folder)
        assert set(filter(output.owns, output.ever_written())) == {*kept, "index.html"}
        assert (folder / "index.html").read_text() == "Words "
