"""Print the figures of docs/ct-models.md: `python scripts/score_ct_models.py DATA`.

It scores the packaged models on the test patients, so run it only once they are frozen.
"""

import sys
from pathlib import Path

import pandas as pd

from lunglab.ct.inference.models import FINDER, OUTLINER, RATER, LesionModels
from lunglab.ct.lesions import gather_lesions
from lunglab.ct.training import froc, scoring
from lunglab.ct.training.cases import gather_marked, gather_rated, split_patients
from lunglab.datasets.catalogue import Catalogue
from lunglab.runtime import PACKAGED
from lunglab.study.results import scores, wording

TEST_SHARE = 0.3


def figures(data):
    files = {name: (PACKAGED / name).read_bytes() for name in (FINDER, OUTLINER, RATER)}
    catalogue, names = Catalogue(data), ["nodules", "msd_lung", "luna_slices", "rated_nodules"]
    sets = [catalogue.find(name) for name in names]
    _, tested = split_patients(sets, TEST_SHARE)
    *outlined, slices, rated = (one.where(one.cases.patient.isin(tested)) for one in sets)

    findings = froc.score_slices(slices, files)
    yield froc.sensitivities(findings, len(slices))
    listed = findings.query(f"method == 'improved' and score >= {LesionModels(files).threshold}")
    yield f"Listed: {listed.label.sum()} nodules and {(~listed.label).sum()} false alarms"
    yield froc.score_scans(catalogue.find("scans"), files)

    lesions = gather_lesions(outlined, TEST_SHARE)
    outlines = scoring.score_learned(lesions, files)
    yield scores.means("outline", outlines, "dice")
    outlines = outlines[outlines.method == "improved"]
    yield outlines.groupby(["dataset", "texture", outlines.area > 50]).dice.agg(["mean", "size"])
    steady = scoring.score_stability(lesions, files, seed=0)
    steady["within_1_mm"] = steady.diameter_spread_mm <= 1
    columns = ["dice_3d", "diameter_spread_mm", "within_1_mm"]
    yield steady.groupby("method")[columns].agg(["mean", "median"])
    clicks = scoring.score_clicks(gather_marked(outlined, [slices], []), files, seed=0)
    accepted = clicks[["clicks_accepted", "others_accepted"]].max(axis=1)
    yield accepted.groupby(clicks.on).agg(["mean", "size"])

    ratings = scoring.score_ratings(gather_rated(rated), files)
    ratings = pd.concat([ratings, ratings.assign(method="size_only", score=ratings.diameter_mm)])
    yield scores.classification("rating", ratings).query("metric == 'auc'")
    yield wording.versus(ratings, "auc", improved="The rater", size_only="size alone")


if __name__ == "__main__":
    for found in figures(Path(sys.argv[1])):
        print(found if isinstance(found, str) else found.round(3).to_string(), "\n", flush=True)
