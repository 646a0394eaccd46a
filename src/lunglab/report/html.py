"""Pages that need no network, and the parts they are made of. All text is escaped."""

import base64
import re
from collections import Counter
from collections.abc import Mapping, Sequence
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
_PATIENT = re.compile(r'<figure class="patient">.*?</figure>', re.DOTALL)
_SECTION = re.compile(r"<h2\b[^>]*>(.*?)</h2>", re.DOTALL)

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


def page(
    title: str,
    body: str,
    links: Sequence[tuple[str, str]] = (),
    synthetic: bool = False,
    *,
    notes: Sequence[str] = (),
    made_by: str = "",
    study: str = "",
    chapters: Mapping[str, Sequence[Link]] | None = None,
    trial: str = "",
    trials: Sequence[Link] = (),
) -> str:
    """A whole page around a body that is already HTML, with a contents bar and a glossary.

    Args:
        synthetic: say at the top that the data are phantoms.
        notes: sentences to show above the body.
        made_by: the model behind the page's results.
        study, chapters: the report that the page belongs to, and its pages under their headings.
            The body's sections are listed below the current one.
        trial, trials: which trial this is, in words, and the same page in each trial.
    """
    body, sections = with_anchors(body)
    chapters = chapters or {"": [Link(*link) for link in links] or [Link(title, "#", True)]}
    return template("page.html").render(
        title=title,
        body=Markup(body),
        synthetic=synthetic,
        notes=notes,
        made_by=made_by,
        study=study,
        chapters=chapters,
        sections=sections,
        trial=trial,
        trials=trials,
        glossary=names.glossary(re.sub(r"base64,[^\"']*", "", body).replace("&#39;", "'") + trial),
        assets=assets(),
        version=__version__,
    )


def body_of(page: str) -> str:
    return page.partition("<main>")[2].rpartition("</main>")[0]


def with_anchors(body: str) -> tuple[str, list[Link]]:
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

    return _SECTION.sub(anchored, body), sections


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
    return _PATIENT.sub("", body)


def without_links(body: str) -> str:
    """For a page that travels alone."""
    return re.sub(r'<ul class="links">.*?</ul>', "", body, flags=re.DOTALL)
