import datetime
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from lunglab.schedule import Trained
from lunglab.store import Store, key_of

TABLE = pd.DataFrame(
    {"id": ["007", "a"], "loss": [0.5, np.nan], "good": [True, False], 3: np.float32([1, 2])},
    pd.Index(["x", "y"], name="film"),
)


def test_a_result_comes_back_as_it_went_in(tmp_path):
    Store(tmp_path).save("key", {"x": [np.eye(2, dtype="f2"), None], "t": Trained(b"\0\1", TABLE)})
    loaded = Store(tmp_path).load("key")
    np.testing.assert_array_equal(loaded["x"][0], np.eye(2, dtype="f2"), strict=True)
    pd.testing.assert_frame_equal(loaded["t"].curve, TABLE)
    assert loaded["t"].weights == b"\0\1"
    assert {file.suffix for file in tmp_path.rglob("*.*")} == {".json", ".npy"}


@pytest.mark.parametrize(
    "value",
    [
        (1, (2.0, "3"), [None]),
        {1: "a", "1": "b", (2, 3): {4}, None: frozenset("x")},
        [np.float32(0.1), np.uint8(7), np.bool_(True), float("inf"), 2**70, 1j],
        [Path("a/b"), datetime.date(2020, 2, 29), pd.Timestamp("2020-01-01 10:00")],
        np.array(3.5),
        np.array([["a", None]], object),
    ],
)
def test_plain_values_keep_their_types(value, tmp_path):
    assert repr(Store(tmp_path).run(lambda given: given, (value,))) == repr(value)


@pytest.mark.parametrize(
    "table",
    [
        TABLE.loss,
        TABLE.iloc[:0],
        TABLE.groupby(["id", "good"]).loss.agg(["mean", "size"]),
        TABLE.pivot_table("loss", "id", "good", ["mean", "max"]),
        TABLE.astype({"id": "category", "good": "boolean"}),
        pd.cut(pd.Series([1, 5, 9]), 2).value_counts(),
        pd.DataFrame([[1, 2]], columns=["a", "a"], index=pd.to_datetime(["2020-01-01"])),
    ],
)
def test_tables_keep_their_labels_and_types(table, tmp_path):
    loaded = Store(tmp_path).run(lambda given: given, (table,))
    (pd.testing.assert_frame_equal if table.ndim == 2 else pd.testing.assert_series_equal)(
        loaded, table
    )


def test_what_would_not_come_back_is_refused(tmp_path):
    with pytest.raises(ValueError, match="A range cannot be stored"):
        Store(tmp_path).run(lambda: range(3))


def test_work_is_repeated_only_for_other_arguments_or_by_force(tmp_path):
    def draw(values, scale=1):
        return np.random.default_rng().random()

    store = Store(tmp_path)
    first = store.run(draw, (np.ones(3), 2))
    assert store.run(draw, (np.ones(3),), {"scale": 2}) == first
    assert store.run(draw, (np.ones(4), 2)) != first
    assert store.run(draw, (np.ones(3), 2), force=True) != first


def test_a_file_that_the_function_reads_counts(tmp_path):
    file, store = tmp_path / "weights.txt", Store(tmp_path / "work/store")
    for text in "12":
        file.write_text(text)
        assert store.run(lambda: file.read_text()) == text


@pytest.mark.parametrize("pattern", ["arrays/*", "results/*"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda b: b[:-9], lambda b: b[:-1] + b"?", None])
def test_a_damaged_result_is_made_again(pattern, damage, tmp_path):
    store = Store(tmp_path)
    store.run(lambda: np.arange(9))
    [file] = tmp_path.glob(pattern)
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    assert store.run(lambda: np.arange(9)).tolist() == list(range(9))


def test_keys_tell_apart_what_shares_its_bytes():
    zeros = np.zeros(4, np.uint8)
    assert len({key_of(zeros), key_of(zeros.reshape(2, 2)), key_of(zeros.view(bool))}) == 3


def test_a_store_beneath_is_read_and_never_written(tmp_path, snapshot):
    Store(tmp_path / "study").save("old", np.arange(3))
    before = snapshot(tmp_path / "study")
    scratch = Store(tmp_path / "scratch", beneath=tmp_path / "study")
    scratch.load("old")[:] = 9
    scratch.save("new", np.arange(4))
    assert scratch.load("old").tolist() == [0, 1, 2]
    assert snapshot(tmp_path / "study") == before


def test_a_result_that_is_asked_for_twice_counts_its_time_once(tmp_path):
    store = Store(tmp_path)
    for number in 1, 2, 1:
        store.run(lambda given: given, (number,))
    again = Store(tmp_path)
    again.run(lambda given: given, (1,))
    assert len(store.seconds) == 2
    assert again.seconds.items() < store.seconds.items()


def test_a_stored_result_still_names_the_gpu_that_computed_it(tmp_path, monkeypatch):
    cuda = SimpleNamespace(is_initialized=lambda: True, get_device_name=lambda: "NVIDIA H100")
    monkeypatch.setenv("LUNGLAB_DEVICE", "auto")
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    Store(tmp_path).run(lambda given: given, (1,))
    monkeypatch.delitem(sys.modules, "torch")
    store = Store(tmp_path)
    store.run(lambda given: given, (2,))
    assert not store.gpus
    store.run(lambda given: given, (1,))
    assert store.gpus == {"NVIDIA H100"}
    assert "torch" not in sys.modules
