"""Values as trees of JSON, and back. Nothing is pickled, so loading runs no code."""

import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from lunglab.store.source import PACKAGE

Class = TypeVar("Class", bound=type)
_CLASSES: dict[str, type] = {}
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_FROM_TEXT: dict[str, Any] = {
    kind.__name__: kind for kind in (complex, type(Path()), pd.Timestamp, pd.Timedelta)
} | {"date": datetime.date.fromisoformat, "datetime": datetime.datetime.fromisoformat}
_MISSING = {"NAType": pd.NA, "NaTType": pd.NaT}


def storable(cls: Class) -> Class:
    """Allow one of lunglab's dataclasses in stored results. Its name becomes part of the format."""
    _CLASSES[cls.__name__] = cls
    return cls


def _stored_class(name: str) -> type:
    """A notebook may load a result whose class it has never imported."""
    for file in PACKAGE.rglob("*.py") if name not in _CLASSES else []:
        if re.search(rf"@storable\n(@.*\n)*class {re.escape(name)}\b", file.read_text("utf-8")):
            import_module(".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts))
    return _CLASSES[name]


@dataclass
class Encoder:
    """Turns a value into a tree, in which `name_array` stands a name in for each array."""

    name_array: Callable[[np.ndarray], str]

    def __call__(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if kind is list:
            return list(map(self, value))
        if kind in _COLLECTIONS.values():
            items = list(map(self, value))
            return {kind.__name__: items if kind is tuple else sorted(items, key=repr)}
        if kind is dict and all(type(key) is str for key in value):
            return {"dict": {name: self(item) for name, item in value.items()}}
        if kind is dict:
            return {"pairs": [self(list(pair)) for pair in value.items()]}
        if kind is bytes:
            return {"bytes": self.name_array(np.frombuffer(value, np.uint8))}
        if kind in (np.ndarray, np.memmap):
            if value.dtype == object:
                return {"objects": [list(value.shape), self(value.ravel().tolist())]}
            return {"array": self.name_array(value)}
        if isinstance(value, np.number | np.bool_ | np.str_):
            return {"scalar": [value.dtype.str, self(value.item())]}
        if kind.__name__ in _FROM_TEXT | _MISSING and kind.__module__ != "__main__":
            return {kind.__name__: str(value)}
        if kind is pd.Interval:
            return {"interval": self([value.left, value.right, value.closed])}
        if kind is pd.DataFrame:
            columns = [self._column(column) for _, column in value.items()]
            return {"frame": [self._index(value.index), self._index(value.columns), columns]}
        if kind is pd.Series:
            return {"series": [self._index(value.index), self(value.name), self._column(value)]}
        if isinstance(value, pd.Index):
            return {"index": self._index(value)}
        return self.other(value)

    def other(self, value: Any) -> Any:
        name = type(value).__name__
        if _CLASSES.get(name) is type(value):
            fields = vars(type(value))["__match_args__"]
            return {name: {key: self(getattr(value, key)) for key in fields}}
        raise ValueError(
            f"A {name} cannot be stored. Give numbers, text, bytes, NumPy arrays or pandas tables, "
            "or plain lists, tuples and dictionaries of them."
        )

    def dtype_name(self, dtype: Any) -> str:
        return str(dtype)

    def _column(self, values: Any) -> list:
        if isinstance(values.dtype, pd.CategoricalDtype):
            codes, kind = values.array.codes.tolist(), values.dtype
            return ["category", [codes, self._index(kind.categories), kind.ordered]]
        return [self.dtype_name(values.dtype), self(values.tolist())]

    def _index(self, index: pd.Index) -> list:
        if isinstance(index, pd.RangeIndex):
            return [self([index.name]), {"range": [index.start, index.stop, index.step]}]
        levels = [self._column(index.get_level_values(level)) for level in range(index.nlevels)]
        kind = "multi" if isinstance(index, pd.MultiIndex) else "plain"
        return [self(list(index.names)), {kind: levels}]


@dataclass
class Decoder:
    """Turns a tree back into its value, with `load_array` to fetch each array by its name."""

    load_array: Callable[[str], np.ndarray]

    def __call__(self, node: Any) -> Any:
        if isinstance(node, list):
            return list(map(self, node))
        if not isinstance(node, dict):
            return node
        [(kind, content)] = node.items()
        match kind:
            case "array":
                return self.load_array(content)
            case "bytes":
                return self.load_array(content).tobytes()
            case "objects":
                return np.fromiter(self(content[1]), object).reshape(content[0])
            case "scalar":
                return np.dtype(content[0]).type(self(content[1]))
            case "pairs":
                return dict(self(content))
            case "interval":
                return pd.Interval(*self(content))
            case "frame":
                columns = dict(enumerate(map(self._column, content[2])))
                index, labels = map(self._index, content[:2])
                table = pd.DataFrame(columns, range(len(index)))
                return table.set_axis(index).set_axis(labels, axis=1)
            case "series":
                index, name, column = content
                return self._column(column).set_axis(self._index(index)).rename(self(name))
            case "index":
                return self._index(content)
            case "table":  # format 1 kept no index
                return pd.DataFrame(content)
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](self(content))
        if kind in _FROM_TEXT | _MISSING:
            return _MISSING[kind] if kind in _MISSING else _FROM_TEXT[kind](content)
        fields = {name: self(item) for name, item in content.items()}
        return fields if kind == "dict" else _stored_class(kind)(**fields)

    def _column(self, column: list) -> pd.Series:
        dtype, content = column
        if dtype != "category":
            return pd.Series(self(content), dtype=dtype)
        codes, categories, ordered = content
        return pd.Series(pd.Categorical.from_codes(codes, self._index(categories), ordered))

    def _index(self, index: list) -> pd.Index:
        names, [(kind, content)] = self(index[0]), index[1].items()
        if kind == "range":
            return pd.RangeIndex(*content, name=names[0])
        levels = [pd.Index(level, level.dtype) for level in map(self._column, content)]
        if kind == "multi":
            return pd.MultiIndex.from_arrays(levels, names=names)
        return levels[0].rename(names[0])
