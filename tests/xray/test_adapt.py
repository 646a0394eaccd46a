import cv2
import numpy as np
import pandas as pd
import pytest

import lunglab
from lunglab.datasets.catalogue import Catalogue
from lunglab.datasets.splits import hold_out
from lunglab.metrics import iou
from lunglab.runtime import Session
from lunglab.xray.inference.model import LungModel
from lunglab.xray.training import adapt
from lunglab.xray.training.network import export_compact, import_compact

PACKAGED = tuple(file.read_bytes() for file in LungModel.files(None))


def test_a_network_survives_the_way_back_from_onnx():
    again = export_compact(*import_compact(PACKAGED[0]))
    image = np.random.default_rng(0).random(Session(again).input_shape, np.float32)
    for ours, theirs in zip(Session(again)(image), Session(PACKAGED[0])(image), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def scored(*overlaps):
    names = list(map(str, range(len(overlaps))))
    return pd.DataFrame({"id": names, "patient": names, "iou": overlaps})


def test_a_gain_is_paired_by_film():
    before = scored(0.2, 0.4, 0.6, 0.8)
    is_better, why = adapt.judge(before, before.assign(iou=before.iou + 0.01)[::-1])
    assert is_better and "+0.010, with an interval from +0.010 to +0.010" in why


@pytest.mark.parametrize(
    "corrected, on_accepted, is_better", [(3, 0.96, True), (3, 0.85, False), (2, 0.96, False)]
)
def test_the_models_own_masks_show_no_gain_and_no_loss(corrected, on_accepted, is_better):
    before = scored(*[0.8] * corrected, *[1] * 9)
    after = scored(*[0.9] * corrected, *[on_accepted] * 9)
    assert adapt.judge(before, after)[0] == is_better


def test_too_few_patients_are_refused_before_any_training(data):
    films = Catalogue(data / "cxr").find("wingspan")
    with pytest.raises(ValueError, match="at least 10 patients, and wingspan has 3"):
        adapt.starting_scores(films.where(films.cases.index < 3), PACKAGED)


def test_adapt_without_data_says_what_to_add(lunglab_cli, tmp_path):
    done = lunglab_cli("run", "adapt", "--out", tmp_path / "out", "--work", tmp_path / "work")
    assert done.status and "--set data.train=MANIFEST" in done.err


def test_adapt_learns_lungs_and_heart_joined_and_forgets_nothing(data, lunglab_cli, tmp_path):
    films, rows = Catalogue(data / "cxr").find("wingspan"), []
    for index, case in films.cases[:14].iterrows():
        joined = films.mask(index) | films.mask(index, "heart")
        cv2.imwrite(tmp_path / f"{index}.png", joined * np.uint8(255))
        rows.append({"patient": case.patient, "image": case.image, "mask": f"{index}.png"})
    table, work = pd.DataFrame(rows), tmp_path / "work"
    table.to_csv(tmp_path / "joined.csv", index=False)
    brief = ["adapt.schedule.epochs=1", "adapt.grader.views=2", f"data.train={tmp_path}/joined.csv"]
    options = [word for change in brief for word in ("--set", change)]
    done = lunglab_cli("run", "adapt", *options, "--out", tmp_path / "out", "--work", work)
    assert done.status == 0, done.err

    unseen = table[hold_out(table.patient, 0.3)].iloc[0]
    reference = cv2.imread(tmp_path / unseen["mask"], 0) > 0
    before, after = lunglab.segment(unseen.image), lunglab.segment(unseen.image, model=work)
    assert iou(after.mask, reference) > iou(before.mask, reference) + 0.2  # in a single epoch
    old, new = (abs(lungs.predicted_iou - iou(lungs.mask, reference)) for lungs in (before, after))
    assert new < old / 3  # the grade has followed the new convention
    assert iou(after.heart, before.heart) > 0.85
    assert (after.left & before.right).sum() < 0.01 * before.right.sum()
    others = Catalogue(data / "cxr").find("not_frontal")
    for image in others.cases.image[::15]:
        assert lunglab.segment(image, model=work).status == "refused"
