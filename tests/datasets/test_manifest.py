import cv2
import numpy as np
import pytest

from lunglab.datasets import checks
from lunglab.datasets.labels import has_tb
from lunglab.datasets.manifest import read_manifest

CLEAN = "image,mask,patient,tb\nfilms/a.png,masks/a.png,007,1\nfilms/é.png,,7,0\n"
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "letter case": CLEAN.replace("image,mask,patient,tb", "Image, MASK ,Patient ID,TB"),
    "blank rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "Our image list, 2026\n\n" + CLEAN,
    "windows paths": CLEAN.replace("/", "\\"),
    "words": CLEAN.replace(",1\n", ",Yes\n").replace(",0\n", ",normal\n"),
    "private columns": CLEAN.replace("tb\n", "tb,name\n").replace("1\n", '1,"Doe, J"\n'),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "manifest.csv").write_bytes(text.encode())
    cases = read_manifest(tmp_path / "manifest.csv").cases
    assert list(cases.image) == [tmp_path / "films/a.png", tmp_path / "films/é.png"]
    assert list(cases.masks) == [(tmp_path / "masks/a.png",), ()]
    assert list(cases.patient) == ["007", "7"]
    assert list(cases.tb.map(has_tb)) == [1, 0]
    assert "name" not in cases


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"picture,mask\na,b\n", "no column named 'image'"),
        (b"image,mask\n", "is empty"),
        (b"image,Image\na,b\n", "two columns"),
        (b"image,mask\na,b,c\n", "row 2"),
        (b'image,mask\n"a,b\nc,d\n', "quote in row 2 is not closed"),
    ],
)
def test_an_unusable_manifest_names_the_cause(tmp_path, content, message):
    (tmp_path / "manifest.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_manifest(tmp_path / "manifest.csv")


def test_one_message_lists_every_fault_before_any_training(tmp_path, lunglab_cli):
    rng = np.random.default_rng(0)
    for name in "abcde":
        cv2.imwrite(tmp_path / f"{name}.png", rng.integers(256, size=(40, 40), dtype="u1"))
    cv2.imwrite(tmp_path / "copy.tif", cv2.imread(tmp_path / "a.png", 0))
    for name, mask in {
        "good": np.eye(40),
        "small": np.eye(20),
        "empty": np.zeros((40, 40)),
    }.items():
        cv2.imwrite(tmp_path / f"{name}.png", mask.astype("u1"))
    header = "image,mask,patient,tb\n"
    rows = (
        "a.png,good.png,1,0\n\ngone.png,good.png,2,0\nb.png,small.png,3,1\nc.png,empty.png,,maybe\n"
    )
    (tmp_path / "train.csv").write_text(header + rows)
    (tmp_path / "test.csv").write_text(header + "d.png,good.png,3,0\ncopy.tif,good.png,9,1\n")
    (tmp_path / "own.toml").write_text(
        'extends = "cpu"\ndata = { train = "train.csv", test = "test.csv" }'
    )
    done = lunglab_cli(
        "run", tmp_path / "own.toml", "--out", tmp_path / "out", "--work", tmp_path / "work"
    )
    assert done.status == 2
    for fault in [
        "train, row 4: Cannot read gone.png",
        "train, row 5: the mask's size is 20 x 20",
        "train, row 6: the mask is empty",
        "train, row 6: the patient is blank",
        "train, row 6: the TB label 'maybe'",
        "test, row 2: the patient is also in train, row 5",
        "test, row 3: the image is also in train, row 2",
    ]:
        assert fault in done.err
    assert not (tmp_path / "work/steps").exists()


def test_one_file_per_lung_makes_one_mask(tmp_path):
    for name, image in {
        "film": np.ones((4, 4)),
        "l": np.eye(4),
        "r": 255 * np.eye(4)[::-1],
    }.items():
        cv2.imwrite(tmp_path / f"{name}.png", image.astype("u1"))
    (tmp_path / "manifest.csv").write_text("image,left mask,right mask\nfilm.png,l.png,r.png\n")
    dataset = read_manifest(tmp_path / "manifest.csv")
    assert dataset.mask(0).sum() == 8
    assert checks.inspect(dataset, "films")[0] == []


def test_na_is_a_blank_but_may_be_a_patient(tmp_path):
    (tmp_path / "list.csv").write_text("image,mask,tb,patient\na.png,NA,n/a,NA\n")
    [case] = read_manifest(tmp_path / "list.csv").cases.itertuples()
    assert (case.masks, case.tb, case.patient) == ((), "", "NA")
