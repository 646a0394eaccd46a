import csv
import shutil

import cv2
import pytest


@pytest.fixture
def films(tmp_path, film_path):
    folder = tmp_path / "films é"
    (folder / "ward").mkdir(parents=True)
    shutil.copy(film_path, folder / "a.png")
    shutil.copy(film_path, folder / "ward/a.png")
    return folder


@pytest.fixture
def true_mask(film_path):
    return cv2.imread(film_path.parents[1] / "masks" / film_path.name, 0)


@pytest.fixture(scope="session")
def read_csv():
    def read(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return read
