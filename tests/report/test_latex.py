import re
import shutil
import subprocess

import pandas as pd
import pytest

from lunglab.metrics import Interval
from lunglab.report import latex, tables


def test_text_stays_text():
    assert latex.escaped("-1 (-2 to 4e-05)") == "$-$1 ($-$2 to 4e-05)"
    assert (
        latex.escaped(r"\input{x} 5% a_b|--")
        == r"{\textbackslash}input\{x\} 5\% a\_b\textbar{}-{}-"
    )
    assert latex.escaped("[é] ≥ ę Ж") == r"{}[\'e] \ensuremath{\geq} e (U+0416)"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_any_table_compiles_and_a_wide_one_fits_the_page(tmp_path):
    letters = "".join(map(chr, [*range(0x530), *range(0x2000, 0x2300), 0x80BA, 0x1F600]))
    words = pd.DataFrame({"id": re.findall(".{1,2}", letters, re.DOTALL)})
    wide = pd.DataFrame({"claim": ["Selecting beats averaging " * 3], "dataset": "montgomery"})
    wide = wide.assign(**{m: [Interval(-0.1, -0.2, 0.3)] for m in ("iou_accepted", "auc", "dice")})
    parts = [wide, pd.DataFrame(), wide[:0], words, pd.DataFrame({"n": range(3000)})]
    body = "".join(tables.to_latex(part, "$ & # «caption»") for part in parts)
    source = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + "\n" + body
    (tmp_path / "a.tex").write_text(source + r"\end{document}", encoding="ascii")
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-600:]
    assert not re.search("Overfull|too large", done.stdout)


def test_a_dotted_key_may_break_and_a_number_may_not():
    assert latex.escaped("films.side 0.125") == r"films.\allowbreak{}side 0.125"
