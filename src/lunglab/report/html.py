"""Pages that need no network, and the parts they are made of. All text is escaped."""

import base64
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from lunglab import __version__
from lunglab.report import names

TEMPLATES = Path(__file__).parent / "templates"
PICTURES = "pictures"  # the name of any subfolder whose files show patients
# The reference's colour, then those of other outlines. The first three are told apart by
# people with any common colour blindness.
COLOURS = ("#56b4e9", "#ffa600", "#ff6ec7", "#3ddc97", "#f0e442", "#ff5a3c", "#b79cff", "#ffffff")

_ENVIRONMENT = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True)
_ENVIRONMENT.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_ENVIRONMENT.globals.update(
    marked=("held", "failed", "inconclusive", "accepted", "review", "refused", "error", "clear"),
    definition=names.definition,
    leading_number=re.compile(r"[-+]?\d[\d.e-]*(?=%$| \()").match,
)

template = _ENVIRONMENT.get_template


class _Parts:
    """The macros of parts.html. Compiling them takes longer than a film does, so it waits."""

    def __getattr__(self, name: str) -> Any:
        return getattr(template("parts.html").module, name)


parts = _Parts()


class Link(NamedTuple):
    text: str
    address: str
    current: bool = False
    number: str = ""  # by which prose refers to a chapter


def page(
    title: str, body: str, synthetic: bool = False, notes: Sequence[str] = (), **frame: Any
) -> str:
    """A whole page around a body that is already HTML, with a contents bar and a glossary.

    Args:
        synthetic: say at the top that the data are phantoms.
        notes: sentences to show above the body.
        frame: `made_by` names the model behind the results. In a report, `study` is its title,
            `chapters` has its pages' `Link`s under their headings, and `trials` has this page's
            address in each trial, of which this is `trial` and the last is `last_trial`.
    """
    body, sections = _with_anchors(body)
    words = re.sub(r"base64,[^\"']*", "", body).replace("&#39;", "'") + "Trial" * ("trial" in frame)
    found = {"sections": sections, "glossary": names.glossary(words), "assets": assets()}
    frame = {"chapters": {"": [Link(title, "#", True)]}} | found | frame
    return template("page.html").render(
        frame, title=title, body=Markup(body), synthetic=synthetic, notes=notes, version=__version__
    )


def body_of(page: str) -> str:
    return page.partition("<main>")[2].rpartition("</main>")[0]


@cache
def assets() -> Markup:
    """The styles and scripts of the viewer, tables and sliders. Loading them twice is harmless."""
    return Markup(template("assets.html").render(colours=COLOURS))


def data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def script_data(name: str, value: Any) -> Markup:
    """JSON for a page's script to read from the element with this id."""
    text = jinja2.utils.htmlsafe_json_dumps(value, separators=(",", ":"))
    return Markup('<script type="application/json" id="{}">{}</script>').format(name, text)


def patient(markup: str) -> Markup:
    """Mark HTML as showing a patient, so that `--no-images` takes it out.

    The mark ends at the first `</figure>`, so figures within it become plain blocks.
    """
    # As a plain string, or Markup would escape what is put in.
    inner = re.sub(r"<(/?)figure\b(?: class=\"patient\")?", r"<\1div", str(markup), flags=re.I)
    inner = inner.replace("<figcaption>", '<p class="ll-caption">').replace("</figcaption>", "</p>")
    return Markup(f'<figure class="patient">{inner}</figure>')


def with_fewer_cases(body: str, kept: int) -> str:
    """Only so many rows of each per-case table keep their pictures."""
    ranked = r'<i data-rank="(\d+)"[^>]*></i>| data-rank="(\d+)" tabindex="0"'
    return re.sub(ranked, lambda found: found[0] * (int(found[1] or found[2]) < kept), body)


def without_patients(body: str) -> str:
    return re.sub(r'<figure class="patient">.*?</figure>', "", body, flags=re.DOTALL)


def _with_anchors(body: str) -> tuple[str, list[Link]]:
    """The body with an id on each section's heading, which is the same in every trial."""
    sections: list[Link] = []
    seen = Counter(["glossary"])

    def anchored(heading: re.Match) -> str:
        text = Markup(heading[1]).striptags()
        name = re.sub(r"\W+", "-", text.lower()).strip("-") or "section"
        seen[name] += 1
        name += f"-{seen[name]}" * (seen[name] > 1)
        sections.append(Link(text, f"#{name}"))
        return f'<h2 id="{name}">{heading[1]}</h2>'

    return re.sub(r"<h2\b[^>]*>(.*?)</h2>", anchored, body, flags=re.DOTALL), sections
