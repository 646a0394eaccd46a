import cv2
import numpy as np
import openpyxl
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
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Our image list, 2026\n\n" + CLEAN,
    "windows paths": CLEAN.replace("/", "\\"),
    "words": CLEAN.replace(",1\n", ",Yes\n").replace(",0\n", ",normal\n"),
    "private columns": CLEAN.replace("tb\n", "tb,name\n").replace("1\n", '1,"Doe, J"\n'),
}


def as_workbook(path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on our films"])
    sheet = book.create_sheet()
    for *texts, tb in (line.split(",") for line in CLEAN.splitlines()):
        sheet.append([*texts, int(tb) if tb.isdigit() else tb])
    book.save(path)


@pytest.mark.parametrize("way", [*SAVED, "windows-1252", "utf-16", "xlsx"])
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, way):
    path = tmp_path / f"manifest.{'xlsx' if way == 'xlsx' else 'csv'}"
    if way == "xlsx":
        as_workbook(path)
    else:
        path.write_bytes(SAVED[way].encode() if way in SAVED else CLEAN.encode(way))
    cases = read_manifest(path).cases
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
        (b'image,mask\na,b\nc,"d', "quote in row 3 is not closed"),
        (b'image,note\na,"x\nb,y\nc,"z"\n', "quote in row 2 is not closed"),
        (b'image,note\na,"x\nb,y\nc,z"\n', "quote in row 2 is not closed"),
        (b"image,mask\na,b\n,c\n", "row 3 names no image"),
        (b"\xd0\xcf\x11\xe0", "old or a locked Excel file"),
    ],
)
def test_an_unusable_manifest_names_the_cause(tmp_path, content, message):
    (tmp_path / "manifest.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_manifest(tmp_path / "manifest.csv")


@pytest.mark.parametrize("dry", [[], ["--dry-run"]])
def test_one_message_lists_every_fault_before_any_training(tmp_path, lunglab_cli, dry):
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
        "run", tmp_path / "own.toml", "--out", tmp_path / "out", "--work", tmp_path / "work", *dry
    )
    assert done.status == 2
    for fault in [
        "train, row 4: Cannot read gone.png",
        "train, row 5: The mask's size is 20 x 20",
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


def test_with_no_patient_column_dicom_headers_keep_a_patient_together(tmp_path, make_dicom):
    for name, person in zip("abcdef", ["7", "8", "7", "ANON", "ANON", "8"], strict=True):
        film = make_dicom(np.eye(4, dtype="u1"), PatientID=person)
        film.save_as(tmp_path / name, enforce_file_format=True)
    (tmp_path / "one.csv").write_text("image\na\nb\nc\nd\ne\n")
    (tmp_path / "two.csv").write_text("image\nf\n")
    train, test = (read_manifest(tmp_path / f"{name}.csv", name) for name in ("one", "two"))
    assert list(train.cases.patient) == ["one/a", "one/b", "one/a", "one/d", "one/e"]
    [leak] = checks.leaks(train, test, list("abcde"), ["f"])
    assert leak == "two, row 2: the DICOM patient ID is also in one, row 3"


def test_a_note_may_span_lines(tmp_path):
    (tmp_path / "list.csv").write_text(
        'image,finding,tb\na.png,"old scar\nleft apex",1\nb.png,,0\n'
    )
    assert list(read_manifest(tmp_path / "list.csv").cases.tb) == ["1", "0"]


def test_ct_slices_need_a_patient_and_must_not_be_radiographs(tmp_path, make_dicom):
    cv2.imwrite(tmp_path / "a.png", np.eye(40, dtype="u1"))
    make_dicom(np.eye(40, dtype="u1")).save_as(tmp_path / "b.dcm", enforce_file_format=True)
    (tmp_path / "list.csv").write_text("image,label\na.png,normal\nb.dcm,benign\n")
    radiograph, patient = checks.inspect(read_manifest(tmp_path / "list.csv", "own"), "slices")[0]
    assert radiograph == "own, row 3: it is a radiograph (DX), not a CT scan"
    assert "need a `patient` column" in patient


def test_a_film_and_its_mask_are_turned_upright_together(tmp_path, make_dicom):
    film = np.arange(24, dtype="u1").reshape(4, 6)
    image = make_dicom(film[:, ::-1], PatientOrientation=["R", "F"])
    image.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    cv2.imwrite(tmp_path / "a.png", np.uint8(film % 6 == 1)[:, ::-1])
    (tmp_path / "list.csv").write_text("image,mask\na.dcm,a.png\n")
    dataset = read_manifest(tmp_path / "list.csv")
    np.testing.assert_array_equal(dataset.picture(0), film)
    np.testing.assert_array_equal(dataset.mask(0), film % 6 == 1)
