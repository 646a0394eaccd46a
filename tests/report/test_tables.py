import pandas as pd

from lunglab.metrics import Interval
from lunglab.report import tables

TABLE = pd.DataFrame(
    {
        "name": ["=1+1", "<b>a_b & 5%"],
        "value": [-0.25, float("nan")],
        "range": [Interval(1, 0, 2), None],
    }
)


def test_csv_keeps_text_as_text_and_intervals_as_numbers():
    assert tables.to_csv(TABLE).splitlines() == [
        "name,value,range,low,high",
        "'=1+1,-0.25,1,0,2",
        "<b>a_b & 5%,,,,",
    ]
    two = tables.to_csv(TABLE.assign(other=TABLE.range))
    assert two.startswith("name,value,range,range_low,range_high,other,other_low,other_high\n")


def test_csv_keeps_small_numbers_and_the_order_of_scores():
    table = pd.DataFrame({"score": [0.99999991, 0.99999992, None], "p": [4e-8, 0.12345678, 0]})
    assert tables.to_csv(table) == "score,p\n0.99999991,4e-08\n0.99999992,0.123457\n,0.0\n"


def test_html_and_latex_escape_text():
    assert "&lt;b&gt;a_b &amp; 5%" in tables.to_html(TABLE, "")
    assert r"\ensuremath{>}a\_b \& 5\% &  &  \\" in tables.to_latex(TABLE, "")
    assert r"{}[1] \ensuremath{\geq}" in tables.to_latex(pd.DataFrame({"a": ["[1] ≥"]}), "")


def test_pages_get_plain_names_and_files_keep_identifiers():
    table = pd.DataFrame({"method": ["aoae"], "id": ["aoae"], "iou_accepted": [0.5]})
    assert tables.to_csv(table) == "method,id,iou_accepted\naoae,aoae,0.5\n"
    assert ">Average of all networks</td><td>aoae</td>" in tables.to_html(table, "")
    assert r"Method & Case & IoU, accepted films \\" in tables.to_latex(table, "")


def test_row_labels_and_small_numbers_are_shown():
    table = pd.DataFrame({"p": [0.00004, 0.0002]}, index=["left", "right"])
    assert "<td>left</td><td>4e-05</td>" in tables.to_html(table, "")
    assert "<td>right</td><td>0.0002</td>" in tables.to_html(table, "")
    assert tables.text(Interval(-7e-5, -2.3e-4, 0)) == "-0.00007 (-0.00023 to 0.00000)"
    described = pd.DataFrame({"site": ["a", "a"], "x": [1, 3]}).groupby("site").agg(["min", "max"])
    assert tables.to_csv(described) == "site,x_min,x_max\na,1,3\n"
