"""Lung masks on chest X-rays, lesion outlines on CT, and the studies behind them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lunglab.commands.lesion_api import find_lesions, outline_lesion
    from lunglab.study.results.finished import open_study
    from lunglab.xray.inference.api import detect_tb, grade, segment

__version__ = "0.2.0"
__all__ = ["detect_tb", "find_lesions", "grade", "open_study", "outline_lesion", "segment"]

_HOMES = {
    "detect_tb": "xray.inference.api",
    "find_lesions": "commands.lesion_api",
    "grade": "xray.inference.api",
    "open_study": "study.results.finished",
    "outline_lesion": "commands.lesion_api",
    "segment": "xray.inference.api",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `import lunglab` and `--help` cost nothing.
    if name not in _HOMES:
        raise AttributeError(f"module 'lunglab' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"lunglab.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
