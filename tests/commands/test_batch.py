import os
import shutil

import pytest

from lunglab.commands import batch, inputs
from lunglab.commands.batch import Job, Outcome, batch_folder, run_batch


class Shouting:
    """A batch whose "mask" of a file is its text in capitals."""

    def __init__(self, out):
        self.out, self.done = out, []

    def __call__(self, *paths, variant="", recipe=1, extras=(), images=True, **options):
        self.done.clear()
        found = inputs.survey(list(paths))[0]
        jobs = [Job(label, (path,), variant) for label, path in found.items()]
        with batch_folder(self.out, "segment", images) as folder:
            rows = run_batch(jobs, self.work, recipe, folder, extras=set(extras), **options).rows
        return [(r["file"], r.get("mask"), self.text(r)) for r in rows]

    def text(self, row):
        return (self.out / row["mask"]).read_text() if "mask" in row else row["reason"]

    def work(self, job):
        self.done.append(job.label)
        if (text := job.sources[0].read_text()) == "bad":
            raise ValueError("It is bad.")
        if text == "stop":
            raise KeyboardInterrupt
        mask = f"masks/{job.name}.png"
        files = {f"{extra}/{job.name}.jpg": b"extra" for extra in job.extras}
        row = {"status": "accepted", "reason": "", "mask": mask}
        return Outcome([row], files | {mask: (text.upper() + job.variant).encode()})


@pytest.fixture
def run(tmp_path):
    return Shouting(tmp_path / "out")


@pytest.fixture
def folder(tmp_path):
    def make(name, **texts):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        for stem, text in texts.items():
            (tmp_path / name / f"{stem}.png").write_text(text)
        return tmp_path / name

    return make


def test_it_goes_on_where_it_stopped(run, folder):
    with pytest.raises(KeyboardInterrupt):
        run(folder("films", a="one", b="stop"))
    assert run(folder("films", b="two")) == [
        ("a.png", "masks/a.png", "ONE"),
        ("b.png", "masks/b.png", "TWO"),
    ]
    assert run.done == ["b.png"]


def test_a_file_is_skipped_only_if_its_bytes_the_recipe_and_the_code_are_the_same(
    run, folder, monkeypatch
):
    films = folder("films", a="one", b="two")
    run(films)
    before = (films / "a.png").stat()
    (films / "a.png").write_text("uno")
    os.utime(films / "a.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    (films / "b.png").touch()
    assert run(films)[0] == ("a.png", "masks/a.png", "UNO")
    assert run.done == ["a.png"]

    monkeypatch.setattr(Job, "content", lambda _: pytest.fail("an untouched file was read"))
    run(films)
    monkeypatch.undo()
    run(films, recipe=2)
    assert len(run.done) == 2
    monkeypatch.setattr(batch, "_code", lambda: "changed")
    assert len(run(films, recipe=2)) == len(run.done) == 2


def test_another_folder_or_variant_is_added_beside_the_first(run, folder, monkeypatch):
    monkeypatch.setattr(Job, "state", lambda job: job.origin())  # equal sizes and times
    first, second = folder("x/films", a="one"), folder("y/films", a="uno", b="due")
    run(first), run(second), run(folder("z/films", a="ein"))
    expected = [
        ("a.png", "masks/a.png", "ONE"),
        ("films/a.png", "masks/films/a.png", "UNO"),
        ("b.png", "masks/b.png", "DUE"),
        ("films (2)/a.png", "masks/films (2)/a.png", "EIN"),
        ("a.png", "masks/a_whole.png", "ONEwhole"),
    ]
    assert run(first, variant="whole") == expected
    assert run(first, second) == expected
    assert not run.done
    with pytest.raises(ValueError, match="another --out"):
        run(first, exclusive=True)


def test_a_moved_folder_is_known_by_its_bytes(run, folder, tmp_path):
    rows = run(folder("films", a="one"))
    shutil.move(tmp_path / "films", tmp_path / "elsewhere")
    assert run(tmp_path / "elsewhere") == rows
    assert not run.done


def test_extras_are_kept_and_pictures_taken_out_without_working_again(run, folder):
    films = folder("films", a="one")
    run(films, extras=["pictures", "labels"])
    run(films, recipe=2, extras=["crops"])
    assert {path.parent.name for path in run.out.rglob("*.jpg")} == {"pictures", "labels", "crops"}
    run(films, recipe=2, images=False)
    assert not run.done
    run(films, recipe=3, images=False)
    assert {path.parent.name for path in run.out.rglob("*.jpg")} == {"labels"}
    run(films, recipe=3, extras=["pictures"])
    assert (run.out / "pictures/a.jpg").exists()


def test_an_edited_mask_stays_and_a_deleted_one_comes_back(run, folder):
    films = folder("films", a="one", b="two")
    run(films)
    (run.out / "masks/a.png").write_text("by hand")
    (run.out / "masks/b.png").unlink()
    assert [text for *_, text in run(films)] == ["by hand", "TWO"]
    assert "edited" in run(folder("films", a="uno"))[0][2]
    assert (run.out / "masks/a.png").read_text() == "by hand"


def test_a_film_gone_bad_loses_its_mask_and_once_deleted_its_row(run, folder):
    films = folder("films", a="one", b="two")
    run(films)
    assert run(folder("films", a="bad"))[0] == ("a.png", None, "It is bad.")
    assert not (run.out / "masks/a.png").exists()
    assert len(run(folder("other", c="three"))) == 3
    (films / "a.png").unlink()
    assert [file for file, *_ in run(films)] == ["b.png", "c.png"]


def test_no_earlier_output_is_read_as_input(folder):
    films = folder("films", a="one")
    for out in films / "out", films / "deep/out2", films, films / "out":
        assert [file for file, *_ in Shouting(out)(films, extras=["pictures"])] == ["a.png"]


def test_two_commands_cannot_share_a_folder(run, folder):
    films = folder("films", a="one")
    with batch_folder(run.out, "segment"), pytest.raises(ValueError, match="Another command"):
        run(films)
    run(films)
    with pytest.raises(ValueError, match="lunglab segment"), batch_folder(run.out, "grade"):
        pass


def test_no_file_is_passed_over_without_a_count(run, folder):
    films = folder("films", a="one", **{".b": "two"})
    folder("films/.cache", c="three"), (films / "notes.txt").touch()
    Shouting(films / "out")(films, extras=["pictures"])
    folder("films/work/phantoms", d="four"), (films / "work/lunglab-study.json").touch()
    images, skipped = inputs.survey([films])
    assert list(images) == ["a.png"]
    assert skipped == {"hidden": 2, ".txt": 1, ".json": 1, "of lunglab's own output": 2}
