import pytest

from lunglab.files import OutputFolder, append_journal, read_journal, replacing


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), replacing(path) as partial:
        partial.write_text("half")
        raise OSError("full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_own_files_are_replaced_and_others_are_not(tmp_path):
    (tmp_path / "theirs").write_text("keep")
    OutputFolder(tmp_path).write("a/ours", "one")
    folder = OutputFolder(tmp_path)
    folder.write("a/ours", "two")
    with pytest.raises(ValueError, match="not written by lunglab"):
        folder.write("theirs", "lost")
    folder.remove("theirs")
    assert (tmp_path / "theirs").read_text() == "keep"
    assert (tmp_path / "a/ours").read_text() == "two"


def test_an_edited_file_becomes_the_users(tmp_path):
    folder = OutputFolder(tmp_path)
    folder.write("mask", "ours")
    (tmp_path / "mask").write_text("corrected")
    folder.remove("mask")
    assert not any(map(folder.owns, folder.ever_written()))
    assert (tmp_path / "mask").read_text() == "corrected"


def test_a_journal_survives_a_line_cut_short(tmp_path):
    path = tmp_path / "journal"
    path.write_bytes(b'\n["a", 1]\n["b", ')
    append_journal(path, ["c", 3])
    assert list(read_journal(path)) == [["a", 1], ["c", 3]]
