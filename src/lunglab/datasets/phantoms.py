"""Writing synthetic sets, as files with manifests like any others."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from lunglab.datasets import drawing
from lunglab.files import OutputFolder, write_whole
from lunglab.images.grey import to_bytes, window
from lunglab.images.scan import Scan
from lunglab.images.writing import png_bytes

Case = tuple[np.ndarray, dict[str, np.ndarray], dict]  # image, masks by column, other columns


def write_phantoms(folder: Path, count: int) -> None:
    """`count` training films, and the other sets in proportion. Intact sets are left alone."""
    for seed, (name, draw) in enumerate(_sets(count).items()):
        if not _is_whole(folder / name):
            shutil.rmtree(folder / name, ignore_errors=True)
            OutputFolder(folder / name).write_all(_files(name, draw(np.random.default_rng(seed))))


def are_whole(folder: Path) -> bool:
    return all(_is_whole(folder / name) for name in _sets(0))


def _is_whole(folder: Path) -> bool:
    written = OutputFolder(folder)
    return all(map(written.owns, {"manifest.csv", *written.ever_written()}))


def _sets(count: int) -> dict[str, Callable[[Generator], Iterator[Case]]]:
    return {
        "phantom_train": lambda rng: _films(rng, count, "visible"),
        "phantom_test": lambda rng: _films(rng, count // 3, "visible", other_scanner=True),
        "phantom_whole": lambda rng: _films(rng, count // 3, "whole"),
        "phantom_other": lambda rng: _not_frontal(rng, count // 4),
        "phantom_slices": lambda rng: _slices(rng, max(count // 3, 9)),
        "phantom_lesions": lambda rng: _lesions(rng, count // 3, 9),
        "phantom_heart": lambda rng: _films(rng, max(count // 3, 10), "heart"),
        "phantom_unlabelled": lambda rng: _films(rng, count // 4, ""),
        "phantom_findings": lambda rng: _marked_slices(rng, max(count // 2, 16)),
        "phantom_rated": lambda rng: _rated_nodules(rng, max(count, 30)),
        "phantom_scans": lambda rng: _lesions(rng, 2, 15),
    }


def write_sample_scan(path: Path) -> Path:
    """Write a drawn CT scan with one lesion as NIfTI, and return the path."""
    from lunglab.images.nifti import nifti_bytes

    volume, _ = drawing.ct_volume(np.random.default_rng(1), 9, 21)
    write_whole(path, nifti_bytes(volume, Scan(volume, (2.5, 0.9, 0.9))))
    return path


def _files(name: str, cases: Iterator[Case]) -> dict[str, bytes | str]:
    from lunglab.images.nifti import nifti_bytes

    files: dict[str, bytes | str] = {}
    rows, findings = [], []
    for number, (image, masks, columns) in enumerate(cases, 1):
        case = f"{name.removeprefix('phantom_')}_{number:03}"
        findings += [{"id": case, **columns.pop("finding_at")}] if "finding_at" in columns else []
        rows.append({"id": case, "patient": case, **columns})
        in_hu = image.dtype == np.int16
        scan = Scan(image, (2.5, 0.9, 0.9)[-image.ndim :])
        for column, array in {"image": image, **masks}.items():
            path = rows[-1][column] = f"{column}s/{case}{'.nii.gz' if in_hu else '.png'}"
            files[path] = nifti_bytes(array, scan) if in_hu else png_bytes(array)
    tables = {"findings.csv": findings, "manifest.csv": rows}
    return files | {file: pd.DataFrame(t).to_csv(index=False) for file, t in tables.items() if t}


def _films(rng: Generator, count: int, labels: str, other_scanner: bool = False) -> Iterator[Case]:
    for number in range(count):
        tb = number % 2 == 1
        image, visible, whole, heart = drawing.film(rng, tb=tb, other_scanner=other_scanner)
        columns = {"tb": int(tb), "age": rng.integers(8, 85), "finding": "tb" if tb else "normal"}
        masks = {
            "visible": {"mask": visible},
            "whole": {"mask": whole},
            "heart": {"mask": visible, "heart": heart},
        }
        yield image, masks.get(labels, {}), columns


def _not_frontal(rng: Generator, count: int) -> Iterator[Case]:
    for number in range(count):
        if number % 2:
            yield _windowed(drawing.ct_volume(rng, 0)[0][0]), {}, {"kind": "ct"}
        else:
            yield drawing.lateral(rng), {}, {"kind": "lateral"}


def _slices(rng: Generator, patients: int) -> Iterator[Case]:
    for number in range(patients):
        label, radius = [("normal", 0), ("benign", 5), ("malignant", 12)][number % 3]
        for plane in drawing.ct_volume(rng, radius * rng.uniform(0.7, 1.3), 3)[0]:
            yield _windowed(plane), {}, {"patient": f"scan_{number + 1:03}", "label": label}


def _lesions(rng: Generator, count: int, slices: int) -> Iterator[Case]:
    for _ in range(count):
        volume, mask = drawing.ct_volume(rng, rng.uniform(4, 12), slices)
        yield volume, {"mask": mask}, {}


def _marked_slices(rng: Generator, count: int) -> Iterator[Case]:
    for plane, (y, x), diameter in _nodules(rng, count):
        finding = {"x": x, "y": y, "diameter_mm": diameter, "kind": "nodule"}
        yield to_bytes(window(plane, -1000, 400)), {}, {"spacing": 1, "finding_at": finding}


def _rated_nodules(rng: Generator, count: int) -> Iterator[Case]:
    for plane, (y, x), diameter in _nodules(rng, count):
        rating = round(np.clip(diameter / 4.5 + rng.normal(0, 0.4), 1, 5), 1)
        label = "" if rating == 3 else "malignant" if rating > 3 else "benign"
        columns = {"label": label, "rating": rating, "readers": 1, "diameter_mm": 0.9 * diameter}
        yield np.pad(plane, 35, "edge")[y : y + 71, x : x + 71], {}, columns


def _nodules(rng: Generator, count: int) -> Iterator[tuple[np.ndarray, list[int], float]]:
    """Slices in HU, each with its nodule's row, column and diameter in pixels."""
    for _ in range(count):
        mask = np.zeros(0, bool)
        while mask.sum() < 10:  # the wall has swallowed it
            [plane], [mask] = drawing.ct_volume(rng, rng.uniform(3, 12))
        centre = np.argwhere(mask).mean(0).round().astype(int).tolist()
        yield plane, centre, round(2 * np.sqrt(mask.sum() / np.pi), 1)


def _windowed(plane: np.ndarray) -> np.ndarray:
    return to_bytes(window(plane, -1350, 150))
