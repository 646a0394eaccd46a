import subprocess
import sys

import pytest

import lunglab


def loaded_after(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split())


def test_importing_and_help_load_nothing_heavy():
    assert not {"numpy", "torch"} & loaded_after("from lunglab.cli import main; main(['--help'])")


@pytest.mark.parametrize("command", ["segment", "lesion"])
def test_the_tools_run_without_torch_or_pandas(command, data, film_path, tmp_path):
    given = (
        [film_path]
        if command == "segment"
        else [data / "ct/formats/LIDC-IDRI-0001", "--at", "316,367,6"]
    )
    arguments = list(map(str, [command, *given, "--out", tmp_path]))
    loaded = loaded_after(f"from lunglab.cli import main; assert main({arguments}) == 0")
    assert not {"torch", "pandas", "matplotlib"} & loaded


def test_segmenting_leaves_no_telemetry_in_the_home_folder(tmp_path, monkeypatch):
    for name in "ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "onnxruntime" in loaded_after("import lunglab, numpy; lunglab.segment(numpy.eye(64))")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "dem"], "Did you mean demo?"),
        (["run", "cpu"], "without --data"),
        (["run", "cpu", "--data", "nowhere"], "does not exist"),
        (["run", "tiny", "--only", "selecter"], "Did you mean 03_selector?"),
        (["run", "tiny", "--sweep", "selector.threshold=0.5,7"], "selector.threshold = 7"),
        (["segment", "missing.png", "--out", "out"], "missing.png does not exist"),
        (["segment", ".", "--out", "out"], "no images"),
        (["segment", __file__, "--out", "out", "--model", "."], "has no segmenter.onnx"),
        (["fetch", "montgomry", "--data", "."], "Did you mean montgomery?"),
        (["compare", "a", "b", "--out", "c"], "not the report"),
    ],
)
def test_a_wrong_call_exits_with_2_and_names_the_cause(
    arguments, message, lunglab_cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    done = lunglab_cli(*arguments)
    assert done.status == 2
    assert message in done.err


def test_the_package_offers_its_functions():
    assert all(callable(getattr(lunglab, name)) for name in lunglab.__all__)
