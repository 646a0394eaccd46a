"""From a preset or a study file, and changes to it, to checked settings."""

import difflib
import importlib
import re
import sys
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from lunglab.datasets.catalogue import is_path
from lunglab.files import file_digest
from lunglab.store import key_of
from lunglab.store.source import code_digests, module_spec
from lunglab.study.settings.schema import Settings, flatten
from lunglab.xray.paper.imported import MapFolder
from lunglab.xray.paper.options import Candidate

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.toml"))}
Tree = dict[str, Any]
_EVERY_KEY = flatten(tomllib.loads(PRESETS["paper"].read_text(encoding="utf-8")))


@dataclass(frozen=True)
class Study:
    """What to run: the settings, where the data is, and where the user's own modules are."""

    name: str
    settings: Settings
    data: Path | None
    home: Path

    @classmethod
    def load(cls, study: str, data: Path | None = None, changes: Tree | None = None) -> Self:
        path = _locate(study, Path.cwd())
        home = Path.cwd() if study.lower() in PRESETS else path.parent
        tree = _merged(_read(path), _nested(changes or {}))
        return cls(path.stem, _checked(tree, home), data.absolute() if data else None, home)

    def changed(self, changes: Tree) -> "Study":
        """With other values for some dotted keys."""
        tree = _merged(self.settings.model_dump(exclude_none=True), _nested(changes))
        return Study(self.name, _checked(tree, self.home), self.data, self.home)

    def to_json(self) -> Tree:
        places = {"data": self.data and str(self.data), "home": str(self.home)}
        return {"name": self.name, "settings": self.settings.model_dump(), **places}

    @classmethod
    def from_json(cls, saved: Tree) -> Self:
        _make_importable(home := Path(saved["home"]))
        settings = _validated(saved["settings"])
        return cls(saved["name"], settings, saved["data"] and Path(saved["data"]), home)


@cache
def preset_values(name: str) -> Tree:
    """A preset's settings by their dotted keys."""
    return Settings.model_validate(_read(PRESETS[name])).dotted()


def nearest(word: str, known: Iterable[str]) -> str:
    return difflib.get_close_matches(word.lower(), sorted(known), 1, 0)[0]


def parse_change(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is TOML, or else plain text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not key or not equals:
        raise ValueError(f"{text!r} is not of the form KEY=VALUE.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def _locate(study: str, folder: Path) -> Path:
    path = PRESETS.get(study.lower(), folder / study)
    if not path.is_file():
        raise ValueError(f"{study} is no preset or file. Did you mean {nearest(study, PRESETS)}?")
    return path.resolve()


def _read(path: Path, *children: Path) -> Tree:
    if path in children:
        raise ValueError(f"{path.name} extends itself.")
    try:
        tree = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(
            f"{path.name} is not UTF-8 TOML: {error}. Text goes in straight quotes, paths take /, "
            "numbers take a decimal point, and true and false are in lower case."
        ) from None
    tree = _anchored(tree, path.parent)
    if "extends" in tree:
        return _merged(_read(_locate(str(tree.pop("extends")), path.parent), path, *children), tree)
    if not {"data", "films", "segmenters"} <= set(tree):
        raise ValueError(f'{path.name} must begin with the preset that it changes: extends = "cpu"')
    return tree


def _anchored(tree: Tree, folder: Path, prefix: str = "") -> Tree:
    """With keys in lower case, absolute paths, and lists where a lone name stands for one."""

    def anchor(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return _anchored(value, folder, f"{key}.")
        if isinstance(value, list):
            return [anchor(f"{key}[]", item) for item in value]
        if type(value) is int and key.removesuffix("[]") in ("chapters", "title"):
            value = str(value)
        if not isinstance(value, str):
            return value
        if key == "authors":  # a name may hold a comma
            return [value]
        if isinstance(_EVERY_KEY.get(key), list):
            return anchor(key, [name.strip() for name in value.split(",") if name.strip()])
        if key.startswith("data.") and re.search(r"[\b\t\n\f\r]", value):
            raise ValueError(f"{key}: TOML reads the backslashes of {value!r} as codes. Write /.")
        is_set = key.startswith("data.") and is_path(value)
        located = is_set or key.endswith((".folder", "notebooks[]"))
        return str(folder / Path(value.replace("\\", "/")).expanduser()) if located else value

    keys = list(tree if prefix == "segmenters.candidates." else map(str.lower, tree))
    if len(set(keys)) < len(keys):
        raise ValueError(f"{prefix}{max(keys, key=keys.count)} is given twice.")
    return {key: anchor(prefix + key, item) for key, item in zip(keys, tree.values(), strict=True)}


def _nested(changes: Tree) -> Tree:
    trees = [
        reduce(lambda inner, part: {part: inner}, reversed(key.split(".")), value)
        for key, value in changes.items()
    ]
    return reduce(_merged, (_anchored(tree, Path.cwd()) for tree in trees), {})


def _merged(base: Tree, over: Tree) -> Tree:
    merged = base | over
    for key in base.keys() & over.keys():
        if isinstance(base[key], dict) and isinstance(over[key], dict):
            merged[key] = _merged(base[key], over[key])
    return merged


def _validated(tree: Tree) -> Settings:
    """A study of format 1 lacks the settings that came later, and takes them from a preset."""
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        faults = error.errors()
    is_synthetic = flatten(tree).get("data.phantoms")
    preset = flatten(_read(PRESETS["demo" if is_synthetic else "cpu"]))
    missing = tuple(".".join([*map(str, f["loc"]), ""]) for f in faults if f["type"] == "missing")
    if added := {key: value for key, value in preset.items() if f"{key}.".startswith(missing)}:
        return _validated(_merged(tree, _nested(added)))
    raise ValueError("\n".join(map(_explained, faults)))


def _checked(tree: Tree, home: Path) -> Settings:
    settings = _validated(tree)
    _make_importable(home)
    candidates = settings.segmenters.candidates
    for name, candidate in settings.segmenters.chosen.items():
        candidates[name] = candidate.model_copy(update={"source": _source(name, candidate)})
    return settings


def _explained(fault: Any) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] != "extra_forbidden":
        given = "" if isinstance(fault["input"], dict) else f" = {fault['input']!r}"
        return f"{key}{given}: {fault['msg'].removeprefix('Value error, ')}."
    if isinstance(fault["input"], dict) and fault["input"]:
        key = next(iter(flatten(fault["input"], f"{key}.")))
    known = set(flatten(Study.load("paper").settings.model_dump()))
    if key.startswith("segmenters.candidates."):
        known |= {f"{key.rpartition('.')[0]}.{field}" for field in Candidate.model_fields}
    # The right last part in the wrong place is a likelier slip than a misspelling of it.
    placed = sorted((name for name in known if name.endswith(f".{key}")), key=lambda n: (len(n), n))
    likely = " or ".join(placed[:3]) or nearest(key, known)
    return f"There is no setting {key}. Did you mean {likely}?"


def _source(name: str, candidate: Candidate) -> str | None:
    """A digest of what a candidate brings from outside, so that editing it retrains it."""
    if candidate.folder:
        if not Path(candidate.folder).is_dir():
            raise ValueError(f"Candidate {name}: the folder {candidate.folder} does not exist.")
        return MapFolder(Path(candidate.folder)).fingerprint
    if not candidate.factory:
        return None
    module, _, function = candidate.factory.partition(":")
    if not (spec := module_spec(tuple(module.split(".")))):
        raise ValueError(f"Candidate {name}: the module {module} cannot be imported.")
    file = Path(spec.origin or "")  # of a library, whose other code is not followed
    return key_of(code_digests([f"{module}.{function}"]) or (file.is_file() and file_digest(file)))


def _make_importable(home: Path) -> None:
    if str(home) not in sys.path:
        sys.path.append(str(home))
    importlib.invalidate_caches()
