"""Running exported models on ONNX Runtime."""

import json
import os
import zlib
from pathlib import Path

import numpy as np

from lunglab import __version__

MODEL_FORMAT = 1
PACKAGED = Path(__file__).parent / "weights"

# Or ONNX Runtime stores a device id, and reports each use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def cores() -> int:
    """The cores that this process may use; a study run shares them out among its steps."""
    if shared := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]:
        return max(1, int(shared))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def model_file(work: str | Path | None, name: str) -> Path:
    """Where a model lies: in the package, or in a study's work folder."""
    path = PACKAGED / name if work is None else Path(os.path.expanduser(work), "models", name)
    if not path.is_file():
        raise ValueError(
            f"{path.parent} has no {name}. Give the work folder of a study that has run to its end."
        )
    return path


def model_name(work: str | Path | None, *files: bytes) -> str:
    """A name for tables and pages: where the model is from, and a checksum of its files.

    >>> model_name("runs/adapt", b"weights")
    'adapt (1ad27358)'
    """
    source = f"lunglab {__version__}" if work is None else Path(work).expanduser().resolve().name
    checksum = 0
    for content in files:
        checksum = zlib.crc32(content, checksum)
    return f"{source} ({checksum:08x})"


def trained_on_phantoms(work: str | Path | None) -> bool:
    """Whether the study in this work folder ran on synthetic data."""
    index = None if work is None else Path(work, "lunglab-study.json").expanduser()
    if index is None or not index.is_file():
        return False
    return bool(json.loads(index.read_bytes())["study"]["settings"]["data"]["phantoms"])


def require_format(what: str, found: object, known: int) -> None:
    if str(found) != str(known):
        raise ValueError(
            f"This {what} has format {found}, and lunglab reads format {known}. Upgrade lunglab."
        )


class Session:
    """An exported network, called on one array."""

    def __init__(self, model: bytes, threads: int = 1) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # in case the caller imported it before us
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Idle threads that spin would take the cores from the image work between two calls.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        require_format("model", self.metadata.get("lunglab_format"), MODEL_FORMAT)
        self.input_shape: list[int] = self._session.get_inputs()[0].shape

    def __call__(self, array: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {"input": array})
