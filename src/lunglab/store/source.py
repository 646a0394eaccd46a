"""Digests of the source code that a name reaches, found without importing any of it.

Code counts by its syntax tree, so comments, docstrings and layout do not, and neither does the
version of Python. lunglab's and the user's own modules are followed; libraries are not.
"""

import ast
import importlib.util
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from lunglab.files import digest, file_digest
from lunglab.runtime import PACKAGED

PACKAGE = Path(__file__).parents[1]
# They carry results about, and change none.
_PLUMBING = tuple(
    f"lunglab.{name}."
    for name in ("__version__", "files", "progress", "store", "study.running", "study.step")
)
_WEIGHTS = "lunglab.runtime.PACKAGED"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_NAMES, _IMPORTS = (ast.Name, ast.Attribute), (ast.Import, ast.ImportFrom)
_HINTS = ("annotation", "returns")


def code_digests(names: Iterable[str], skip: tuple[str, ...] = ()) -> dict[str, str]:
    """For each module, a digest of its part in what these dotted names reach.

    A module's name stands for all that it defines. Names below a prefix in `skip` are left out.
    """
    reached: dict[str, set[str]] = defaultdict(set)
    waiting, seen, left_out = list(names), set(), (*_PLUMBING, *skip)
    modules = cache(_module)  # the user's may have changed since the last call
    while waiting:
        name = waiting.pop()
        if name in seen or f"{name}.".startswith(left_out):
            continue
        seen.add(name)
        if name == _WEIGHTS:
            reached["the packaged models"] = set(map(_weights_digest, PACKAGED.glob("*.onnx")))
        is_own = name.startswith("lunglab.")
        module, digests, references = _find_own(name) if is_own else _find(name, modules)
        if digests:
            reached[module].update(digests)
        waiting += references
    return {name: digest(repr(sorted(reached[name])).encode()) for name in sorted(reached)}


def reread() -> None:
    """Forget lunglab's own source, which is otherwise read once in each process."""
    _find_own.cache_clear()
    _own_module.cache_clear()


def _find(name: str, modules: Callable[..., "Module | None"]) -> tuple[str, list[str], list[str]]:
    """The module in which a name lies, the digests of its statements, and what those name."""
    parts, depth = tuple(name.split(".")), 0
    while depth < len(parts) and modules(parts[: depth + 1]):
        depth += 1
    if not (module := depth and modules(parts[:depth])):
        return "", [], []
    return module.name, *module.lookup(list(parts[depth:]))


@cache
def _find_own(name: str) -> tuple[str, list[str], list[str]]:
    return _find(name, _own_module)


@cache
def is_library(file: str | Path) -> bool:
    """Whether a file belongs to Python, or to a package that is neither the user's nor ours."""
    if (path := Path(file)).is_relative_to(PACKAGE):
        return False
    for site in path.parents:
        name = path.relative_to(site).parts[0]
        if site.name in ("site-packages", "dist-packages"):
            return name not in _installed(site, from_folders=True)
        if name in _installed(site, from_folders=False):  # by `pip install --target`
            return True
    return path.is_relative_to(Path(os.__file__).parent)


@cache
def _installed(site: Path, from_folders: bool) -> set[str]:
    """The top-level names of the packages that `pip install FOLDER` made here, or of the others."""
    return {
        line.partition(",")[0].partition("/")[0]
        for record in site.glob("*.dist-info/RECORD")
        if _is_from_folder(record.with_name("direct_url.json")) == from_folders
        for line in record.read_text("utf-8").splitlines()
    }


def _is_from_folder(origin: Path) -> bool:
    address = json.loads(origin.read_bytes())["url"] if origin.exists() else ""
    return os.path.isdir(unquote(urlsplit(address).path))


class Module:
    """A module's top-level statements, by the names that they bind."""

    def __init__(self, name: str, package: str, body: list[ast.stmt]) -> None:
        self.name, self.package, self.read = name, package, cache(self._read)
        self.imports, self.stars = self._imported(body)
        self._named: dict[str, list[ast.stmt]] = defaultdict(list)
        for node in body:
            if not isinstance(node, _IMPORTS) and not _is_idle(node):
                for bound in bound_names(node) or [""]:  # under "", what runs on import
                    self._named[bound].append(node)

    def lookup(self, path: list[str]) -> tuple[list[str], list[str]]:
        """Digests of the statements behind an attribute, or behind all; and what they name."""
        names = ["", path[0]] if path else list(self._named)
        found = [self.read(node) for name in names for node in self._named.get(name, [])]
        references = [name for _, named in found for name in named]
        if not path:
            references += [*self.imports.values(), *self.stars]
        elif path[0] not in self._named or path[0] in self.imports:
            references += self._resolved(path, self.imports, own=False)
        return [shape for shape, _ in found], references + self.effects

    @cached_property
    def effects(self) -> list[str]:
        """Names for what runs on importing the user's modules, which may be all that is wanted."""
        return [f"{name}." for name in self.imports.values() if not name.startswith("lunglab")]

    def _read(self, statement: ast.stmt) -> tuple[str, list[str]]:
        """A statement's digest, and the full names that it uses."""
        paths: list[list[str]] = []
        inner: list[ast.AST] = []
        shape = _shape(statement, paths, inner)
        imports = self.imports | self._imported(inner)[0]
        origins = sorted({imports[path[0]] for path in paths if path[0] in imports})
        references = {name for path in paths for name in self._resolved(path, imports)}
        return digest(ascii([shape, origins]).encode()), sorted(references)

    def _resolved(self, path: list[str], imports: dict[str, str], own: bool = True) -> list[str]:
        """The full names that a dotted name may stand for here."""
        found = [[imports[path[0]], *path[1:]]] if path[0] in imports else []
        found += [[self.name, *path]] if own and path[0] in self._named else []
        return [".".join(parts) for parts in found or ([star, *path] for star in self.stars)]

    def _imported(self, nodes: Iterable[ast.AST]) -> tuple[dict[str, str], list[str]]:
        """What these statements import, by local name, and the modules imported with `*`."""
        names, stars = {}, []
        for node in _outside_definitions(nodes):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    names[alias.asname or top] = alias.name if alias.asname else top
            elif isinstance(node, ast.ImportFrom):
                above = self.package.split(".")[: 1 - node.level or None] if node.level else []
                origin = ".".join(filter(None, [*above, node.module]))
                if node.names[0].name == "*":
                    stars.append(origin)
                else:
                    names |= {a.asname or a.name: f"{origin}.{a.name}" for a in node.names}
        return names, stars


def bound_names(node: ast.stmt) -> list[str]:
    """The names that a plain definition or assignment binds; none for any other statement."""
    if isinstance(node, _DEFINITIONS):
        return [node.name]
    if not isinstance(node, ast.Assign | ast.AnnAssign):
        return []
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    parts = [part for target in targets for part in getattr(target, "elts", [target])]
    names = [part.id for part in parts if isinstance(part, ast.Name)]
    return names if len(names) == len(parts) else []


def _shape(node: Any, paths: list[list[str]], imports: list[ast.AST]) -> Any:
    """A tree as plain lists, without what changes no result. It collects the dotted names and the
    imports on its way. Empty fields are left out, since each Python adds some."""
    if isinstance(node, list):
        return [_shape(item, paths, imports) for item in node if not _is_idle(item)]
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, _NAMES) and (path := _dotted(node)):
        paths.append(path)
        return ["name", *path]
    if isinstance(node, _IMPORTS):
        imports.append(node)
    shape: list = [type(node).__name__]
    for name in node._fields:
        if value := getattr(node, name, None):
            part = _shape(value, paths, imports)
            if name not in _HINTS:
                shape.append((name, part))
    return shape


def _dotted(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Attribute):
        return [*start, node.attr] if (start := _dotted(node.value)) else []
    return [node.id] if isinstance(node, ast.Name) else []


def _is_idle(node: object) -> bool:
    """A docstring, a method that only displays, or a block that an import skips."""
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    if isinstance(node, ast.If):
        return ast.unparse(node.test) in ("TYPE_CHECKING", "__name__ == '__main__'")
    return isinstance(node, ast.FunctionDef) and node.name.startswith("_repr_")


def _outside_definitions(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        if not isinstance(node, (*_DEFINITIONS, ast.expr)):
            yield node
            yield from _outside_definitions(ast.iter_child_nodes(node))


def _module(parts: tuple[str, ...]) -> Module | None:
    spec = module_spec(parts) if all(part.isidentifier() for part in parts) else None
    if spec is None or spec.origin is None:  # a folder of modules has no origin
        return Module(".".join(parts), "", []) if spec else None
    if not spec.origin.endswith(".py") or is_library(spec.origin):
        return None
    package = parts if spec.submodule_search_locations else parts[:-1]
    return _parsed(".".join(parts), ".".join(package), Path(spec.origin).read_bytes())


def module_spec(parts: tuple[str, ...]) -> ModuleSpec | None:
    """Where a module lies, found without importing the packages above it."""
    if len(parts) == 1:
        try:
            return importlib.util.find_spec(parts[0])
        except ValueError:  # made in memory, as `__main__` is
            return None
    folders = (parent := module_spec(parts[:-1])) and parent.submodule_search_locations
    return PathFinder.find_spec(parts[-1], list(folders)) if folders else None


@cache
def _parsed(name: str, package: str, source: bytes) -> Module:
    try:
        return Module(name, package, ast.parse(source).body)
    except SyntaxError as error:
        raise ValueError(
            f"The module {name} has an error in line {error.lineno}: {error.msg}."
        ) from None


_own_module = cache(_module)
_weights_digest = cache(file_digest)
