"""A table as LaTeX that pdflatex compiles with no package but booktabs."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np

_LINE, _TIGHT_LINE = 72, 82  # characters in an article's line, in small type and in the smallest
_PAGE = 36  # lines of a table on a page
_PROSE = 60  # the most characters that a column asks for, in a table that is too wide
# Spaces that cannot stretch set the wrapped cells flush left, without the array package.
_TIGHT = r"\scriptsize\tabcolsep=2pt\spaceskip=0.35em\hbadness=10000"
# LaTeX's default fonts have these characters, except for those that they lack.
_PRINTABLE = re.compile("[ -~\xa0-\u017f\u0391-\u03c9\u2013\u2014\u2018\u2019\u2212“”…←→•€≈≠≤≥]")
_MINUS = re.compile(r"(?<![^ (])-(?=\d)")
_JOINT = re.compile(r"(?<=\w{4}\.)(?=[a-z]{4})")  # where a setting's dotted key may break
_LACKING = "«»ÐÞðþĄąĐđĘęĦħĮįŉŊŋŲų"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], caption: str) -> str:
    """A wide table wraps its cells, and a long one goes on in further tables, a page each."""
    columns = list(zip(header, *rows, strict=True))
    size, layout, height = r"\small", "l" * len(columns), _PAGE
    if sum(max(map(len, column)) + 2 for column in columns) > _LINE:
        size, layout, height = _TIGHT, _wrapping(columns), _PAGE // 2
    head, *body = (" & ".join(map(escaped, row)) + r" \\" for row in [header, *rows])
    pages = [
        [
            rf"\begin{{table}}\centering{size}",
            *([] if start else [rf"\caption{{{escaped(caption)}}}"]),
            rf"\begin{{tabular}}{{{layout or 'l'}}}",
            *(r"\toprule", head, r"\midrule", *body[start : start + height]),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
        for start in range(0, len(body) or 1, height)
    ]
    return "% Needs \\usepackage{booktabs}\n" + "\n\\clearpage\n".join(map("\n".join, pages)) + "\n"


def escaped(text: str) -> str:
    """Text that stays text. A character that the fonts lack loses its accent, or is numbered."""
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    text = "".join(map(_character, text)).replace("--", "-{}-")
    text = _MINUS.sub("$-$", text)  # a line may break after a hyphen, and so lose the sign
    text = _JOINT.sub(r"\\allowbreak{}", text)
    # After a row's end, LaTeX would read these as its options.
    return "{}" + text if text.startswith(("[", "*")) else text


@cache
def _character(character: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    if character == "|":
        return r"\textbar{}"
    if character in _LACKING or not _PRINTABLE.match(character):
        bare = unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode()
        character = bare if bare.isalnum() else f"(U+{ord(character):04X})"
    return unicode_to_latex(character, unknown_char_policy="replace", unknown_char_warning=False)


def _wrapping(columns: Sequence[Sequence[str]]) -> str:
    """Each column gets room for its longest word, and a share of the rest by its longest cell."""
    words = [max(map(len, _JOINT.sub(" ", " ".join(one)).split()), default=0) for one in columns]
    cells = [max(map(len, column[1:]), default=0) for column in columns]
    least = np.minimum(words, _PROSE) + 2
    wanted = np.maximum(np.minimum(cells, _PROSE) + 3 - least, 1)
    widths = least + wanted * max(0, _TIGHT_LINE - least.sum()) / wanted.sum()
    shares = np.floor(1000 * widths / widths.sum()) / 1000
    return "".join(rf"p{{\dimexpr{share}\linewidth-2\tabcolsep}}" for share in shares)
