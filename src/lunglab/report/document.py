"""A page that no notebook makes, such as a comparison, with its tables' and figures' files."""

import re
from html import unescape
from pathlib import Path
from urllib.parse import quote

from lunglab.files import OutputFolder
from lunglab.report import html
from lunglab.report.chapter import Page


class Document(Page):
    """It gathers what `Page` would display and write, until it is published."""

    def __init__(self, title: str, synthetic: bool) -> None:
        super().__init__(Path(), images=False)
        self.title, self.synthetic = title, synthetic
        self.files: dict[str, str | bytes] = {}
        self._body = [html.parts.heading(title, 1)]

    def publish(self, folder: OutputFolder) -> None:
        """Write `index.html` and the files, and then remove those of an earlier page."""
        body = re.sub(r'<a data-file="([^"]*)"', _with_address, "\n".join(self._body))
        page = html.page(self.title, body, self.synthetic)
        folder.write_all(self.files | {"index.html": page})
        for name in folder.ever_written() - {"index.html", *self.files}:
            folder.remove(name)

    def add(self, html: str) -> None:
        self._body.append(html)

    def _write(self, name: str, content: str | bytes) -> None:
        self.files[name] = content


def _with_address(link: re.Match) -> str:
    return f'<a href="{quote(unescape(link[1]))}"'
