"""Reading a notebook's code: what its results depend on, and what only draws its page."""

import ast
import json
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from lunglab.files import digest
from lunglab.store.source import Module, bound_names, code_digests

_DRAWING = "lunglab.report."
_TIMING = re.compile(r"^( *)%%?(?:time|timeit|capture)\b *", re.MULTILINE)
_RUN = re.compile(r"^( *)%run +(\w+)\.py\b.*", re.MULTILINE)
_MAGIC = re.compile(r"^( *)((?:\w+ *= *)?[%!].*|[\w.]+\?+)$", re.MULTILINE)


class Notebook:
    def __init__(self, path: Path) -> None:
        try:
            self._cells = json.loads(path.read_bytes())["cells"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is not a notebook that can be read: {error}") from None
        self.name, self.sources = path.name, ["".join(cell["source"]) for cell in self._cells]

    @property
    def takes_parameters(self) -> bool:
        return any("parameters" in cell["metadata"].get("tags", []) for cell in self._cells)

    @cached_property
    def computing_code(self) -> dict[str, str]:
        """Digests of the cells and the modules that its results come from."""
        return self._code(_computing(self._statements()), skip=(_DRAWING,))

    @cached_property
    def look(self) -> str:
        """A digest of all that shapes its page, prose and charts included."""
        pasted = [cell.get("attachments") for cell in self._cells]
        return digest(json.dumps([self.sources, pasted, self._code(self._statements())]).encode())

    def attributes(self, owner: str) -> set[str]:
        """The names that follow `owner.` anywhere in its code."""
        return {node.attr for node in self._nodes[ast.Attribute] if _last_name(node.value) == owner}

    def passes_on(self, name: str) -> bool:
        """Whether it hands this variable to a function, which may then read any part of it."""
        return any(_last_name(one) == name for call in self._nodes[ast.Call] for one in call.args)

    @cached_property
    def loads(self) -> list[str]:
        """The notebooks that `step.load` names."""
        return self._named_in("step.load")

    @property
    def names_its_loads(self) -> bool:
        """Whether its code shows that `loads` is all that it takes from other notebooks."""
        is_plain = self.attributes("step") & {"finish", "results"} == {"finish"}
        are_named = len(self.loads) == len(self._calls("step.load"))
        return is_plain and are_named and not self.passes_on("step")

    @property
    def needs(self) -> set[str]:
        """The notebooks that it loads without first asking `step.has`."""
        return set(self.loads) - set(self._named_in("step.has"))

    @property
    def keeps(self) -> list[str]:
        """The names under which it passes results on."""
        return [word.arg for call in self._calls("step.keep") for word in call.keywords if word.arg]

    def _named_in(self, function: str) -> list[str]:
        firsts = (first for call in self._calls(function) for first in call.args[:1])
        return [str(first.value) for first in firsts if isinstance(first, ast.Constant)]

    def _calls(self, function: str) -> list[ast.Call]:
        return [call for call in self._nodes[ast.Call] if ast.unparse(call.func) == function]

    @cached_property
    def _nodes(self) -> dict[type, list]:
        found = defaultdict(list)
        for node in (node for statement in self._statements() for node in ast.walk(statement)):
            found[type(node)].append(node)
        return found

    def _statements(self) -> list[ast.stmt]:
        sources = ("".join(cell["source"]) for cell in self._cells if cell["cell_type"] == "code")
        return [statement for source in sources for statement in _parsed(source)]

    def _code(self, body: list[ast.stmt], skip: tuple[str, ...] = ()) -> dict[str, str]:
        module = Module("", "", body)
        code = [s for s in body if not isinstance(s, ast.Import | ast.ImportFrom)]
        cells, named = module.read(ast.If(ast.Constant(True), code, []))  # as one, so order counts
        return {self.name: cells} | code_digests([*named, *module.effects], skip)


def _parsed(source: str) -> list[ast.stmt]:
    """A cell's statements. Magics stand as text, so that editing one still counts."""
    python = _RUN.sub(r"\1from \2 import *", _TIMING.sub(r"\1", source))
    for text in source, _MAGIC.sub(lambda line: f"{line[1]}magic({line[2]!r})", python):
        try:
            return ast.parse(text).body
        except SyntaxError:
            continue
    return ast.parse(f"magic({source!r})").body


def _computing(body: list[ast.stmt]) -> list[ast.stmt]:
    """Without the calls that draw, the captions, and what only those calls use."""
    before = set().union(*map(_names_read, body))
    reads = {statement: _names_read(statement) for statement in map(_Undrawn().visit, body)}
    while True:
        idle = before.difference(*reads.values())
        kept = {
            statement: read
            for statement, read in reads.items()
            if not (names := set(bound_names(statement))) or not names <= idle or "step" in read
        }
        if len(kept) == len(reads):
            return [statement for statement in kept if not isinstance(statement, ast.Pass)]
        reads = kept


class _Undrawn(ast.NodeTransformer):
    """Of each call on the page, keeps the figures that it states and any work that it does."""

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        call = node.value
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
            return node
        if _last_name(call.func.value) != "page":
            return node
        inner = list(ast.walk(call))
        calls = (n for n in inner if isinstance(n, ast.Call))
        kept: list[ast.expr] = [n for n in calls if ast.unparse(n.func) == "step.run"]
        if call.func.attr == "table":
            kept += call.args[1:2] + [word.value for word in call.keywords if word.arg == "table"]
        if call.func.attr == "say":
            kept += [n.value for n in inner if isinstance(n, ast.FormattedValue)]
        return ast.Expr(ast.List(kept, ast.Load())) if kept else ast.Pass()


def _names_read(statement: ast.stmt) -> set[str]:
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Load)}


def _last_name(node: ast.AST) -> str | None:
    return getattr(node, "id", None) or getattr(node, "attr", None)
