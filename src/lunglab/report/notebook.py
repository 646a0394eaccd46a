"""An executed notebook as the body of a page that works offline.

Any picture that does not come through `Page` may show a patient, and is marked as one.
"""

import json
import mimetypes
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from xml.etree.ElementTree import tostring

from markupsafe import Markup, escape

from lunglab.report.html import assets, data_address, parts, patient

FINISHED = {"lunglab": "finished"}  # the metadata of an output that needs no second look
_WIDGET = "application/vnd.jupyter.widget-view+json"
_WIDGETS = "application/vnd.jupyter.widget-state+json"
_IMAGES = ("image/svg+xml", "image/png", "image/jpeg", "image/gif", "image/webp")
_MEDIA = ("img", "svg", "canvas", "video", "object", "embed", "iframe", "picture", "script")
_EMBEDDED = re.compile(r"data:[\w/+.-]*[;,]|url\(", re.I)


def to_html(path: Path, folders: Sequence[Path] = ()) -> str:
    """The notebook's prose and outputs, with its code folded away.

    Linked pictures are sought beside the notebook's source, and then in `folders`. Warnings,
    which name paths, are left out.
    """
    notebook = json.loads(path.read_bytes())
    metadata = notebook["metadata"]
    source = Path(metadata.get("papermill", {}).get("input_path") or path)
    widgets = metadata.get("widgets", {}).get(_WIDGETS, {}).get("state", {})
    renderer = _Renderer([source.parent, *folders], widgets)
    return "\n".join(map(renderer.cell, notebook["cells"]))


def standalone(markup: str, folders: Sequence[Path] = ()) -> str:
    """Anyone's HTML with its files embedded, nothing to fetch, and its pictures marked."""
    from bs4 import BeautifulSoup

    soup = BeautifulSoup(markup, "html.parser")
    for tag in soup.select("link, base, meta"):
        tag.decompose()
    for tag in soup.select("html, head, body, main"):
        tag.unwrap()
    for tag in soup.select("[src]:not([src^='data:'])"):
        address = str(tag["src"])
        if embedded := _embedded(address, folders):
            tag["src"] = embedded
        else:
            name = address if _is_remote(address) else Path(address).name
            tag.replace_with(soup.new_tag("em", string=f"[Not available offline: {name}]"))
    for tag in soup.select("a[href]:not([href^='data:'])"):
        if not _is_remote(address := str(tag["href"])):
            del tag["href"]
            if chapter := re.match(r"([^/#]+)\.ipynb", unquote(address)):
                tag["data-chapter"] = chapter[1]
    for tag in soup.select("table"):
        tag.wrap(soup.new_tag("div", attrs={"class": "ll-scroll"}))
    for tag in soup.select("img:not([alt]), img[alt='']"):
        tag["alt"] = "A figure from the notebook"
    if soup.find("script"):  # it may draw anywhere in its output
        return patient(str(soup))
    for tag in soup.select("p:has(img)"):
        tag.name = "div"  # a paragraph cannot hold a figure
    for tag in soup.find_all(_is_pictorial):
        if not tag.find_parent(_is_pictorial):
            tag.replace_with(BeautifulSoup(patient(str(tag)), "html.parser"))
    return str(soup)


def markdown(source: str) -> str:
    """Jupyter's Markdown, with formulas as MathML, which browsers draw without a script."""
    from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

    class Renderer(IPythonRenderer):
        def inline_math(self, body: str) -> str:
            return _formula(body, "inline")

        def block_math(self, body: str) -> str:
            return _formula(body, "block")

        def latex_environment(self, name: str, body: str) -> str:
            return _formula(rf"\begin{{{name}}}{body}\end{{{name}}}", "block")

        def image(self, text: str, url: str, title: str | None = None) -> str:
            return str(Markup('<img alt="{}" src="{}">').format(Markup(text).striptags(), url))

    renderer = Renderer(escape=False, exclude_anchor_links=True)
    return MarkdownWithMath(renderer=renderer).render(source)


@dataclass(frozen=True)
class _Renderer:
    folders: Sequence[Path]
    widgets: dict[str, Any]

    def cell(self, cell: dict[str, Any]) -> str:
        source, tags = "".join(cell["source"]), cell["metadata"].get("tags", [])
        if cell["cell_type"] == "raw" or {"injected-parameters", "remove-cell"} & set(tags):
            return ""
        if cell["cell_type"] == "markdown":
            for name, bundle in cell.get("attachments", {}).items():
                kind = next(iter(bundle))
                for written in name, name.replace(" ", "%20"):
                    source = source.replace(f"attachment:{written}", _address(kind, bundle[kind]))
            return standalone(markdown(source), self.folders)
        # Code may hold a picture too, as a long run of base64.
        code = f"<pre>{escape(re.sub(r'[A-Za-z0-9+/]{200,}', '...', source))}</pre>"
        outputs = "\n".join(map(self.output, cell["outputs"]))
        return f'<details class="code"><summary>Code</summary>{code}</details>{outputs}'

    def output(self, output: dict[str, Any]) -> str:
        if output["output_type"] == "stream":
            return _preformatted(output["text"]) if output["name"] == "stdout" else ""
        data, metadata = output.get("data", {}), output.get("metadata", {})
        if _WIDGET in data and "image/png" not in data:  # an interactive plot brings its still
            note = "This is a still of a widget, whose controls work only in Jupyter."
            return self.widget(data[_WIDGET]["model_id"]) + str(parts.caption(note))
        if "text/html" in data:
            html = "".join(data["text/html"]).replace(assets(), "")
            return html if FINISHED.items() <= metadata.items() else standalone(html, self.folders)
        if kind := next((kind for kind in _IMAGES if kind in data), None):
            width = metadata.get(kind, {}).get("width", "")
            image = Markup('<img class="ll-chart" width="{}" src="{}">')
            return standalone(image.format(width, _address(kind, data[kind])))
        for kind in "text/markdown", "text/latex":
            if kind in data:
                return standalone(markdown("".join(data[kind])), self.folders)
        return _preformatted(data["text/plain"]) if "text/plain" in data else ""

    def widget(self, model: str) -> str:
        """What a widget and its children last held."""
        saved = self.widgets.get(model.removeprefix("IPY_MODEL_"), {})
        state, kind = saved.get("state", {}), saved.get("model_name", "")
        shown = [*map(self.output, state.get("outputs", []))]
        shown += map(self.widget, state.get("children", []))
        if kind.startswith("HTML"):
            shown.append(standalone(state.get("value", ""), self.folders))
        elif kind == "ImageModel":
            data = {"image/png": saved["buffers"][0]["data"]} if saved.get("buffers") else {}
            shown.append(self.output({"output_type": "display_data", "data": data}))
        elif "value" in state and kind != "PasswordModel":
            shown.append(parts.caption(f"{state.get('description', '')} {state['value']}"))
        return "".join(shown)


def _formula(latex: str, display: str) -> str:
    from latex2mathml.converter import convert_to_element

    # The converter aligns columns only in `align*`.
    aligned = re.sub(r"(\\(?:begin|end))\{(?:aligned|align|eqnarray\*?)\}", r"\1{align*}", latex)
    try:
        element = convert_to_element(aligned, display=display)
    except Exception:  # it has no common class for the faults in a formula
        return f"<code>{escape(latex)}</code>"
    for part in element.iter():  # browsers space these otherwise than TeX does
        if part.tag == "mo" and part.text in ("|", "/", "&#x0007C;", "&#x0002F;"):
            part.attrib.update(lspace="0", rspace="0")
        elif part.tag == "mover" and part[-1].text in ("&#x000AF;", "&#x02015;"):
            part.remove(part[-1])  # a bar is lost in many fonts, so it is drawn as a border
            part.tag = "mrow"
            part.set("style", "border-top: 1px solid; padding-top: 0.1em")
        elif part.tag == "mi" and re.fullmatch("[a-z]{2,}", part.text or ""):
            part.set("style", "padding: 0 0.17em")
    return re.sub(r"&amp;(#x\w+;)", r"&\1", tostring(element, encoding="unicode"))


def _preformatted(text: str | list[str]) -> str:
    uncoloured = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", "".join(text))
    return f"<pre>{escape(uncoloured)}</pre>"


def _address(kind: str, content: str | list[str]) -> str:
    """A picture from a notebook's file, where all but SVG are in base64 already."""
    text = "".join(content)
    if kind == "image/svg+xml" and "<" in text:
        return data_address(kind, text.encode())
    return f"data:{kind};base64,{''.join(text.split())}"


def _embedded(address: str, folders: Sequence[Path]) -> str | None:
    kind = mimetypes.guess_type(address)[0] or ""
    if _is_remote(address) or not kind.startswith(("image/", "video/")):
        return None
    files = (folder / unquote(address) for folder in folders)
    return next((data_address(kind, file.read_bytes()) for file in files if file.is_file()), None)


def _is_remote(address: str) -> bool:
    return urlsplit(address).scheme in ("http", "https", "mailto") or address.startswith("//")


def _is_pictorial(tag: Any) -> bool:
    if tag.name in _MEDIA or "patient" in tag.get("class", []) or tag.has_attr("background"):
        return True
    own = [*map(str, tag.attrs.values()), tag.string or "" if tag.name == "style" else ""]
    return bool(_EMBEDDED.search(" ".join(own)))
