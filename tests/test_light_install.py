"""The tools with only the packages of requirements-tools.txt. The others cannot be imported."""

import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
LISTED = [
    line for line in (ROOT / "requirements-tools.txt").read_text().splitlines() if line[0] != "#"
]


def brought_by(lines):
    for needed in map(Requirement, lines):
        if not needed.marker or needed.marker.evaluate({"extra": ""}):
            yield canonicalize_name(needed.name)
            yield from brought_by(requires(needed.name) or [])


@pytest.fixture(scope="module")
def light():
    present = {"lunglab", *brought_by(LISTED)}
    absent = [
        module
        for module, owners in packages_distributions().items()
        if present.isdisjoint(map(canonicalize_name, owners))
    ]
    script = f"""import sys
sys.modules.update(dict.fromkeys(set({absent}) - set(sys.modules) - sys.stdlib_module_names))
from lunglab.cli import main
sys.exit(main())"""
    return lambda *arguments: subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True
    )


def test_the_list_has_the_bounds_of_the_full_install():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(LISTED) < set(project["dependencies"])


def test_a_study_command_says_what_to_install(light):
    done = light("run", "tiny")
    assert done.returncode == 2
    assert "pip install ." in done.stderr


def test_the_tools_work(light, data, film_path, tmp_path):
    mask = str(film_path).replace("images", "masks")
    (tmp_path / "list.csv").write_text(f"image,mask\n{film_path},{mask}")
    scan = data / "ct/formats/LIDC-IDRI-0001"
    for number, call in enumerate(
        [
            ["segment", film_path, "--tb", "--crops", "--labels"],
            ["segment", data / "cxr/formats", "--format", "dicom-seg"],
            ["evaluate", tmp_path / "list.csv"],
            ["grade", tmp_path / "list.csv"],
            ["lesion", scan],
            ["lesion", scan, "--at", "316,367,6", "--format", "dicom-seg"],
        ]
    ):
        done = light(*call, "--out", tmp_path / str(number))
        assert (tmp_path / f"{number}/results.csv").exists(), done.stderr
        assert "import of" not in done.stderr + (tmp_path / f"{number}/results.csv").read_text()
