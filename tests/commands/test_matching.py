import pytest

from lunglab.commands.matching import match_masks


def matched(folder, files, names):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    found, strays = match_masks(folder, names)
    return {n: p.relative_to(folder).as_posix() for n, p in found.items()}, [p.name for p in strays]


def test_masks_are_named_as_their_films_in_several_ways(tmp_path):
    expected = {
        "a": "a.png",
        "ward/a": "ward/A.png",
        "images/b": "b_mask.nii.gz",
        "c": "deep/c.seg.nrrd",
        "c_mask": "c_mask.png",
        "1.2.3": "1.2.3.png",
    }
    files = [*expected.values(), "z.png", "notes.txt"]
    assert matched(tmp_path, files, [*expected, "d"]) == (expected, ["z.png"])


@pytest.mark.parametrize(
    ("files", "names", "message"),
    [(["a.png"], ["x/a", "y/a"], "could be"), (["a.png", "a_mask.png"], ["a"], "Keep one")],
)
def test_nothing_is_guessed(tmp_path, files, names, message):
    with pytest.raises(ValueError, match=message):
        matched(tmp_path, files, names)
