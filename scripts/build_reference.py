"""Write docs/api.md from the docstrings, and docs/commands.md from the commands' help.

python scripts/build_reference.py
"""

import argparse
import inspect
import pkgutil
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from textwrap import dedent

from lunglab.cli import _parser

DOCS = Path(__file__).resolve().parents[1] / "docs"
API = {
    "Chest films": [
        "lunglab:segment",
        "lunglab.xray.inference.lungs:Lungs",
        "lunglab:grade",
        "lunglab:detect_tb",
        "lunglab.xray.inference.tuberculosis:Tuberculosis",
        "lunglab.commands.segment:segment_files",
    ],
    "CT scans": [
        "lunglab:find_lesions",
        "lunglab:outline_lesion",
        "lunglab.ct.inference.outline:Outline",
    ],
    "Finished studies": ["lunglab:open_study", "lunglab.study.results.finished:FinishedStudy"],
    "Chapters": [
        "lunglab.study.step:open_step",
        "lunglab.study.step:Step",
        "lunglab.report.chapter:Page",
        "lunglab.report.pictures:outlined",
    ],
}
_INTERNAL = {"add", "fingerprint", "measured", "save_chart"}  # public to lunglab's own code
_API_OPENING = """# Python API

This page is made from the docstrings, which `help()` also shows. A function is imported from the
module in its heading. The classes are what the functions return, so you need not import them."""
_COMMANDS_OPENING = """# Commands

This page is made from the commands' own help, which `lunglab COMMAND --help` also shows.

A command's exit status is 0 if all went well, 1 if a file or a step failed, and 2 for a wrong call.
For `lesion`, a single scan with no usable point is a wrong call."""
_SECTION = re.compile(
    r"^(Args|Attributes|Returns|Raises|Example):\n((?:    .*\n|\n(?=    ))+)", re.M
)


def pages() -> dict[str, str]:
    """The text of each page, by its file name."""
    return {
        name: "\n\n".join(blocks) + "\n"
        for name, blocks in {"api.md": _api(), "commands.md": _commands()}.items()
    }


def _api() -> Iterator[str]:
    yield _API_OPENING
    for topic, names in API.items():
        yield f"## {topic}"
        for name in names:
            value, (module, _, own) = pkgutil.resolve_name(name), name.partition(":")
            if inspect.isclass(value):
                yield from (f"### `{own}`", _markdown(value), *_members(value))
            else:
                yield from (f"### `{module}.{own}`", f"`{_call(value)}`", _markdown(value))


def _members(owner: type) -> Iterator[str]:
    """A list item for each public property and method."""
    for name, member in vars(owner).items():
        is_property = isinstance(member, property | cached_property)
        if name[0] != "_" and name not in _INTERNAL and (is_property or inspect.isfunction(member)):
            text = f"- `{name if is_property else _call(member)}`: {_markdown(member)}"
            yield re.sub(r"\n(?=.)", "\n  ", text)


def _call(function: object) -> str:
    """Its name and parameters, without the types, which the docstring gives in words."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self"
    ]
    return f"{function.__name__}{inspect.Signature(parameters)}"


def _markdown(value: object) -> str:
    if not (docstring := inspect.getdoc(value)):
        raise ValueError(f"{value} has no docstring.")
    text = _SECTION.sub(_section, docstring + "\n")
    return re.sub(r"^>>> .*\n(?:.+\n)*", r"```pycon\n\g<0>```\n", text, flags=re.M).strip()


def _section(match: re.Match) -> str:
    title, body = match[1], dedent(match[2])
    if title == "Example":
        return body
    if title == "Returns":
        return f"**Returns:** {body}"
    items = re.sub(r"^(\w[\w, ]*): ", r"- `\1`: ", body, flags=re.M).replace("\n    ", "\n  ")
    return f"**Raises:**\n\n{items}" if title == "Raises" else items


def _commands() -> Iterator[str]:
    yield _COMMANDS_OPENING
    [commands] = (action.choices for action in _parser()._actions if action.choices)
    for name, command in commands.items():
        actions = [action for action in command._actions if action.dest != "help"]
        actions.sort(key=lambda action: (bool(action.option_strings), not action.required))
        needed = [_usage(one) for one in actions if one.required or not one.option_strings]
        yield f"## `lunglab {name}`"
        yield f"`lunglab {name} {' '.join(needed)}`: {command.description}."
        rows = (f"| `{_usage(action)}` | {_meaning(action)} |" for action in actions)
        yield "\n".join(["| Argument | Meaning |", "|---|---|", *rows])


def _usage(action: argparse.Action) -> str:
    value = f"{{{','.join(action.choices)}}}" if action.choices else action.metavar
    value = {0: "", "?": f"[{value}]", "+": f"{value}..."}.get(action.nargs, value)
    return " ".join([*action.option_strings, value]).strip()


def _meaning(action: argparse.Action) -> str:
    text = action.help or ""
    is_unsaid = isinstance(action.default, str) and "default" not in text
    return f"{text} (default: {action.default})" if is_unsaid else text


if __name__ == "__main__":
    for name, text in pages().items():
        (DOCS / name).write_text(text, encoding="utf-8")
