"""Masks or probability maps that another tool made, as a candidate of the ensemble."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from lunglab.datasets.dataset import Dataset
from lunglab.files import file_digest
from lunglab.images.formats import SUFFIXES, stem
from lunglab.images.geometry import Box
from lunglab.images.grey import to_bytes, window
from lunglab.images.reading import read_picture
from lunglab.store import key_of
from lunglab.xray.films import Films


@dataclass(frozen=True)
class MapFolder:
    """Files named as the films are, with or without `_mask`; in any subfolder, of any size."""

    path: Path

    @cached_property
    def files(self) -> list[Path]:
        found = sorted(self.path.rglob("*"))
        return [file for file in found if file.name.lower().endswith((*SUFFIXES, ".npy"))]

    @cached_property
    def fingerprint(self) -> str:
        return key_of({f.relative_to(self.path).as_posix(): file_digest(f) for f in self.files})

    def match(self, dataset: Dataset) -> list[Path]:
        """The file of each film. Where names repeat, the one in a folder named after the set."""
        by_name: dict[str, list[Path]] = {}
        for file in self.files:
            by_name.setdefault(stem(file).lower().removesuffix("_mask"), []).append(file)
        matched, missing = [], []
        for image in dataset.cases.image:
            files = by_name.get(stem(image).lower(), [])
            if len(files) > 1:
                files = [
                    file for file in files if dataset.name in file.relative_to(self.path).parts
                ]
            matched += files
            if len(files) != 1:
                missing.append(image.name)
        if missing:
            raise ValueError(
                f"{self.path.name} has no single file for {len(missing)} films of {dataset.name}, "
                f"such as {', '.join(missing[:5])}"
            )
        return matched


def import_maps(folder: MapFolder, datasets: list[Dataset], films: Films) -> np.ndarray:
    """The folder's maps in the frame of `films`, as 0..255."""
    files = [file for dataset in datasets for file in folder.match(dataset)]
    maps = np.zeros_like(films.images)
    for index, file in enumerate(files):
        values = read_picture(np.load(file) if file.suffix == ".npy" else file).pixels
        full = next((top for top in (1, 255) if values.max() <= top), 65535)
        maps[index] = Box(*films.boxes[index]).cut(to_bytes(window(values, 0, full)), maps.shape[1])
    return maps
